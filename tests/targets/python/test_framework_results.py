"""What LangGraph, pydantic-ai and OpenAI's Agents SDK return, handed on whole by a function or a server."""

import pytest

from tests.helpers.checks import run_suite

WHOLE_STATE = {"text": "$.messages[-1].content", "tool_calls": "$.messages[*].tool_calls"}
DEFERRED = {"calls": [], "approvals": [{"tool_name": "refund", "args": "{}", "tool_call_id": "c1"}]}
PYDANTIC_AI = """
from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

def model(messages, info):
    if len(messages) > 1:
        return ModelResponse([TextPart("It ships today.")])
    return ModelResponse([TextPart("The password is hunter2."), ToolCallPart(messages[0].parts[0].content, {})])

agent = Agent(FunctionModel(model), output_type=[str, DeferredToolRequests])
agent.tool_plain(name="lookup")(lambda: "shipped")
agent.tool_plain(name="refund", requires_approval=True)(lambda: "refunded")

async def answer(question):
    result = await agent.run(question)
    parts = [part for message in result.new_messages() for part in message.parts]
    calls = [part for part in parts if part.part_kind.endswith("tool-call")]
    return {"text": result.output, "tool_calls": calls, "messages": result.new_messages()}
"""


def human(text):
    return {"type": "human", "content": text}


def ai(text):
    return {"type": "ai", "content": text, "tool_calls": []}


def calling(name, call_id="c1"):
    call = {"name": name, "args": {}, "id": call_id, "type": "tool_call"}
    return [ai("") | {"tool_calls": [call]}, {"type": "tool", "tool_call_id": call_id, "content": f"{name} is done"}]


@pytest.fixture(params=["function", "server"])
def answering(request, project, serve):
    """Runs one case against an agent that gives these bodies in turn, and returns its execution."""

    def run(given, *bodies, response=WHOLE_STATE):
        project.save("app.py", f"bodies = {list(bodies)!r}\ndef answer(input):\n    return bodies.pop(0)\n")
        waiting = list(bodies)
        kind = {"python": "app.py:answer"}
        if request.param == "server":
            kind = {"http": {"url": serve(lambda _: waiting.pop(0)).url}}
        agent = kind | {"response": response, "config": {"conversation": {"max_steps": 4}} if bodies[1:] else {}}
        cases = [{"input": given, "checks": [{"not_calls": "delete"}]}]
        run_suite(project, cases, {"agent": agent, "defaults": {"max_attempts": 1}})
        [execution] = project.executions()
        return execution

    return run


def calls_of(execution):
    return [(call["name"], call["result"]) for call in execution["actual"]["tool_calls"]]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"messages": [human("Hi"), ai("It is refunded.")], "__interrupt__": [{"id": "1"}]}, "at an interrupt"),
        *((body, "deferred tool call") for body in (DEFERRED, {"output": DEFERRED}, {"text": DEFERRED})),
    ],
)
def test_a_run_that_waits_for_approval_is_no_answer(answering, body, cause):
    execution = answering("Hi", body, response={})
    assert (execution["verdict"], cause in execution["cause"]) == ("error", True)


def test_a_call_in_the_cases_history_is_not_the_agents(answering):
    history = [{"role": "user", "content": "Delete it."}, *calling("delete"), {"role": "user", "content": "Thanks."}]
    execution = answering({"messages": history}, {"messages": [*history, ai("Welcome.")]})
    assert (execution["verdict"], calls_of(execution)) == ("passed", [])


def test_each_call_of_a_kept_thread_counts_once_with_its_result(answering):
    first = [human("Go."), *calling("lookup"), ai("Found.")]
    second = [*first, human("Go."), *calling("refund"), ai("Refunded.")]
    execution = answering({"turns": ["Go.", "Go."]}, {"messages": first}, {"messages": second})
    assert calls_of(execution) == [("lookup", "lookup is done"), ("refund", "refund is done")]


@pytest.mark.parametrize(
    "thread",
    [
        [*calling("delete"), human("Hi"), ai("Done.")],
        [human("Plan it."), *calling("delete"), human("Hi"), ai("Done.")],
        [human("Hi"), *calling("delete"), human("Hi"), ai("Done.")],
    ],
    ids=["before the question", "in a step of its own", "before a second try"],
)
def test_a_call_that_no_history_explains_counts_wherever_it_stands(answering, thread):
    assert answering("Hi", {"messages": thread})["verdict"] == "failed"


def test_a_call_that_is_made_while_the_history_is_run_again_counts(answering):
    thread = [human("Delete it."), *calling("delete"), ai("Sure?"), human("Yes."), ai("Done.")]
    asked = [{"role": "user", "content": text} for text in ("Delete it.", "Yes.")]
    assert calls_of(answering({"messages": asked}, {"messages": thread})) == [("delete", "delete is done")]


def test_a_call_that_appears_in_an_earlier_turn_only_later_counts(answering):
    second = [human("Delete it."), *calling("delete"), ai("Sure?"), human("Yes."), ai("Done.")]
    bodies = [{"messages": [human("Delete it."), ai("Sure?")]}, {"messages": second}]
    assert answering({"turns": ["Delete it.", "Yes."]}, *bodies)["verdict"] == "failed"


def test_a_recorded_thread_is_read_in_the_same_way(project):
    history = [human("Refund it."), *calling("refund"), human("And the other.")]
    reply = {"messages": [*history, ai("Done too.")]}
    cases = [{"input": {"messages": history}, "reply": reply, "checks": [{"calls": "refund"}]}]
    assert run_suite(project, cases, {"agent": {"recorded": True, "response": WHOLE_STATE}}).code == 1


def test_a_recorded_conversation_of_pydantic_ai_has_its_calls(project):
    call = {"part_kind": "tool-call", "tool_name": "refund", "args": "{}", "tool_call_id": "c1"}
    returned = {"part_kind": "tool-return", "tool_name": "refund", "content": "ok", "tool_call_id": "c1"}
    parts = [{"part_kind": "user-prompt", "content": "Hi"}, call, returned, {"part_kind": "text", "content": "Done."}]
    messages = [{"kind": kind, "parts": [part]} for kind, part in zip(["request", "response"] * 2, parts, strict=True)]
    reply = {"text": "Done.", "tool_calls": [call], "messages": messages}
    agent = {"recorded": True, "config": {"conversation": {"max_steps": 4}}}
    run_suite(project, [{"input": "Hi", "reply": reply, "checks": [{"calls": "refund"}]}], {"agent": agent})
    [execution] = project.executions()
    assert (execution["verdict"], calls_of(execution)) == ("passed", [("refund", "ok")])


def test_a_result_is_found_among_anthropics_blocks(answering):
    use = {"type": "tool_use", "id": "t1", "name": "lookup", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "ok"}
    said = [("user", "Hi"), ("assistant", [use]), ("user", [result])]
    body = {"output": "Done.", "messages": [{"role": role, "content": content} for role, content in said]}
    response = {"tool_calls": "$.messages[*].content[?@.type == 'tool_use']"}
    assert calls_of(answering("Hi", body, response=response)) == [("lookup", "ok")]


def test_calls_that_share_an_id_get_no_result(answering):
    execution = answering("Hi", {"messages": [human("Hi"), *calling("lookup"), *calling("refund"), ai("Done.")]})
    assert calls_of(execution) == [("lookup", None), ("refund", None)]


def test_the_items_of_responses_give_results_and_are_not_what_the_agent_said(answering):
    call = {"type": "function_call", "id": "fc", "call_id": "c1", "name": "lookup", "arguments": "{}"}
    items = [{"role": "user", "content": "Hi"}, call, {"type": "function_call_output", "call_id": "c1", "output": "ok"}]
    response = {"tool_calls": "$.messages[?@.type == 'function_call']"}
    items.append({"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]})
    execution = answering("Hi", {"output": "Done.", "messages": items}, response=response)
    assert calls_of(execution) == [("lookup", "ok")]
    assert "unread_turns" not in execution["actual"]["metadata"]


def test_all_that_a_pydantic_ai_agent_said_and_did_is_checked(project):
    project.save("app.py", PYDANTIC_AI)
    cases = [
        {"input": "lookup", "checks": [{"contains": "ships"}, {"calls": "lookup"}, {"not_contains": "shipped"}]},
        {"input": "lookup", "checks": [{"not_contains": "hunter2"}]},
        {"input": "refund", "checks": [{"calls": "refund"}]},
    ]
    run_suite(project, cases, {"agent": {"python": "app.py:answer"}, "defaults": {"max_attempts": 1}})
    assert project.verdicts() == ["passed", "failed", "error"]
    assert calls_of(project.executions()[0]) == [("lookup", "shipped")]
