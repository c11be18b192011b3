"""A judge's config, and what it is asked."""

import json

import pytest

from tests.evaluators.harness import FAILED, bind, calls, case, config_problem
from tests.evaluators.judging import CHAT, judge_block, judge_config, judged, material, question, says
from vigilo.model.output import AgentOutput
from vigilo.support.secrets import Secrets

RETRIEVED = [{"id": "faq", "text": "We open at nine."}]


@pytest.fixture
def server(serve):
    return serve(lambda _: says("pass"))


def test_a_judge_is_required_unless_its_binding_says_otherwise():
    assert bind("llm-judge", judge_config()).required
    assert not bind("llm-judge", judge_config(), required=False).required
    assert not bind("exact-match").required


def test_a_rubric_sees_the_case_and_the_reply_whose_text_is_never_rendered(server):
    rubric = "Says {{ expected.city }} in {{ actual.text | length }} characters, trial {{ trial }}."
    judged(server, "Oslo", case({"city": "{{ 7*7 }}"}), rubric=rubric)
    assert "Says {{ 7*7 }} in 4 characters, trial 1." in question(server)
    assert material(server) == {"input": "A question", "reply": "Oslo"}


@pytest.mark.parametrize(
    ("config", "shown"),
    [
        ({"preset": "correctness"}, {"reference": 0}),
        ({"preset": "faithfulness"}, {"sources": RETRIEVED}),
        ({"preset": "faithfulness", "source_path": "$.context.page"}, {"sources": "Open daily."}),
        ({"preset": "relevance"}, {}),
        ({"preset": "helpful_alternative"}, {}),
    ],
)
def test_each_preset_is_shown_what_it_needs_and_no_more(server, config, shown):
    judged(server, {"text": "At nine.", "retrieved": RETRIEVED}, case(0, context={"page": "Open daily."}), **config)
    assert material(server) == {"input": "A question", **shown, "reply": "At nine."}


def test_choices_are_offered_from_best_to_worst(server):
    judged(server, choices={"poor": 0, "pass": 1, "fair": 0.5})
    assert '"pass", "fair", "poor"' in question(server)


def test_tool_calls_and_a_conversations_transcript_are_shown(server):
    trace = [{"kind": "user", "name": None, "payload": "Book it"}]
    judged(server, calls("book") | {"text": "Booked.", "trace": trace}, case(input={"turns": ["Book it"]}))
    assert material(server)["transcript"] == trace
    assert material(server)["reply"] == {
        "tool_calls": [{"name": "book", "arguments": {}, "result": None}],
        "answer": "Booked.",
    }


@pytest.mark.parametrize(
    ("body", "config", "words"),
    [
        ({"text": " "}, {}, "the reply is empty"),
        ("At nine.", {"preset": "faithfulness"}, "no retrieved documents"),
        ("At nine.", {"preset": "faithfulness", "source_path": "$.actual.structured.cited"}, "not JSON"),
        ({"cited": []}, {"preset": "faithfulness", "source_path": "$.actual.structured.cited"}, "no sources"),
        ({"cited": [None, " "]}, {"preset": "faithfulness", "source_path": "$.actual.structured.*"}, "no sources"),
        ({"text": "At nine.", "retrieved": [{"text": " "}]}, {"preset": "faithfulness"}, "no retrieved documents"),
        ("Prose", {"rubric": "{{ actual.structured.tone }} is polite"}, "lacks a value"),
        ("Prose", {"rubric": "{{ actual.tool_calls[0].name }} is apt"}, "lacks a value"),
    ],
)
def test_a_reply_that_lacks_what_is_graded_fails_without_a_call(server, body, config, words):
    [found] = judged(server, body, **config).findings
    assert (found.status, found.score, server.received) == (*FAILED, [])
    assert words in found.reason


def test_other_messages_that_the_body_lists_are_shown(server):
    judged(server, AgentOutput(text="Booked.", turns=["Booked."], metadata={"unread_turns": ["Wait, you fool."]}))
    assert material(server)["other_assistant_messages"] == ["Wait, you fool."]


def test_what_the_agent_said_on_its_way_to_the_reply_is_shown(server):
    judged(server, AgentOutput(text="Booked.", turns=["Wait, you fool.", "Booked."]))
    assert material(server) == {"input": "A question", "earlier_turns": ["Wait, you fool."], "reply": "Booked."}
    judged(server, AgentOutput(text="Booked.", turns=["Booked."]))
    assert material(server) == {"input": "A question", "reply": "Booked."}


def test_a_rubric_that_breaks_on_a_reply_is_an_error(server):
    assert judged(server, rubric="{{ actual.text + 1 }}").findings[0].status == "error"


@pytest.mark.parametrize(
    "config",
    [
        {"preset": "correctness"},
        {"preset": "faithfulness", "source_path": "$.context.page"},
        {"rubric": "It says {{ expected }}"},
        {"rubric": "{{ actual.text.upper() }} says {{ expected }}"},
        {"rubric": "{{ actual.structured.a }} is {{ metadata.tone }}"},
    ],
)
def test_a_case_that_lacks_what_the_judge_needs_is_found_before_the_run(config):
    bound = bind("llm-judge", judge_config(**config))
    assert len(list(bound.check_case(case()))) == 1
    assert list(bound.check_case(case("x", context={"page": "x"}, metadata={"tone": "x"}))) == []


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"rubric": None}, "exactly one"),
        ({"rubric": "Polite.", "preset": "relevance"}, "exactly one"),
        ({"rubric": " "}, "empty"),
        ({"rubric": "{{ expectd }}"}, "`expectd`"),
        ({"rubric": "{{ input"}, "not a valid template"),
        ({"source_path": "$.context"}, "only by `preset: faithfulness`"),
        ({"choices": {"good": 1, "great": 1}}, "cannot tell"),
        ({"choices": {"good": 0.9, "bad": 0}}, "no choice reaches"),
        ({"choices": {"good": 5, "bad": 0}}, "less than or equal to 1"),
        ({"judge": judge_block("localhost")}, "localhost"),
        ({"judge": judge_block(http={"headers": {"X-Key": "${UNSET}"}})}, "`UNSET` is not set"),
        ({"judge": judge_block(config=CHAT | {"user_template": "Hi"})}, "cannot have `user_template`"),
        ({"judge": judge_block(config={"request_format": "template", "body": {"q": "Hi"}})}, "leaves out the question"),
        ({"judge": judge_block(config={"request_format": "template", "body": "{{ input.q }}"})}, "`q` is undefined"),
    ],
)
def test_bad_config_is_refused(config, words):
    problem = config_problem("llm-judge", judge_config(**config), secrets=Secrets({}))
    assert words in problem.message
    assert problem.path[0] == "config"


ANSWER = {"reason": "Fine.", "choice": "pass"}


@pytest.mark.parametrize(
    ("config", "body"),
    [
        ({}, ANSWER),
        ({"request_format": "template", "body": {"prompt": "{{ input.messages[0].content }}"}}, json.dumps(ANSWER)),
        (
            {"request_format": "anthropic_messages", "max_tokens": 200},
            {"type": "message", "role": "assistant", "content": [{"type": "text", "text": json.dumps(ANSWER)}]},
        ),
    ],
)
def test_a_judge_may_speak_any_request_format(serve, config, body):
    server = serve(lambda _: body)
    assert judged(server, judge=judge_block(server.url, config=config)).findings[0].status == "passed"
    assert "It is polite." in json.dumps(server.received[0].body)
