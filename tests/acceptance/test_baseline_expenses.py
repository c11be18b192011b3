"""`max_cost_increase` and `max_latency_increase`."""

import pytest

from tests.acceptance.decisions import PRICING, document, failed_rules, rule_of, words
from tests.helpers.project import case_id
from tests.policy.builders import compared, trials_of
from vigilo.model.attempt import Usage


def priced(factor=1):
    return {"pricing": PRICING | {"input_per_million": 10 * factor}}


def limiting(**limits):
    return {"min_pass_rate": 0, "max_error_rate": 1, "baseline": limits}


@pytest.mark.parametrize(("factor", "code"), [(1.2, 0), (1.21, 1)])
def test_cost_is_held_to_the_baseline_s_over_the_paired_cases(scripted, project, factor, code):
    scripted.configure(10, agent=priced())
    scripted.run("--label", "main")
    project.export("main.jsonl")
    scripted.configure(30, agent=priced(factor), gate=limiting(max_cost_increase=0.2))
    run = scripted.run("--baseline", "main.jsonl")

    assert run["comparison"]["cost"] == pytest.approx({"baseline": 0.1, "run": factor / 10, "increase": factor - 1})
    assert (run["exit_code"], run["comparison"]["regression"]) == (code, bool(code))
    assert rule_of(run, "baseline")["metric"] == ("max_cost_increase" if code else "no_detected_drop")
    compare = project.vigilo("run", "compare", "main", "latest")
    assert (compare.code, "The cost rose from 0.10 to 0.12 (+21%)" in words(compare.out)) == (code, bool(code))


def test_cases_with_no_reply_do_not_make_a_run_look_cheap(scripted):
    scripted.configure(20, agent=priced())
    scripted.run("--label", "main")
    scripted.configure(agent=priced(1.1), gate=limiting(max_cost_increase=0))
    scripted.plays(dict.fromkeys(range(4), "E"))
    assert rule_of(scripted.run("--baseline", "main"), "baseline")["observed"] == pytest.approx(0.1)
    scripted.configure(agent=priced(), gate=limiting(max_cost_increase=0, max_drop=1))
    scripted.plays(dict.fromkeys(range(20), "E"))
    assert scripted.run("--baseline", "main")["exit_code"] == 3


def test_a_known_failure_s_cost_still_counts(scripted):
    scripted.configure(10, agent=priced())
    scripted.run("--label", "main")
    gate = limiting(max_cost_increase=0) | {"known_failures": [{"case": case_id(0), "reason": "Old."}]}
    scripted.configure(agent=priced(), gate=gate)
    assert scripted.run("--baseline", "main")["comparison"]["cost"]["run"] == pytest.approx(0.1)


def test_an_unknown_cost_never_passes(scripted, project):
    scripted.configure(10)
    scripted.run("--label", "unpriced")
    scripted.configure(agent=priced(), gate=limiting(max_cost_increase=0.2))
    scripted.run("--label", "main", "--baseline", "none")
    scripted.plays()
    stopped = scripted.run("--baseline", "unpriced")
    assert (stopped["exit_code"], scripted.calls, "cost of the baseline is unknown" in stopped["stop_reason"]) == (
        3,
        {},
        True,
    )

    scripted.configure(gate=limiting(max_cost_increase=20))
    outcome = project.test("--json", "--baseline", "main")
    assert (outcome.code, failed_rules(document(outcome))) == (3, ["baseline"])
    assert "the agent has no `pricing`" in outcome.err
    assert "for 20%, write `0.2`" in outcome.err


def timed(*times):
    return [trials_of("P", latency_ms=each) for each in times]


def test_latency_is_the_p95_of_each_side():
    before = timed(*[100] * 19, 900)
    assert not compared(before, timed(*[150] * 19, 5000), max_latency_increase=0.5).regression
    slower = compared(before, timed(*[10] * 18, 151, 151), max_latency_increase=0.5)
    assert (slower.regression, slower.p95_latency_ms.increase) == (True, pytest.approx(0.51))
    assert "were not timed" in compared(before, timed(*[10] * 19, None), max_latency_increase=0.5).unusable


def test_any_cost_is_too_much_more_than_none():
    free, paid = ([trials_of("P", usage=Usage(cost=cost))] * 6 for cost in (0, 0.01))
    assert [compared(free, each, max_cost_increase=4).regression for each in (free, paid)] == [False, True]
