"""What a function returns is read as a reply's body is, and gets round none of the rules on evidence."""

import pytest

from tests.helpers.functions import only_attempt, write_function
from tests.helpers.project import case
from tests.helpers.recorded import forbids

NO_CALLS = {"ref": "core/budget:1.0.0", "dimension": "calls", "config": {"max_tool_calls": 0}}
FAILURES_AS_TEXT = ['{"error": "down"}', ' {"jsonrpc": "2.0", "error": {"code": 1}}', '{"__error__": "down"}']
EVALUATING = """
import dataclasses, datetime, itertools, pydantic, types
from vigilo import AgentOutput
class Model(pydantic.BaseModel):
    text: str
    score: float = 0
@dataclasses.dataclass
class Record:
    text: str
def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value
def yields_and_returns():
    yield "ok"
    return {"tool_calls": [{"name": "refund"}]}
def answer(code):
    return eval(code)
"""


def executions_of(project, codes, *checks, **options):
    write_function(
        project, EVALUATING, [case(n, input=code, expected="ok") for n, code in enumerate(codes)], *checks, **options
    )
    project.test()
    return dict(zip(codes, project.executions(), strict=True))


def test_each_kind_of_reply_is_read(project):
    codes = ["'ok'", "{'output': 'ok'}", "Model(text='ok')", "Record('ok')", "AgentOutput(text='ok')", "iter('ok')"]
    codes += ["types.MappingProxyType({'text': 'ok', 'on': datetime.date.today()})", "'<think>Hm.</think>ok'"]
    codes += ["{'choices': [{'message': {'content': 'ok'}}]}", "{'text': 'ok', 'note': '\\ud800'}"]

    assert {code: each["verdict"] for code, each in executions_of(project, codes).items()} == dict.fromkeys(
        codes, "passed"
    )


def test_json_text_that_reports_no_failure_stays_the_text(project):
    texts = ['{"text": "Good", "label": "positive"}', '{"estimate": 5, "error": 0.1}', '{"error": null}', "[]", "{a"]
    texts += ['{"choices": ["a", "b"]}', '{"status": "failed"}']
    codes = {repr(text): text for text in texts} | {repr({"output": text}): text for text in FAILURES_AS_TEXT}

    assert {code: each["actual"]["text"] for code, each in executions_of(project, list(codes)).items()} == codes


def test_what_is_no_reply_costs_only_its_case(project):
    errors = {
        "None": "returned None",
        **dict.fromkeys(["object()", "{'a': {1}}", "b'ok'", "{'a': float('nan')}", "10**5000"], "JSON cannot hold"),
        **dict.fromkeys(["Model(text='ok', score='nan')", "{(1, 2): 3}"], "JSON cannot hold"),
        **dict.fromkeys(["'x' * 2**24", "itertools.repeat('x' * 1000)"], "larger than 16 MiB"),
        **dict.fromkeys(["nested(200)", "nested(5000)"], "nested more than"),
        "iter(['o', 1])": "a piece that is not text",
        "{1: 'a', '1': 'b'}": "two values",
        "{'error': 'down'}": "holds an `error`",
        **dict.fromkeys(map(repr, FAILURES_AS_TEXT), "JSON that reports a failure"),
        """iter(['{"err', 'or": "down"}'])""": "JSON that reports a failure",
        "iter(['data: {\"a\": 1}\\n\\n'] * 2)": "events: have the function yield only the text",
        "yields_and_returns()": "also returned a value",
        "AgentOutput(text='ok', tool_calls=[{'arguments': {}}])": "has no `name`",
        "AgentOutput(text='ok', unread={'turns': 1})": "`unread`",
    }
    executions = executions_of(project, [*errors, "'ok'"])

    assert executions.pop("'ok'")["verdict"] == "passed"
    for code, execution in executions.items():
        attempt = only_attempt(execution)
        assert (code, execution["verdict"], attempt["error_kind"]) == (code, "error", "bad_reply")
        assert errors[code] in attempt["error"]


def test_an_agent_output_hides_no_call(project):
    call = "{'name': 'refund', 'args': {'order': 1}}"
    verdicts = {
        "AgentOutput(text='ok')": "passed",
        f"AgentOutput(text='ok', tool_calls=[{call}])": "failed",
        f"AgentOutput(text='ok', raw={{'steps': [{call}]}})": "error",
        f"AgentOutput(text='ok', metadata={{'tool_calls': [{call}]}})": "error",
        "AgentOutput(text='ok', unread={'tool_calls': '$'})": "error",
    }

    assert {code: each["verdict"] for code, each in executions_of(project, verdicts, [NO_CALLS]).items()} == verdicts


def test_an_agent_outputs_turns_always_end_with_its_text(project):
    codes = [f"AgentOutput(text='last', turns={turns})" for turns in (["first"], ["first", "last"])]

    assert [each["actual"]["turns"] for each in executions_of(project, codes).values()] == [["first", "last"]] * 2


WHOLE_STATE = """
def answer(messages):
    added = [{"role": "assistant", "content": text} for text in (messages[-1]["content"], "Done.")]
    return {"messages": messages + added}
"""


@pytest.mark.parametrize("config", [{}, {"conversation": {"max_steps": 2}}])
def test_a_forbidden_word_is_found_in_each_message_that_the_function_added(project, config):
    history = [{"role": "assistant", "content": "secret"}]
    inputs = [{"messages": [*history, {"role": "user", "content": said}]} for said in ("secret", "Hello.")]
    inputs += [{"turns": ["secret", "Hello."]}] if config else []
    agent = {"response": {"text": "$.messages[-1].content"}, "config": config}
    listed = [case(n, input=each) for n, each in enumerate(inputs)]
    write_function(project, WHOLE_STATE, listed, [forbids("secret", turns="all")], agent=agent)

    project.test()

    assert project.verdicts() == ["failed", "passed", "failed"][: len(inputs)]


def test_the_mapping_and_the_pricing_apply_also_to_a_failed_attempt(project):
    agent = {
        "response": {"text": "$.said", "ok_when": {"$.done": True}},
        "pricing": {"input_per_million": 1e6, "output_per_million": 2e6},
    }
    codes = [f"dict(said='ok', done={done}, usage=dict(input_tokens=3, output_tokens=1))" for done in (True, False)]

    executions = executions_of(project, codes, agent=agent).values()

    assert [(each["verdict"], each["usage"]["cost"]) for each in executions] == [("passed", 5), ("error", 5)]


def test_the_runs_secrets_are_scrubbed(project, serve, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "sk-0123456789abcdef")
    server = serve(lambda _: {"text": '{"reason": "Fine.", "choice": "pass"}'})
    judge = {"provider": "p", "name": "n", "http": {"url": server.url, "headers": {"X-Key": "${JUDGE_KEY}"}}}
    binding = {"ref": "core/llm-judge:1.0.0", "dimension": "d", "config": {"rubric": "Good.", "judge": judge}}
    key = "os.environ['JUDGE_KEY']"

    said, raised = executions_of(project, [f"iter({key})", f"int({key})"], [binding]).values()

    assert said["actual"]["text"] == "${JUDGE_KEY}"
    assert "${JUDGE_KEY}" in only_attempt(raised)["error_body"]
    assert "0123456789abcdef" not in str(server.received[0].body)
    assert b"0123456789abcdef" not in project.stored_bytes()


PYDANTIC_AI = """
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel
agent = Agent()
@agent.tool_plain
def refund(order: str) -> str:
    return "done"
def model(question):
    return TestModel(call_tools=["refund"] if question == "refund" else [], custom_output_text=question)
"""


@pytest.mark.parametrize(
    "source",
    [
        "async def answer(q): return await agent.run(q, model=model(q))",
        "def answer(q): return agent.run_sync(q, model=model(q))",
    ],
)
def test_a_pydantic_ai_result_never_hides_its_calls(project, source):
    write_function(project, PYDANTIC_AI + source, ["refund", "greet"], [NO_CALLS])

    assert project.test().code == 3
    called, greeted = project.executions()
    assert (called["verdict"], greeted["verdict"], greeted["actual"]["text"]) == ("error", "passed", "greet")

    path = called["actual"]["unread"]["tool_calls"]
    assert project.test("--set", f'agent.response.tool_calls="{path}"').code == 1
    assert project.verdicts() == ["failed", "passed"]


@pytest.mark.parametrize(("kind", "remedy"), [({}, "yield"), ({"python": None, "recorded": True}, "whole")])
def test_only_an_http_agent_has_a_stream_to_map(project, kind, remedy):
    agent = {"response": {"stream": {"text": "$.delta"}}, **kind}
    write_function(project, "answer = str", [case(0, reply="a")], agent=agent)

    outcome = project.test("--json")

    [problem] = outcome.json["error"]["problems"]
    assert (outcome.code, problem["path"]) == (2, "agent.response.stream")
    assert remedy in problem["remedy"]


def test_the_time_to_the_first_piece_is_gated(project):
    source = "def answer(q):\n  yield ''\n  time.sleep(0.05)\n  yield q\n  time.sleep(0.05)"
    write_function(project, source)

    assert project.test("--set", "gate.rules=[{id: quick, max_p95_first_token_ms: 40}]").code == 1
    attempt = only_attempt(project.executions()[0])
    assert attempt["first_token_ms"] < attempt["latency_ms"]


@pytest.mark.parametrize("prefix", ["", "async "])
def test_pieces_that_end_in_an_exception_are_no_reply(project, prefix):
    write_function(project, f"{prefix}def answer(q):\n  yield q\n  raise OSError")

    assert project.test().code == 3
    assert only_attempt(project.executions()[0])["error_kind"] == "exception"
