import pytest

from tests.helpers.project import case, profile
from tests.report.scenario import every_format, view_of
from vigilo.report.case_summary import bare_input, case_fields

OWN_EVIDENCE = """
from vigilo import Evaluator, Finding

class Short(Evaluator, ref="acme/short:1.0.0"):
    def evaluate(self, case, actual):
        return Finding.check(False, reason="word budget", evidence={"words": 3})
"""


def check(name, **fields):
    return {"ref": f"core/{name}:1.0.0", "dimension": "quality", **fields}


@pytest.fixture
def briefed(project, serve):
    def run(checks, expected, reply, **fields):
        project.write(profile(serve(lambda _: reply).url, checks, **fields), [case(0, expected=expected)])
        assert project.test().code == 1
        with view_of(project) as view:
            return {label: text for label, text, _ in case_fields(view.executions.at([0])[0])[1:]}

    return run


@pytest.mark.parametrize(
    ("payload", "shown"),
    [
        ({"user_message": "Hi"}, "Hi"),
        ({"prompt": "Hi", "tools": [{"name": "f"}]}, "Hi"),
        ({"messages": [{"role": "system", "content": "Be kind"}, {"role": "user", "content": "Hi"}]}, "Hi"),
        ({"turns": ["a", "b"]}, "a → b"),
        ({"prompt": "Translate", "text": "Hei"}, {"prompt": "Translate", "text": "Hei"}),
        (0, 0),
    ],
)
def test_an_input_loses_only_its_wrapping(payload, shown):
    assert bare_input(payload) == shown


def test_a_value_taken_from_a_longer_reply_is_shown_with_it(briefed):
    assert briefed([check("within-tolerance")], 5, "I make it 25.") == {
        "expected": "5",
        "actual": "25",
        "detail": "Off by 20.",
        "reply": "I make it 25.",
    }


def test_falsy_and_blank_values_are_visible(briefed):
    assert briefed([check("exact-match")], False, {"text": " "}) == {"expected": "false", "actual": '" "'}


def test_the_finding_shown_is_the_one_that_decided(briefed):
    checks = [check("exact-label-match"), check("json-schema", blocking=True, config={"schema": {"required": ["why"]}})]
    assert "why" in briefed(checks, {"label": "a"}, {"label": "b"})["detail"]


def test_evidence_of_another_shape_is_shown_beside_the_case_and_reply(project, briefed):
    project.save("short.py", OWN_EVIDENCE)
    shown = briefed(
        [{"ref": "acme/short:1.0.0", "dimension": "style"}], "Yes", "Yes of course", evaluator_paths=["short.py"]
    )
    assert shown == {"expected": "Yes", "actual": "Yes of course", "evidence": '{"words":3}'}


def test_a_reply_of_tool_calls_shows_them(briefed):
    shown = briefed([check("exact-match")], "Paris", {"tool_calls": [{"name": "search", "arguments": {"q": "France"}}]})
    assert shown["actual"] == 'search({"q":"France"})'


@pytest.mark.parametrize(("baseline", "length"), [("none", 600), ("main", 9000)])
def test_long_values_that_differ_in_the_middle_are_not_cut_to_look_the_same(project, serve, baseline, length):
    def order(seat):
        return f"{'x' * length} I have booked seat {seat} {'x' * length}"

    server = serve(lambda _: order("12A"))
    gate = {"baseline": {"require": "no_newly_failing"}}
    project.write(profile(server.url, [check("exact-match")], gate=gate), [case(0, expected=order("12A"))])
    assert project.test("--label", "main", "--baseline", "none").code == 0
    server.handler = lambda _: order("31F")
    project.test("--baseline", baseline)
    formats = every_format(project)
    for name in ("junit", "markdown"):
        assert "expected  …e booked seat 12A" in formats[name]
        assert "actual    …e booked seat 31F" in formats[name]
        assert "cut to their first difference" in formats[name]
