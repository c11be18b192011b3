import itertools

from inline_snapshot import snapshot

from tests.report.scenario import CRASH, FOOLED, PROSE, steady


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
      actual    (no usable reply in 1 attempt)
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

Warning: 1 of 8 attempts failed: 1 http_status.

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
