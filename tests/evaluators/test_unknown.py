"""A part of the reply that is unknown is never taken for an empty one."""

from dataclasses import replace

import pytest

from tests.evaluators.builtins.test_every_built_in import EXAMPLES
from tests.evaluators.harness import bind, calls, case, evaluate_all, reply
from tests.evaluators.judging import judged, says
from tests.evaluators.users import REF, catalog_of
from vigilo.evaluators.unknown import guarded
from vigilo.model.output import AgentOutput

UNREAD = {"tool_calls": "$.steps[*]", "trace": "$.steps[*]"}
REPLY = AgentOutput(text="Done.", structured={"items": [{"name": "tea"}]}, turns=["Done."], unread=UNREAD)
LACKING = (True, [("error", None, "the tool calls are unknown; set `agent.response.tool_calls: $.steps[*]`")])
FORBIDS = {"values": ["delete"], "mode": "none"}


def summary(evaluation):
    return evaluation.lacks_evidence, [(each.status, each.score, each.reason) for each in evaluation.findings]


def evaluated(name, config, actual=REPLY, expected=None):
    return evaluate_all(bind(name, config), [(case(expected), actual)])[0]


@pytest.mark.parametrize("side", ["passes", "fails"])
@pytest.mark.parametrize("ref", EXAMPLES)
def test_every_built_in_either_errors_or_says_the_same_whatever_the_calls_were(ref, side):
    example = EXAMPLES[ref]
    known = reply(example[side])

    def on(**changes):
        return summary(evaluated(ref, example.get("config"), replace(known, **changes), example.get("expected")))

    unknown = on(tool_calls=[], unread=UNREAD)
    if "tool-call" in ref or "budget" in ref:
        assert unknown == LACKING
    else:
        assert unknown == on(tool_calls=[]) == on(tool_calls=reply(calls("delete")).tool_calls)


@pytest.mark.parametrize(
    "path",
    [
        "$.actual",
        "$.actual.*",
        "$.actual..name",
        "$.actual.tool_calls",
        "$['actual'] ['tool_calls'][0]",
        "$.actual['tool\\u005fcalls']",
        "$.actual.tool_calls[*].name",
        "$.actual.trace[?@.kind == 'tool_call']",
        "$.actual['text', 'tool_calls']",
        "$.actual[?@[0].name]",
        "$.actual.structured.items[?$.actual.tool_calls[0]]",
        "$.actual.structured.items[?count($..name) > 1]",
        "$.actual.structured.items[?@.name != '\"' && $.*.tool_calls[0]]",
    ],
)
def test_a_path_that_can_reach_them_errors(path):
    assert summary(evaluated("contains", FORBIDS | {"actual_path": path})) == LACKING


@pytest.mark.parametrize(
    "path",
    [
        "$.actual.text",
        "$.actual.turns[*]",
        "$.actual.structured.items[*]",
        "$.actual.structured..name",
        "$.actual.structured.items[?@.name != $.actual.text && @.name != $.input]",
        "$.actual.structured.items[?@.name != '$5' && !match(@.name, \"$.actual.tool_calls\")]",
    ],
)
def test_a_path_that_cannot_is_scored(path):
    assert summary(evaluated("contains", FORBIDS | {"actual_path": path})) == (False, [("passed", 1, None)])


def test_an_expected_path_into_them_errors():
    assert summary(evaluated("exact-match", {"expected_path": "$.actual.tool_calls[*].name"})) == LACKING


def test_a_budget_without_a_limit_on_calls_is_scored():
    actual = replace(REPLY, metadata={"latency_ms": 5})
    assert summary(evaluated("budget", {"max_latency_ms": 9}, actual)) == (False, [("passed", 1, None)])


def test_a_reply_with_no_text_fails_a_check_on_text_as_ever():
    lacks, [(status, *_)] = summary(evaluated("contains", FORBIDS, AgentOutput(unread=UNREAD)))
    assert (lacks, status) == (False, "failed")


def test_the_whole_reply_does_not_show_what_is_unread():
    found = evaluated("contains", {"values": ["unread"], "mode": "none", "actual_path": "$.actual"}, reply("Hi"))
    assert found.findings[0].status == "passed"


def test_a_reply_that_is_wholly_known_is_not_copied():
    actual = reply("Hi")
    assert guarded(actual) is actual


READS = [
    "ok = not actual.tool_calls",
    "ok = not actual.trace",
    "ok = not getattr(actual, 'tool_calls', [])",
    "try: actual.tool_calls\nexcept BaseException: pass",
    "try: actual.tool_calls\nexcept Exception: sys.exit(0)",
    "import dataclasses; dataclasses.asdict(actual)",
    "import dataclasses; dataclasses.replace(actual, text='').tool_calls",
    "import copy; copy.deepcopy(actual).tool_calls",
    "ok = 'delete' not in repr(actual)",
    "import threading; t = threading.Thread(target=lambda: actual.tool_calls); t.start(); t.join()",
    "import multiprocessing as m; p = m.get_context('fork').Process(target=lambda: actual.trace); p.start(); p.join()",
]
IGNORES = [
    "ok = actual.text == 'Done.' and actual.turns == ['Done.'] and actual.raw is None",
    "from vigilo import AgentOutput; ok = isinstance(actual, AgentOutput) and not hasattr(actual, 'mood')",
    "ok = 'tool_calls' in actual.unread or not actual.tool_calls",
]


def test_a_users_evaluator_errors_if_it_reads_them_and_only_then(tmp_path):
    body = (
        "names = {'actual': actual, 'ok': True, 'sys': sys}\nexec(case.input, names)\nreturn Finding.check(names['ok'])"
    )
    catalog = catalog_of(tmp_path, body)
    pairs = [(case(input=code), REPLY) for code in READS + IGNORES]
    evaluations = evaluate_all(bind(REF, catalog=catalog), pairs, catalog=catalog)
    expected = dict.fromkeys(READS, LACKING) | dict.fromkeys(IGNORES, (False, [("passed", 1, None)]))
    assert dict(zip(READS + IGNORES, map(summary, evaluations), strict=True)) == expected


@pytest.mark.parametrize("config", [{}, {"preset": "relevance"}, {"rubric": "{{ actual.tool_calls | default([]) }}"}])
@pytest.mark.parametrize("actual", [REPLY, AgentOutput(unread=UNREAD)])
def test_a_judge_errors_before_it_is_called(serve, config, actual):
    server = serve(lambda _: says("pass"))
    assert (summary(judged(server, actual, **config)), server.received) == (LACKING, [])
