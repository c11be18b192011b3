"""Seeded simulations of an unchanged agent and of a worse one."""

import math
import random

import pytest

from benchmarks.power import POWER, chances_of_change, detection_rate, false_alarm_row, power_row
from tests.helpers.data import ROOT
from tests.policy.builders import compared


@pytest.mark.parametrize(("trials", "comparisons"), [(1, 1000), (4, 400)])
def test_an_unchanged_agent_is_rarely_called_worse_or_better(trials, comparisons):
    draw = random.Random(trials)
    chances = [draw.betavariate(0.7, 0.4) for _ in range(60)]

    def run():
        return ["".join("FP"[draw.random() < chance] for _ in range(trials)) for chance in chances]

    alarms = sum(compared(run(), run()).verdict != "inconclusive" for _ in range(comparisons))
    assert 0 < alarms / comparisons <= 0.05 + 2 * math.sqrt(0.05 * 0.95 / comparisons)


@pytest.mark.parametrize("trials", [1, 4])
def test_the_simulated_drop_is_the_size_that_it_claims(trials):
    chances = chances_of_change(0.5, trials, 0.05)
    assert chances.total() == pytest.approx(1)
    assert sum(change * chance for change, chance in chances.items()) / trials == pytest.approx(-0.05)


def test_trials_find_a_drop_that_one_trial_of_a_flaky_agent_misses():
    one, four = (detection_rate(200, 0.5, trials, 0.1, comparisons=60) for trials in (1, 4))
    assert one < POWER <= four


def test_the_manual_s_tables_come_from_the_simulation():
    """The quickest row of each. The others take minutes."""
    page = (ROOT / "docs" / "gates.md").read_text(encoding="utf-8")
    assert power_row(0.0, 1) in page
    assert false_alarm_row(0.5, 1) in page
