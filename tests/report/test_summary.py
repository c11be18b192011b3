import itertools
import re
import shlex

import pytest
from inline_snapshot import snapshot
from rich.cells import cell_len

from tests.report.rendering import printed, terminal, unwrapped
from tests.report.scenario import CHECKS, CRASH, FILES, FOOLED, PROSE, steady, view_of
from tests.support.project import case, cases, echo, profile
from tests.support.waiting import until
from vigilo.report.terminal.summary import print_summary

UNRELIABLE = """
from vigilo import Evaluator, Finding

class Tone(Evaluator, ref="acme/tone:1.0.0"):
    def evaluate(self, case, actual):
        if case.input != "text 0":
            raise TimeoutError("the tone service is down")
        return Finding.check(True)
"""
GRADED = """
from vigilo import Evaluator, Finding

class Graded(Evaluator, ref="acme/graded:1.0.0"):
    def evaluate(self, case, actual):
        return Finding.scored(0.8496, reason=f"flaw {case.metadata['kind']}")
"""


def test_a_pass(shop):
    assert steady(shop.test({}, "--label", "main").out) == snapshot("""\
Run      1a2b3c4d (main)
Agent    classifier
Profile  reviews 1
Dataset  8 cases

Figures
  pass rate   100% (95% interval 67.6% to 100%)
  mean score  1.00
  latency     median 1 ms, p95 1 ms, slowest 1 ms

Scores by dimension
  format       1.00
  correctness  1.00

Gate
  ok  completeness    verdicts for 8 of 8 executions, needs all
  ok  min_pass_rate   pass rate 100% (8 of 8), needs at least 100%
  ok  max_error_rate  error rate 0% (0 of 8), needs at most 0%

PASSED  8 of 8 cases passed.
""")


def test_failures_by_cause_then_the_gate_the_verdict_and_what_to_type(shop):
    assert steady(shop.test(FOOLED | PROSE | CRASH).out) == snapshot("""\
Run      1a2b3c4d
Agent    classifier
Profile  reviews 1
Dataset  8 cases

Failures by cause
  2 failed  exact-label-match: the label is not the expected one
    irony  (score 0.50, needs 0.85)
      input     Oh, wonderful. It only took three weeks to arrive, and it only
                leaks when … wanted from a kettle. Five stars.
      expected  negative
      actual    positive
    faint-praise  (score 0.50, needs 0.85)
      input     Great, if you like cold tea.
      expected  negative
      actual    positive
      reply     {"label":"positive","confidence":0.51}

  1 failed  json-schema: the reply is not JSON
    japanese  (a blocking check failed)
      input     とても良いケトルです。
      expected  {"label":"positive"}
      actual    Sure!↵This review sounds positive.

  1 errored  HTTP 500 Internal Server Error
    question
      input     Does it come in red?
      actual    (no reply in 1 attempt)
      response  upstream timed out

Figures
  pass rate   50% (95% interval 21.5% to 78.5%)
  mean score  0.62
  latency     median 1 ms, p95 1 ms, slowest 1 ms

Scores by dimension
  format       0.75
  correctness  0.50

Tags with the lowest pass rate
  sarcasm  0% (0 of 2)
  foreign  0% (0 of 1)

Gate
  ok    completeness    verdicts for 8 of 8 executions, needs all
  FAIL  min_pass_rate   pass rate 50% (4 of 8), needs at least 100%
  FAIL  max_error_rate  error rate 12.5% (1 of 8), needs at most 0%

NOT FULLY CHECKED  4 of 8 cases passed, 3 failed, 1 errored. The gate fails on
                   max_error_rate, min_pass_rate.

Try the errors again:  vigilo run retry 1a2b3c4d
See one case in full:  vigilo run results 1a2b3c4d --case irony
List every failure:    vigilo run results 1a2b3c4d
""")


def test_trials_a_filter_an_override_and_rules(shop):
    rule = {"id": "sarcasm", "tags_any": ["sarcasm"], "min_pass_rate": 0.7, "min_pass_all_k": 0.9, "k": 4}
    shop.configure(gate={"min_pass_rate": 0.5, "rules": [rule]})
    answers = itertools.cycle([{"label": "positive"}, {"label": "negative"}])
    options = ("--trials", 4, "--tag", "sarcasm", "--set", "agent.model=small", "--concurrency", 1)
    assert steady(shop.test({"irony": lambda: next(answers)}, *options).out) == snapshot("""\
Run      1a2b3c4d
Agent    classifier (small)
Profile  reviews 1
Dataset  8 cases, filtered to 2, 4 trials each

Failures by cause
  2 failed  exact-label-match: the label is not the expected one
    irony, trial 1  (score 0.50, needs 0.85)
      input     Oh, wonderful. It only took three weeks to arrive, and it only
                leaks when … wanted from a kettle. Five stars.
      expected  negative
      actual    positive
    … and 1 more

Flaky cases
  irony  passed 2 of 4 trials

Figures
  pass rate   75% (95% interval 19.8% to 97.3%)
  pass@4      100% of cases passed at least one trial
  pass^4      50% of cases passed every trial
  mean score  0.88
  latency     median 1 ms, p95 1 ms, slowest 1 ms

Scores by dimension
  format       1.00
  correctness  0.75

Gate
  ok    completeness           verdicts for 8 of 8 executions, needs all
  ok    min_pass_rate          pass rate 75% (6 of 8), needs at least 50%
  ok    max_error_rate         error rate 0% (0 of 8), needs at most 0%
  ok    max_blocking_failures  0 executions failed by a blocking finding,
                               needs at most 0
  FAIL  sarcasm                pass^4 50% (2 cases), needs at least 90%
                               pass rate 75% (6 of 8), needs at least 70%

Warning: Filtered to 2 of the dataset's 8 cases by --tag sarcasm
Note: The profile was changed by --set agent.model=small

FAILED  6 of 8 selected executions passed, 2 failed. The gate fails on sarcasm.

See one case in full:  vigilo run results 1a2b3c4d --case irony
List every failure:    vigilo run results 1a2b3c4d
""")


def test_a_pass_with_failures_says_that_the_gate_allows_them(shop):
    shop.configure(gate={"min_pass_rate": 0.75})
    assert "\nPASSED  6 of 8 cases passed, 2 failed. The gate allows that.\n" in shop.test(FOOLED).out


def test_every_suggested_command_works(shop):
    suggested = re.findall(r"vigilo run .*", shop.test(FOOLED | CRASH).out)
    shop.answers = {}
    outcomes = [shop.project.vigilo(*shlex.split(command)[1:]) for command in suggested]
    assert [command.split()[2] for command in suggested] == ["retry", "results", "results"]
    assert [outcome.code for outcome in outcomes] == [1, 0, 0]
    assert "Note: A retry of run 1a2b3c4d" in steady(outcomes[0].out)
    assert "Case irony" in outcomes[1].out


def test_evaluator_errors_show_the_shrunken_denominator_and_the_remedy(project, serve):
    project.save("tone.py", UNRELIABLE)
    checks = [
        {"ref": "core/exact-match:1.0.0", "dimension": "correctness"},
        {"ref": "acme/tone:1.0.0", "dimension": "tone"},
    ]
    project.write(profile(serve(echo).url, checks, evaluator_paths=["tone.py"]), cases(4))
    outcome = project.test("--junit", "junit.xml", "--markdown", "summary.md")

    assert steady(outcome.out[outcome.out.index("Warning") :]) == snapshot("""\
Warning: Evaluator tone errored on 3 cases: 1 of 4 scored.
Note: Unless its binding is blocking or has `required: true`, an evaluator's
      error drops out of the score, and the case can still pass.

PASSED  4 of 4 cases passed. 3 evaluator errors left some checks undone.

List the evaluator errors:  vigilo run results 1a2b3c4d
""")
    for name in ("junit.xml", "summary.md"):
        text = (project.folder / name).read_text()
        assert "1 of 4 scored" in text
        assert "`required: true`" in text
    listed = project.vigilo("run", "results", "latest").out
    assert listed.count("Not scored by tone: the evaluator raised TimeoutError") == 3
    assert "TimeoutError: the tone service is down" in listed


def test_many_causes_stay_short_add_up_and_show_a_near_miss(project, serve):
    project.save("graded.py", GRADED)
    checks = [{"ref": "acme/graded:1.0.0", "dimension": "quality"}]
    listed = [case(number, metadata={"kind": number % 60}) for number in range(120)]
    project.write(profile(serve(echo).url, checks, evaluator_paths=["graded.py"]), listed)
    out = project.test().out

    assert len(out.splitlines()) < 70
    assert len(re.findall(r"^  2 failed  graded: flaw \d+$", out, re.MULTILINE)) == 10
    assert "… and 100 with other causes" in out
    assert "(score 0.8496, needs 0.85)" in out
    assert "quality  0.8496" in out


def test_a_rescored_run_says_so_and_keeps_its_filter(shop):
    shop.test(FOOLED, "--sample", 3)
    shop.configure(CHECKS[:1])
    out = unwrapped(steady(shop.project.vigilo("run", "rescore", "latest", *FILES[:2]).out))
    assert "Warning: Filtered to 3 of the dataset's 8 cases by --sample 3" in out
    assert "Rescored from the replies of run 1a2b3c4d. The agent was not called." in out
    assert "PASSED 3 of 3 selected cases passed." in out


def test_an_export_suggests_commands_that_read_the_file(shop):
    shop.test(FOOLED | CRASH)
    shop.project.export("last night.jsonl")
    out = shop.project.vigilo("run", "status", "last night.jsonl").out
    assert re.findall(r"vigilo run .*", out) == [
        "vigilo run results 'last night.jsonl' --case irony",
        "vigilo run results 'last night.jsonl'",
    ]


@pytest.mark.parametrize("columns", [44, 80, 120])
def test_a_terminal_shows_the_same_in_colour_within_its_width(shop, columns):
    shop.test(FOOLED | PROSE | CRASH)
    with view_of(shop.project) as view, terminal(columns) as (out, shown):
        print_summary(view, out)
        until(lambda: shown().count("vigilo run") == 3 and shown().endswith("\n"))
        coloured, logged = shown(), printed(print_summary, view)
    plain = re.sub(r"\x1b\[[\d;]+m", "", coloured)
    assert "\x1b[1;33mNOT FULLY CHECKED\x1b[0m" in coloured
    assert all(cell_len(line) <= columns for line in plain.splitlines() if "vigilo run" not in line)
    assert (plain == logged) == (columns == 80)
