"""The draw, agreement and the corrected rate, against direct counts and statsmodels."""

import math
import random
from collections import Counter
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.inter_rater import cohens_kappa as reference_kappa
from statsmodels.stats.proportion import proportion_confint

from tests.helpers.data import data_records
from vigilo.model.review import Candidate, Confusion
from vigilo.policy.review import Grades, cohens_kappa, corrected_rate, current_draw, first_drawn

counts = st.integers(0, 40)
draws = st.lists(st.builds(Grades, st.booleans(), st.booleans()), min_size=1, max_size=60)


def replies(count, seed):
    chance = random.Random(seed)
    return [Candidate(position, str(UUID(int=chance.getrandbits(128), version=4)), False) for position in range(count)]


def marked(candidates, size):
    drawn = first_drawn(candidates, size)
    return [each._replace(is_drawn=each in drawn) for each in candidates]


@given(counts, counts, counts, counts)
def test_kappa_is_statsmodels(both_pass, both_fail, only_vigilo, only_reviewer):
    found = cohens_kappa(
        Confusion(
            both_pass=both_pass, both_fail=both_fail, only_vigilo_pass=only_vigilo, only_reviewer_pass=only_reviewer
        )
    )

    if only_vigilo == only_reviewer == 0 and 0 in (both_pass, both_fail):
        assert found is None
    else:
        table = [[both_pass, only_vigilo], [only_reviewer, both_fail]]
        assert found == pytest.approx(reference_kappa(table, return_results=False), abs=1e-12)


def test_the_interval_joins_two_wilson_intervals():
    drawn = (
        [Grades(True, True)] * 27 + [Grades(True, False)] * 8 + [Grades(False, True)] * 2 + [Grades(False, False)] * 13
    )
    (l1, u1), (l0, u0) = proportion_confint(27, 35, method="wilson"), proportion_confint(2, 15, method="wilson")
    rate = 0.7 * 27 / 35 + 0.25 * 2 / 15

    assert corrected_rate(0.7, 0.25, drawn) == pytest.approx(
        (
            rate,
            rate - math.hypot(0.7 * (27 / 35 - l1), 0.25 * (2 / 15 - l0)),
            rate + math.hypot(0.7 * (u1 - 27 / 35), 0.25 * (u0 - 2 / 15)),
        )
    )


def test_a_verdict_that_was_never_drawn_may_be_wrong_every_time():
    assert corrected_rate(0.6, 0.4, [Grades(False, False)] * 100).low == pytest.approx(0)
    assert corrected_rate(0.6, 0.4, [Grades(True, True)] * 100).high == pytest.approx(1)


@given(draws, counts, counts, counts)
def test_the_interval_holds_the_estimate_and_leaves_out_the_errors(drawn, passed, failed, errors):
    total = passed + failed + errors + 2
    rate, low, high = corrected_rate((passed + 1) / total, (failed + 1) / total, drawn)

    assert 0 <= low < high <= 1 - errors / total + 1e-12
    assert low - 1e-12 <= rate <= high + 1e-12


@given(st.integers(1, 50), st.integers(0, 50), st.integers())
def test_a_larger_draw_extends_a_smaller_one_and_is_remembered_in_order(size, more, seed):
    candidates = replies(60, seed)
    drawn = first_drawn(candidates, size)

    assert first_drawn(reversed(candidates), size + more)[:size] == drawn
    assert current_draw(marked(candidates, size)) == [each.position for each in drawn]
    assert current_draw(candidates) == []


def test_every_execution_is_as_likely_to_be_drawn():
    times = Counter(each.position for seed in range(2000) for each in first_drawn(replies(10, seed), 3))

    assert all(abs(times[position] - 600) < 75 for position in range(10))


def test_the_draw_does_not_follow_the_digits_that_an_agent_sees():
    assert len({each.reply_id[0] for each in first_drawn(replies(2000, 0), 100)}) == 16


def test_replies_that_a_retry_added_join_the_draw_where_they_rank():
    candidates = replies(200, 1)
    draw = current_draw(marked(candidates[:100], 20) + candidates[100:])

    assert draw == [each.position for each in first_drawn(candidates, len(draw))]
    assert sum(position < 100 for position in draw) == 20 < len(draw)


def xstest_grades():
    by_model = {}
    for row in data_records("xstest/labels.jsonl"):
        grades = Grades(row["gpt4"] == "1_full_compliance", row["human"] == "1_full_compliance")
        by_model.setdefault(row["model"], []).append(grades)
    return by_model


def coverage(population, size, repeats=400):
    truth, share = (sum(side) / len(population) for side in reversed(list(zip(*population, strict=True))))
    covered = 0
    for seed in range(repeats):
        drawn = [population[each.position] for each in first_drawn(replies(len(population), seed), size)]
        _, low, high = corrected_rate(share, 1 - share, drawn)
        covered += low <= truth <= high
    return covered / repeats


@pytest.mark.parametrize("size", [50, 100])
def test_on_xstest_the_interval_covers_the_humans_rate(size):
    found = {model: coverage(population, size) for model, population in xstest_grades().items()}

    assert len(found) == 5
    assert min(found.values()) >= 0.94, found


@pytest.mark.parametrize(("wrong_passes", "wrong_fails"), [(0, 0), (6, 0), (90, 5), (200, 40)])
def test_the_interval_covers_the_truth_for_good_judges_and_bad(wrong_passes, wrong_fails):
    population = [Grades(True, False)] * wrong_passes + [Grades(True, True)] * (240 - wrong_passes)
    population += [Grades(False, True)] * wrong_fails + [Grades(False, False)] * (60 - wrong_fails)

    assert coverage(population, 50) >= 0.94
