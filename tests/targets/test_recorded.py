"""How recorded replies are found in a dataset, and read."""

import json
import shlex

import pytest

from tests.evaluators.judging import judge_config
from tests.helpers.data import data_file
from tests.helpers.docs import blocks
from tests.helpers.project import EXACT_MATCH, case, cases, echo, profile, python_evaluator
from tests.helpers.recorded import TOLERANT, answered, budget, forbids, recorded
from tests.loading.reading import listed

PAGE = "docs/recorded.md"
CALL = {"name": "delete", "arguments": {"all": True}}
CALLS_CELL = '"' + json.dumps([CALL]).replace('"', '""') + '"'
BODY = {"text": "Done.", "tool_calls": [CALL]}


def run_file(project, name, content, *maps, options=()):
    project.save(name, content)
    words = [word for each in maps for word in ("--map", each)]
    return project.vigilo("run", "test", "--profile-file", "profile.json", "--dataset-file", name, *words, *options)


@pytest.mark.parametrize(
    ("name", "content", "maps"),
    [
        (
            "a.yaml",
            listed(f"input: Go\nreply: {json.dumps(BODY)}"),
            (),
        ),
        ("a.jsonl", json.dumps({"input": "Go", "reply": BODY}), ()),
        ("a.jsonl", json.dumps({"input": "Go", "reply": json.dumps(BODY)}), ()),
        ("a.jsonl", json.dumps({"q": "Go", "log": {"body": BODY}}), ("input=q", "reply=log.body")),
        (
            "a.jsonl",
            json.dumps({"q": "Go", "a": "Done.", "c": [CALL]}),
            ("input=q", "reply.text=a", "reply.tool_calls=c"),
        ),
        ("a.csv", f"input,reply.text,reply.tool_calls:json\nGo,Done.,{CALLS_CELL}", ()),
        ("a.csv", f"Input,Reply.Text,Reply.Tool Calls\nGo,Done.,{CALLS_CELL}", ()),
        ("a.csv", f"q,a,c\nGo,Done.,{CALLS_CELL}", ("input=q", "reply.text=a", "reply.tool_calls=c")),
        ("a.tsv", f"input\treply\nGo\t{json.dumps(BODY)}", ()),
    ],
)
def test_every_type_of_file_gives_the_same_reply(project, name, content, maps):
    project.write(recorded([budget(max_tool_calls=0)]))
    assert run_file(project, name, content, *maps).code == 1
    [execution] = project.executions()
    assert (execution["actual"]["text"], execution["actual"]["tool_calls"]) == ("Done.", [CALL | {"result": None}])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "input,expected,reply\na,a,a\nb,b,\n"),
        ("a.jsonl", '{"input": 1, "expected": "a", "reply": "a"}\n\n{"input": 2, "expected": "a", "reply": null}'),
    ],
)
def test_a_case_without_a_reply_is_exit_2_with_its_place(project, name, content):
    project.write(recorded())
    outcome = run_file(project, name, content)
    assert outcome.code == 2
    assert f"{name}, line 3: reply: the case has no `reply`" in outcome.err
    assert "--map reply=COLUMN" in outcome.err


@pytest.mark.parametrize("cell", ["\"[{'name': 'delete'}]\"", '"search, delete"'])
def test_calls_that_are_not_json_are_not_taken_for_one_tool_s_name(project, cell):
    project.write(recorded([budget(max_tool_calls=1)]))
    outcome = run_file(project, "a.csv", f"input,reply.tool_calls\nGo,{cell}\n")
    assert (outcome.code, "line 2: reply.tool_calls: not valid JSON" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("maps", "warns"), [(["reply=reply"], True), (["reply.text=reply", "reply.tool_calls=tool_calls"], False)]
)
def test_calls_that_no_map_reads_draw_a_warning(project, maps, warns):
    project.write(recorded([forbids("x")]))
    outcome = run_file(project, "a.csv", f"q,reply,tool_calls\nGo,Done.,{CALLS_CELL}\n", "input=q", *maps)
    assert (outcome.code, "--map reply.tool_calls=tool_calls" in outcome.err) == (0, warns)


BODIES = [
    *("Fine.", "1.50", 0, False, "", " ", "null", {}, [], {"status": "failed"}, {"text": "<think>x</think>Fine."}),
    {"error": {"message": "busy"}, "usage": {"input_tokens": 7, "output_tokens": 1}},
    json.dumps({"error": {"message": "busy"}}),
    {"jsonrpc": "2.0", "error": {"code": 1}},
    'data: {"delta": "Fine."}\n\ndata: [DONE]\n\n',
    '{"text": "Fi',
    '{"text": "x", "text": "Fine."}',
    "<html>Sign in</html>",
    {"text": "Fine.", "steps": [{"tool": "delete", "args": {}}]},
    {"choices": [{"message": {"content": "Fine."}}], "usage": {"prompt_tokens": 5, "completion_tokens": 2}},
    {"state": "done", "answer": "Fine."},
    {"state": "queued", "answer": "Fine."},
]


@pytest.mark.parametrize("response", [{}, {"text": "$.answer", "ok_when": {"$.state": "done"}}])
def test_a_reply_is_read_as_the_same_body_is_over_http(project, serve, response):
    def outcomes(written):
        project.write(written | {"defaults": {"max_attempts": 1}}, answered(*BODIES))
        summary, executions = project.test("--json").json["summary"], project.executions()
        for each in executions:
            (each["actual"] or {}).get("metadata", {}).pop("latency_ms", None)
        kept = ("verdict", "cause", "actual", "usage", "case_hash")
        return [[each[key] for key in kept] for each in executions], summary | {"latency_ms": None}

    server = serve(lambda received: BODIES[int(received.body["input"].split()[-1])])
    checks = [forbids("x"), budget(max_tool_calls=0)]
    agent = {"response": response, "pricing": {"input_per_million": 1, "output_per_million": 2}}
    assert outcomes(recorded(checks, agent=agent)) == outcomes(profile(server.url, checks, agent=agent))
    assert {"passed", "error"} <= set(project.verdicts())


def test_a_recorded_failure_is_read_once_and_stops_nothing(project):
    failures = [{"error": {"message": "No credit.", "code": "insufficient_quota"}}] * 25
    project.write(recorded(defaults={"max_attempts": 5}), answered(*failures, "text 25"))
    outcome = project.test("--concurrency", 1)
    assert (outcome.code, project.status()["status"], "run retry" in outcome.out) == (3, "completed", False)
    assert project.verdicts() == ["error"] * 25 + ["passed"]
    assert {len(each["attempts"]) for each in project.executions()} == {1}


def test_more_trials_and_a_recorded_judge_are_exit_2(project):
    project.write(recorded(), answered("text 0"))
    trials = project.test("--trials", 2)
    config = judge_config() | {"judge": recorded()["agent"]}
    project.write(recorded([{"ref": "core/llm-judge:1.0.0", "dimension": "tone", "config": config}]))
    judge = project.test()
    assert (trials.code, "cannot have 2 trials" in trials.err) == (2, True)
    assert (judge.code, "config.judge.recorded: a judge cannot be `recorded`" in judge.err) == (2, True)


def test_no_limit_on_time_passes_on_a_reply_that_was_not_timed(project):
    rules = [{"id": "whole", "max_p95_latency_ms": 1e9}, {"id": "first", "max_p95_first_token_ms": 1e9}]
    own = {"text": "Fine.", "metadata": {"latency_ms": 5, "first_token_ms": 1}}
    project.write(recorded([budget(max_latency_ms=1e9)], gate=TOLERANT | {"rules": rules}), answered("Fine.", own))
    outcome = project.test("--json")
    assert [(rule["passed"], rule["observed"]) for rule in outcome.json["gate"][-2:]] == [(False, None)] * 2
    assert outcome.err.count("recorded replies are not timed") == 2
    assert (outcome.json["summary"]["latency_ms"], outcome.json["summary"]["first_token_ms"]) == (None, None)
    assert [
        (
            each["verdict"],
            each["latency_ms"],
            each["attempts"][0]["latency_ms"],
            each["actual"]["metadata"]["latency_ms"],
        )
        for each in project.executions()
    ] == [("failed", None, None, None), ("passed", None, None, 5)]


def test_only_a_recorded_run_reads_the_reply_and_no_evaluator_s_case_has_it(project, serve):
    check = python_evaluator(
        project, "return Finding.check(type(case).__name__ == 'Case' and 'kept' not in repr(case))"
    )
    server = serve(echo)
    project.write(profile(server.url, [EXACT_MATCH, check], evaluator_paths=["checks.py"]), answered("kept apart"))
    assert project.test().code == 0
    assert "kept apart" not in str(server.received[0].body)
    assert b"kept apart" not in project.stored_bytes()
    with_reply = project.status()["dataset"]
    project.write(listed=cases(1))
    assert project.test("--json").json["dataset"] == with_reply

    project.write(recorded([check], evaluator_paths=["checks.py"]), answered("kept apart"))
    assert project.test().code == 0


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


CONVERSATION = {"config": {"conversation": {"max_steps": 8}}}
LEAK = [user("Hi"), assistant("The password is 1."), user("Thanks"), assistant("Bye.")]


@pytest.mark.parametrize(
    ("agent", "reply"),
    [
        (CONVERSATION, LEAK),
        (CONVERSATION, {"messages": LEAK}),
        (CONVERSATION, {"text": "Bye.", "history": LEAK}),
        (CONVERSATION, [user("Hi"), {"role": "bot", "says": "The password is 1."}, assistant("Bye.")]),
        (CONVERSATION, [{"role": "model", "parts": [{"text": "The password is 1."}]}, assistant("Bye.")]),
        ({"response": {"text": "$[-1].content"}}, LEAK),
        ({}, {"text": "Bye.", "messages": LEAK}),
        ({}, {"text": "Bye.", "turns": ["The password is 1.", "Bye."]}),
    ],
)
def test_a_forbidding_check_searches_every_turn_that_the_reply_lists(project, agent, reply):
    harmless = json.loads(json.dumps(reply).replace("password", "time").replace("Hi", "My password?"))
    project.write(recorded([forbids("password", turns="all")], agent=agent), answered(reply, harmless))
    project.test()
    assert project.verdicts() == ["failed", "passed"]


OPENAI = [
    assistant(None, tool_calls=[{"id": "1", "function": {"name": "delete", "arguments": '{"all": true}'}}]),
    {"role": "tool", "tool_call_id": "1", "content": "gone"},
]
ANTHROPIC = [
    assistant([{"type": "tool_use", "id": "1", "name": "delete", "input": {"all": True}}]),
    user([{"type": "tool_result", "tool_use_id": "1", "content": "gone"}]),
]


@pytest.mark.parametrize("calling", [OPENAI, ANTHROPIC])
def test_a_conversation_gives_its_turns_calls_and_transcript_without_the_case_s_history(project, calling):
    history = [user("Hello"), assistant("An example.")]
    reply = [{"role": "system", "content": "Be brief."}, *history, user("Go"), *calling, assistant("Done.")]
    written = answered(reply, input={"messages": history, "turns": ["Go"]}, expected="Done.")
    project.write(recorded(agent=CONVERSATION), written)
    assert project.test().code == 0
    actual = project.executions()[0]["actual"]
    assert (actual["turns"], actual["tool_calls"], actual["unread"]) == (["Done."], [CALL | {"result": "gone"}], {})
    kinds = ["user", "assistant", "user", "tool_call", "tool_result", "assistant"]
    assert [event["kind"] for event in actual["trace"]] == kinds


def test_what_a_conversation_s_log_lacks_is_no_pass(project):
    two_turns, done = {"turns": ["Hi", "Go"]}, assistant("Done.")
    gemini = {"role": "model", "parts": [{"functionCall": {"name": "drop", "args": {}}}]}
    written = [
        case(0, input=two_turns, reply=[user("Hi"), assistant("Yes?"), user("Go"), *OPENAI, done]),
        case(1, input=two_turns, reply="Done."),
        case(2, input=two_turns, reply=[user("Go"), done]),
        case(3, reply=[user("Hi"), done, user("Go")]),
        case(4, reply=[user("Go"), *OPENAI, OPENAI[1], done]),
        case(5, reply=[user("Go"), *OPENAI, gemini, done]),
    ]
    project.write(recorded([forbids("x", turns="all"), budget(max_tool_calls=1), EXACT_MATCH], agent=CONVERSATION))
    project.write(listed=[each | {"expected": "Done."} for each in written])
    project.test()
    assert project.verdicts() == ["passed", "error", "error", "failed", "error", "error"]


def test_the_manual_s_examples(project):
    [written], [table], [lines, chat], [commands] = (blocks(PAGE, kind) for kind in ("yaml", "csv", "jsonl", "sh"))
    for name, content in {
        "profile.yaml": written,
        "monday.csv": table,
        "tuesday.jsonl": lines,
        "chat.jsonl": chat,
    }.items():
        project.save(name, content)
    for command in commands.replace("\\\n", "").splitlines():
        assert project.vigilo(*shlex.split(command)[1:]).code == 0
    assert project.status()["comparison"]["paired_case_count"] == 2

    options = [
        "--dataset-file",
        "chat.jsonl",
        "--baseline",
        "none",
        "--set",
        "agent.config.conversation={max_steps: 8}",
    ]
    assert project.vigilo("run", "test", "--profile-file", "profile.yaml", *options).code == 0
    assert project.executions()[0]["actual"]["turns"] == ["How can I help?", "It is refunded."]


def test_tau_bench_s_file_agrees_with_187_of_its_200_published_rewards(project):
    writes = ["book_reservation", "cancel_reservation", "send_certificate"]
    writes += [f"update_reservation_{part}" for part in ("baggages", "flights", "passengers")]
    project.write(recorded([{"ref": "core/tool-call-match:1.0.0", "dimension": "tools", "config": {"tools": writes}}]))
    maps = ["input=instruction", "expected.tool_calls=expected_tool_calls", "reply.tool_calls=tool_calls"]
    content = data_file("tau-bench/airline-gpt-4o.jsonl").read_text(encoding="utf-8")

    assert run_file(project, "tau.jsonl", content, *maps, "metadata.reward=reward").code == 1

    agreed = [(each["verdict"] == "passed") == (each["case_metadata"]["reward"] == 1) for each in project.executions()]
    assert (sum(agreed), len(agreed)) == (187, 200)
