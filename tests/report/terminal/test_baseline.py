import re

from inline_snapshot import snapshot
from junitparser import JUnitXml

from tests.helpers.project import case, profile
from tests.report.rendering import unwrapped
from tests.report.scenario import CHECKS, CRASH, FOOLED, REVIEWS, every_format, steady

ALL_WRONG = {name: {"label": "unsure"} for name in REVIEWS}


def test_a_comparison_starts_with_a_sentence_and_shows_both_replies(shop):
    shop.test({"praise": {"label": "neutral"}}, "--label", "main")
    shop.test(FOOLED)
    assert steady(shop.project.vigilo("run", "compare", "main", "latest").out) == snapshot("""\
Run      1a2b3c4d
Agent    classifier
Profile  reviews 1
Dataset  8 cases

Against baseline 1a2b3c4d: INCONCLUSIVE
  The pass rate is lower than the baseline's, but that could be chance: of 8
  cases compared, 2 newly failing and 1 newly passing.
    pass rate  from 87.5% to 75%
    change     -12.5 points (interval -50.2 to +29.7)
    test       p = 1.000 (exact McNemar test, 95% Newcombe interval)

  Newly failing
    irony
      input     Oh, wonderful. It only took three weeks to arrive, and it only
                leaks when … wanted from a kettle. Five stars.
      expected  negative
      before    {"label":"negative"}
      now       {"label":"positive"}
      cause     exact-label-match: the label is not the expected one
    faint-praise
      input     Great, if you like cold tea.
      expected  negative
      actual    positive
      before    {"label":"negative"}
      now       {"label":"positive","confidence":0.51}
      cause     exact-label-match: the label is not the expected one

  Newly passing
    praise

  By tag
    sarcasm  100% to 0%   -100 points
    plain    80% to 100%  +20 points

  By dimension
    correctness  0.88 to 0.75  -0.12

Gate
  ok  baseline  pass rate -12.5 points (p = 1.000),
                needs no drop with p < 0.05

INCONCLUSIVE  8 cases compared: 2 newly failing, 1 newly passing. The pass rate
              is 12.5 points below the baseline's. The run's own gate is not
              judged here.

See one case in full:  vigilo run results 1a2b3c4d --case irony
List every failure:    vigilo run results 1a2b3c4d
""")


def test_a_drop_that_could_be_chance_still_reaches_the_verdict(shop):
    shop.configure(gate={"min_pass_rate": 0.5})
    shop.test({}, "--label", "main")
    outcome = shop.test(FOOLED, "--baseline", "main")
    assert outcome.code == 0
    assert "PASSED 6 of 8 cases passed, 2 failed. The pass rate is 25 points below the baseline's." in unwrapped(
        outcome.out
    )
    assert outcome.out.count("Great, if you like cold tea.") == 1


def test_a_regression_in_every_format(shop):
    shop.test({}, "--label", "main")
    shop.test(ALL_WRONG)
    outcome = shop.project.vigilo("run", "compare", "main", "latest", "--junit", "j.xml", "--markdown", "m.md")
    assert outcome.code == 1
    assert "\nREGRESSION  8 cases compared: 8 newly failing, 0 newly passing." in outcome.out

    markdown = (shop.project.folder / "m.md").read_text()
    assert markdown.startswith("## ❌ Vigilo: REGRESSION\n")
    assert "**This run is worse than the baseline" in markdown
    gate, changed = JUnitXml.fromfile(str(shop.project.folder / "j.xml"))
    [rule] = gate
    assert rule.result[0].text.startswith("This run is worse than the baseline")
    assert [each.name for each in changed if each.is_failure] == list(REVIEWS)


def test_an_unusable_baseline_lists_what_was_left_out_and_the_remedy(shop):
    shop.test({}, "--label", "main")
    shop.configure(CHECKS[:1])
    shop.test({})
    out = unwrapped(shop.project.vigilo("run", "compare", "main", "latest").out)
    assert "Not compared praise scored under another plan" in out
    assert "`vigilo run rescore`" in out
    assert "NOT FULLY CHECKED 0 cases compared" in out


def test_errors_in_the_run_are_not_hidden_by_comparing_it(shop):
    shop.test({}, "--label", "main")
    shop.test(CRASH)
    out = unwrapped(shop.project.vigilo("run", "compare", "main", "latest").out)
    assert "NOT FULLY CHECKED 8 cases compared" in out
    assert "The gate fails on max_error_rate." in out


def test_a_comparison_does_not_pass_for_a_run_that_failed_its_own_gate(shop):
    shop.test(FOOLED, "--label", "main")
    assert shop.test(FOOLED).code == 1
    files = {"--junit": "j.xml", "--markdown": "m.md", "--html": "h.html"}
    outcome = shop.project.vigilo("run", "compare", "main", "latest", *(f"{flag}={to}" for flag, to in files.items()))
    assert outcome.code == 0
    for text in (outcome.out, *((shop.project.folder / name).read_text() for name in files.values())):
        assert "own gate is not judged here" in unwrapped(text)


def test_both_replies_show_their_tool_calls_although_their_text_is_the_same(project, serve):
    def refund(amount):
        return [{"name": "refund", "arguments": {"amount": amount}}]

    check = {"ref": "core/tool-call-match:1.0.0", "dimension": "tool_use"}
    for label, amount in (("main", 12), ("next", 24)):
        agent = serve(lambda _, amount=amount: {"text": "Done.", "tool_calls": refund(amount)})
        project.write(profile(agent.url, [check]), [case(0, expected={"tool_calls": refund(12)})])
        project.test("--label", label)

    shown = project.vigilo("run", "compare", "main", "next").out

    assert 'before    refund({"amount":12}) Done.' in shown
    assert 'now       refund({"amount":24}) Done.' in shown


def test_a_run_that_its_baseline_stopped_claims_no_results_and_offers_another_baseline(shop):
    shop.configure(gate={"min_pass_rate": 0})
    shop.test({}, "--case", "praise")
    outcome = shop.test({}, "--baseline", "latest", "--html", "h.html")
    assert steady(outcome.out) == snapshot("""\
Run      1a2b3c4d
Agent    classifier
Profile  reviews 1
Dataset  8 cases

Against baseline 1a2b3c4d
  Too few cases could be compared with the baseline.

  Not compared
    complaint     left out by the baseline's filter
    thanks        left out by the baseline's filter
    refund        left out by the baseline's filter
    irony         left out by the baseline's filter
    faint-praise  left out by the baseline's filter
    … and 2 more

Gate
  FAIL  baseline  1 of 8 cases could be paired (7 left out by the baseline's
                  filter), and `min_paired_fraction` is 90%. Choose a baseline
                  made with no filter, or give this run the same filter.

STOPPED  The baseline cannot vouch for these cases, so the agent was not called.

Run it against another baseline:
  vigilo run retry 1a2b3c4d --baseline OTHER
Or run it with no check against a baseline:
  vigilo run retry 1a2b3c4d --baseline none
""")
    for text in (*every_format(shop.project).values(), (shop.project.folder / "h.html").read_text()):
        assert "0 of 8" not in text
    for name in ("summary", "markdown"):
        assert unwrapped(every_format(shop.project)[name]).count("Choose a baseline made with no filter") == 1


def test_after_a_change_of_plan_the_commands_that_are_offered_make_the_comparison(shop):
    shop.test({}, "--label", "main")
    shop.configure(CHECKS[:1])
    stopped = shop.test({}, "--baseline", "main", "--set", "defaults.min_execution_score=0.5")
    retry, *_ = re.findall(r"(?m)^ +vigilo (run re.*)$", stopped.out)
    assert "This run matches the baseline" in shop.project.vigilo(*retry.split()).out
