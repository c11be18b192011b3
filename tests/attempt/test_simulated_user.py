import json

import pytest

from tests.evaluators.judging import CHAT, completion, judge_block, says
from tests.helpers.checks import run_suite, write_suite
from tests.targets.calling import ANTHROPIC, OPENAI, in_order, message, raw
from tests.targets.calling import completion as calling
from tests.targets.http.streaming import (
    A2A,
    ADK,
    AG_UI,
    LANGGRAPH,
    RESPONSES,
    VERCEL,
    ag_ui,
    response,
    said,
    sse,
    vercel,
)

USER = {"goal": "hidden-goal", "persona": "hidden-persona"}
CASE = {"id": "a", "input": "Hello", "user": USER, "checks": [{"contains": "Done"}]}
PRICING = {"input_per_million": 1e6, "output_per_million": 0}


def saying(text, done=False):
    return completion({"message": text, "done": done})


def agent_block(agent, user, config=OPENAI, steps=6, **user_fields):
    simulated = {"http": {"url": user.url}, "config": CHAT, **user_fields}
    return {
        "http": {"url": agent.url},
        "config": config | {"conversation": {"max_steps": steps}},
        "simulated_user": simulated,
    }


def speakers(execution):
    return [(event["kind"], event["payload"]) for event in execution["actual"]["trace"] if event["name"] is None]


def test_each_side_sees_only_its_own(project, serve, database_url):
    lookup = calling("Looking.", calls=[("hidden_tool", {"key": "hidden-argument"})])
    agent = serve(in_order(lookup, calling("Which one?"), calling("Done.")))
    user = serve(in_order(saying("The blue one.", done=True)))
    context = {"tool_results": [{"name": "hidden_tool", "result": "hidden-result"}]}
    case = CASE | {"expected": "hidden-expected", "context": context, "metadata": {"note": "hidden-note"}}
    config = OPENAI | {"system_prompt": "hidden-prompt", "user_template": "hidden-template {{ turn }}"}
    block = agent_block(agent, user, config, pricing=PRICING) | {"pricing": PRICING}
    outcome = run_suite(project, [case], {"agent": block})

    assert outcome.code == 0
    [asked] = [json.dumps(each.body) for each in user.received]
    assert all(part in asked for part in (*USER.values(), "Hello", "Looking.", "Which one?"))
    assert asked.count("hidden") == 2
    assert not any(part in json.dumps([each.body for each in agent.received]) for part in USER.values())
    [execution] = project.executions()
    assert speakers(execution)[-2:] == [("user", "hidden-template The blue one."), ("assistant", "Done.")]
    assert (execution["usage"]["input_tokens"], execution["simulated_user_usage"]["input_tokens"]) == (30, 100)
    assert execution["case_user"] == USER
    assert "user tokens  100 in, 10 out" in outcome.out
    for _ in range(2):
        assert project.status()["summary"]["cost"] == 130
        project.vigilo("run", "rescore", "latest", "--profile-file", "profile.yaml")
    assert len(user.received) == 1


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_reply_of_no_known_shape_is_not_shown_with_its_tool_traffic(project, serve, wrapped):
    body = {"answer": "Done.", "steps": [{"tool": "lookup", "result": "tool-traffic"}]}
    agent, user = serve(lambda _: {"output": body} if wrapped else body), serve(lambda _: saying("", done=True))
    block = agent_block(agent, user, {})
    outcome = run_suite(project, [CASE], {"agent": block})
    assert (outcome.code, user.received) == (3, [])
    assert "`agent.response.text`" in outcome.out

    block["response"] = {"text": "$.output.answer" if wrapped else "$.answer"}
    assert run_suite(project, [CASE], {"agent": block}).code == 0
    [asked] = [json.dumps(each.body) for each in user.received]
    assert "Done." in asked
    assert "tool-traffic" not in asked


def in_format(name):
    def answer(received):
        text = "Done." if "Blue." in json.dumps(received.body) else "Which one?"
        if received.request.path.endswith("/sessions"):
            return {"id": "s"}
        return {
            "anthropic_messages": lambda: message(text),
            "openai_responses": lambda: response(said(text)),
            "a2a": lambda: {"jsonrpc": "2.0", "result": {"message": {"parts": [{"text": text}]}}},
            "ag_ui": lambda: raw(sse(ag_ui([text]))),
            "vercel_ui": lambda: raw(sse(vercel([text]))),
            "langgraph": lambda: {"messages": [{"type": "ai", "content": text}]},
            "adk": lambda: [{"content": {"role": "model", "parts": [{"text": text}]}}],
        }.get(name, lambda: text)()

    return answer


TEMPLATE = {"request_format": "template", "body": {"say": "{{ turn }}"}}


@pytest.mark.parametrize(
    "config",
    [{"request_format": "vigilo_case"}, TEMPLATE, ANTHROPIC, RESPONSES, A2A, AG_UI, VERCEL, LANGGRAPH, ADK],
    ids=lambda config: config["request_format"],
)
def test_it_speaks_in_every_format(project, serve, config):
    agent, user = serve(in_format(config["request_format"])), serve(in_order(saying("Blue."), saying("", done=True)))
    assert run_suite(project, [CASE], {"agent": agent_block(agent, user, config)}).code == 0
    assert [text for kind, text in speakers(project.executions()[0]) if kind == "user"] == ["Hello", "Blue."]
    assert "hidden" not in json.dumps([each.body for each in agent.received])


def test_scripted_turns_come_first_and_a_case_without_a_user_has_only_those(project, serve):
    agent, user = serve(lambda _: calling("Done.")), serve(lambda _: saying("c", done=True))
    cases = [CASE | {"input": {"turns": ["a", "b"]}}, CASE | {"id": "b", "user": None}]
    run_suite(project, cases, {"agent": agent_block(agent, user)})
    assert [[text for kind, text in speakers(each) if kind == "user"] for each in project.executions()] == [
        ["a", "b", "c"],
        ["Hello"],
    ]


@pytest.mark.parametrize(
    "answer",
    [
        completion("Thanks!"),
        completion({"message": "Thanks!"}),
        completion({"message": "Thanks!", "done": "true"}),
        completion({"message": " ", "done": False}),
        completion({"message": 5, "done": True}),
        completion('{"message": "Tha', "length"),
        {"error": {"message": "overloaded"}},
    ],
)
def test_any_other_answer_is_an_error_and_not_the_agents_failure(project, serve, answer):
    block = agent_block(serve(lambda _: calling("Done.")), serve(lambda _: answer))
    assert run_suite(project, [CASE], {"agent": block}).code == 3
    [execution] = project.executions()
    assert (execution["verdict"], project.status()["summary"]["failed_attempts"]) == ("error", {"simulated_user": 2})
    assert execution["simulated_user_usage"]["input_tokens"] == (0 if "error" in answer else 200)


def test_a_fence_round_the_answer_is_removed(project, serve):
    user = serve(lambda _: completion('```json\n{"done": true}\n```'))
    assert run_suite(project, [CASE], {"agent": agent_block(serve(lambda _: calling("Done.")), user)}).code == 0


def test_a_conversation_that_is_not_over_in_time_does_not_pass(project, serve):
    block = agent_block(serve(lambda _: calling("Done.")), serve(lambda _: saying("More.")), steps=2)
    outcome = run_suite(project, [CASE, CASE | {"id": "b", "checks": [{"not_calls": "delete"}]}], {"agent": block})
    assert (outcome.code, project.verdicts()) == (1, ["failed", "failed"])
    assert "the conversation was not over within `max_steps`" in outcome.out
    assert project.executions()[0]["actual"]["metadata"]["finish_reason"] == "max_steps"


def test_an_outage_stops_the_run_and_a_retry_goes_on(project, serve):
    agent, user = serve(lambda _: calling("Done.")), serve(lambda _: raw("{}", status=401))
    run_suite(project, [CASE | {"id": str(number)} for number in range(200)], {"agent": agent_block(agent, user)})
    assert project.status()["status"] == "failed"
    assert len(agent.received) < 200
    user.handler = lambda _: saying("", done=True)
    assert project.vigilo("run", "retry", "latest").code == 0


def test_a_limit_on_cost_names_a_simulated_user_without_pricing(project, serve):
    block = agent_block(serve(lambda _: calling("Done.")), serve(lambda _: saying("", done=True)))
    gate = {"rules": [{"id": "cheap", "max_cost": 1000}]}
    outcome = run_suite(project, [CASE], {"agent": block | {"pricing": PRICING}, "gate": gate})
    assert outcome.code == 1
    assert "Add `agent.simulated_user.pricing`" in " ".join(outcome.err.split())
    assert "a simulated user lacks" in " ".join(outcome.out.split())


def test_a_judge_is_shown_the_whole_conversation(project, serve):
    judge, user = serve(lambda _: says("pass")), serve(lambda _: saying("Blue.", done=True))
    profile = {"agent": agent_block(serve(lambda _: calling("Done.")), user), "judge": judge_block(judge.url)}
    assert run_suite(project, [CASE | {"checks": [{"judge": "It helps."}]}], profile).code == 0
    assert "Blue." in str(judge.received[0].body)


def test_the_user_is_part_of_the_case_and_is_redacted_with_it(project, serve):
    block = agent_block(serve(lambda _: calling("Done.")), serve(lambda _: saying("", done=True)))
    cases = [
        {key: value for key, value in CASE.items() if key != "id"} | {"user": user}
        for user in (USER, {"goal": "b"}, None)
    ]
    run_suite(project, cases, {"agent": block, "persistence": {"mode": "summary"}})
    executions = project.executions()
    assert (
        len({each["case_hash"] for each in executions})
        == len({each["case_digests"]["asked"] for each in executions})
        == 3
    )
    assert "hidden" not in json.dumps(executions)


def test_a_table_can_give_the_user(project, serve):
    user = serve(lambda _: saying("", done=True))
    write_suite(project, [], {"agent": agent_block(serve(lambda _: calling("Done.")), user)})
    project.save("cases.csv", "input,user.goal,user.persona,checks.contains\nHi,Get 12,,Done\nHi,,,Done\n")
    assert project.vigilo("run", "test", "--dataset-file", "cases.csv").code == 0
    assert [each["case_user"] for each in project.executions()] == [{"goal": "Get 12"}, None]


@pytest.mark.parametrize(
    ("in_agent", "in_case", "told"),
    [
        ({"simulated_user": None}, {}, "nothing plays one"),
        ({"config": OPENAI}, {}, "needs a conversation"),
        ({"simulated_user": {"recorded": True}}, {}, "cannot be `recorded`"),
        ({"simulated_user": {"python": "user.py:speak", "traces": {}}}, {}, "cannot have `traces`"),
        (
            {"config": TEMPLATE | {"body": "{{ input }}", "conversation": {"max_steps": 2}}},
            {},
            "no place for these turns",
        ),
        ({}, {"user": {"persona": "Kind"}}, "goal"),
        ({}, {"user": {"goal": " "}}, "the goal is empty"),
        ({}, {"user": "Get a refund"}, "user"),
    ],
)
def test_a_mistake_is_exit_2(project, serve, in_agent, in_case, told):
    server = serve(lambda _: "Done.")
    outcome = run_suite(project, [CASE | in_case], {"agent": agent_block(server, server) | in_agent})
    assert (outcome.code, server.received) == (2, [])
    assert told in " ".join(outcome.err.split())
