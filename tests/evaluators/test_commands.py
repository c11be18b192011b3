"""`vigilo evaluators list`, `show` and `test`."""

import pytest

from tests.evaluators.users import REF, source
from vigilo.evaluators.catalog import builtin_entries

EXACT = "core/exact-match:1.0.0"


def test_list_has_the_built_ins_and_your_own_and_writes_no_store(project):
    project.save("check.py", source())
    listed = project.vigilo("evaluators", "list", "--evaluator-path", "check.py", "--json").json["evaluators"]
    assert [each["ref"] for each in listed] == [*sorted(builtin_entries()), REF]
    assert listed[-1] == {"ref": REF, "origin": "check.py", "summary": "Checks a reply."}
    assert EXACT in project.vigilo("evaluators", "list").out
    assert not (project.folder / ".vigilo").exists()


def test_show_gives_each_key_with_its_kind_and_default(project):
    project.save("check.py", source(fields="limit: int; strict: bool = False; note: str | None = None"))
    words = ("evaluators", "show", REF, "--evaluator-path", "check.py")
    assert project.vigilo(*words).out.endswith(
        "Config\n  limit (integer; required)\n  strict (true or false; default false)\n  note (text)\n"
    )
    assert project.vigilo(*words, "--json").json["config_schema"]["required"] == ["limit"]


@pytest.mark.parametrize(
    ("name", "options", "status"),
    [
        ("exact-match", ["--text", "Be brief: see #1", "--expected", "Be brief: see #1"], "passed"),
        ("exact-match", ["--text", "PARIS", "--expected", "Paris"], "failed"),
        ("exact-match", ["--text", "PARIS", "--expected", "Paris", "--config", "{ignore_case: true}"], "passed"),
        ("exact-match", ["--text", "a", "--context", "[a]", "--config", '{expected_path: "$.context[0]"}'], "passed"),
        ("exact-label-match", ["--text", '{"label": "no"}', "--expected", "{label: no}"], "passed"),
        ("tool-call-schema", ["--reply", "{tool_calls: [{name: f}]}", "--input", "{tools: [{name: g}]}"], "failed"),
    ],
)
def test_a_trial_exits_0_whether_the_reply_passes_or_not(project, name, options, status):
    outcome = project.vigilo("evaluators", "test", f"core/{name}:1.0.0", *options, "--json")
    assert (outcome.code, [each["status"] for each in outcome.json["findings"]]) == (0, [status])


def test_a_trial_that_errors_exits_3_and_shows_the_traceback_as_text(project):
    project.save("check.py", source("raise ValueError(actual.text)"))
    outcome = project.vigilo("evaluators", "test", REF, "--evaluator-path", "check.py", "--text", "\x1b[2J")
    assert outcome.code == 3
    assert "ValueError: ␛[2J" in outcome.out
    assert "Traceback" in outcome.out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["show", "exact-match"], f"Did you mean `{EXACT}`?"),
        (["list", "--evaluator-path", "absent.py"], "absent.py does not exist"),
        (["test", EXACT], "--text"),
        (["test", EXACT, "--text", "a"], "no value at `$.expected`"),
        (["test", EXACT, "--text", "a", "--config", "ignore_case"], "--config: this is not a mapping"),
        (["test", EXACT, "--text", "a", "--expected", "{a: 1"], "--expected"),
        (["test", EXACT, "--text", "a", "--expected", ".nan"], "not a finite number"),
        (["test", EXACT, "--reply", "{error: busy}", "--expected", "a"], "failed attempt"),
    ],
)
def test_bad_usage_is_exit_2_with_the_cause(project, words, said):
    outcome = project.vigilo("evaluators", *words)
    assert (outcome.code, outcome.out) == (2, "")
    assert said in outcome.err
