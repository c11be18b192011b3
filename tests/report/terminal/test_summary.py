import re
import shlex
from dataclasses import replace

import pytest
from inline_snapshot import snapshot
from rich.cells import cell_len

from tests.helpers.project import EXACT_MATCH, case, cases, echo, profile, python_evaluator
from tests.helpers.waiting import until
from tests.report.rendering import printed, terminal, unwrapped
from tests.report.scenario import CHECKS, CRASH, FILES, FOOLED, PROSE, REVIEWS, steady, view_of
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


def test_a_summary_reads_only_the_executions_that_it_shows(shop):
    shop.test({name: {"label": "unsure"} for name in REVIEWS})
    asked_for = []

    class NoScanning:
        def at(self, positions):
            asked_for.extend(positions)
            return view.executions.at(positions)

        def reviewed(self):
            return view.executions.reviewed()

    with view_of(shop.project) as view:
        assert "… and 5 more" in printed(print_summary, replace(view, executions=NoScanning()))
    assert asked_for == [0, 1, 2]


@pytest.mark.parametrize("also_crashes", [False, True])
def test_unknown_tool_calls_ask_for_a_mapping_and_not_for_a_retry(shop, also_crashes):
    reads_calls = python_evaluator(shop.project, "return Finding.check(not actual.tool_calls)")
    shop.configure([*CHECKS, reads_calls], evaluator_paths=["checks.py"])
    unmapped = {"praise": {"label": "positive", "steps": [{"tool": "search", "arguments": {"q": "kettle"}}]}}
    out = unwrapped(shop.test(unmapped | (CRASH if also_crashes else {})).out)
    assert "the tool calls are unknown" in out
    assert "min_pass_rate. Map the tool calls in `agent.response.tool_calls`, and make a new run" in out
    assert ("vigilo run retry" in out) == also_crashes
    assert "can still pass" not in out


@pytest.mark.parametrize("agent_fails", [False, True])
@pytest.mark.parametrize("binding", [{}, {"blocking": True}, {"required": True}])
def test_an_error_is_said_to_drop_out_only_if_it_did(project, serve, binding, agent_fails):
    def agent(received):
        return {"error": "down"} if agent_fails and received.body["input"] == "text 2" else echo(received)

    unreliable = python_evaluator(project, "return Finding.check(1 / (case.input != 'text 0') > 0)", **binding)
    project.write(profile(serve(agent).url, [EXACT_MATCH, unreliable], evaluator_paths=["checks.py"]), cases(3))
    out = unwrapped(project.test().out)

    assert project.verdicts() == ["error" if binding else "passed", "passed", "error" if agent_fails else "passed"]
    assert "errored on 1 case" in out
    assert ("can still pass" in out) == (not binding)
