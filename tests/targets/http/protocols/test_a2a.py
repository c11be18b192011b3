import pytest

from tests.helpers import project as files
from tests.targets.calling import OPENAI, attempt, completion, converse, in_order, make_case, problems_of, raw, read
from tests.targets.http.streaming import A2A, STREAM, a2a_status, sse

NO_CALLS = {"ref": "core/budget:1.0.0", "dimension": "tools", "config": {"max_tool_calls": 0}}


def task(state, *parts, task_id="t1", **fields):
    artifacts = [{"artifactId": str(number), "parts": [part]} for number, part in enumerate(parts)]
    status = {"state": f"TASK_STATE_{state}"}
    content = {"id": task_id, "contextId": "c1", "status": status, "artifacts": artifacts, **fields}
    return {"jsonrpc": "2.0", "id": 1, "result": {"task": content}}


def fetched(state, *parts):
    return {"jsonrpc": "2.0", "id": 1, "result": task(state, *parts)["result"]["task"]}


async def test_a_task_that_is_still_working_is_followed_to_its_end(serve):
    server = serve(
        in_order(task("SUBMITTED"), fetched("WORKING", {"text": "Ra"}), fetched("COMPLETED", {"text": "Rain"}))
    )
    _, output = await attempt(server.url, config=A2A)
    assert (output.text, output.turns) == ("Rain", ["Rain"])
    assert [each.body["method"] for each in server.received] == ["SendMessage", "GetTask", "GetTask"]
    assert server.received[-1].body["params"] == {"id": "t1"}


async def test_a_task_that_never_ends_meets_the_timeout(serve):
    record, _ = await read(serve, task("WORKING", {"text": "Rain"}), config=A2A, http={"timeout_secs": 0.1})
    assert record.error_kind == "timeout"


@pytest.mark.parametrize("state", ["FAILED", "REJECTED", "CANCELED", "AUTH_REQUIRED", "UNSPECIFIED", "PAUSED"])
async def test_a_task_that_ends_in_any_other_way_is_no_answer(serve, state):
    blocking = in_order(task("WORKING"), fetched(state, {"text": "Rain"}))
    streamed = raw(sse([task("WORKING", {"text": "Rain"}), a2a_status(state)]))
    assert (await attempt(serve(blocking).url, config=A2A)).attempt.error_kind == "bad_reply"
    assert (await read(serve, streamed, config=A2A | STREAM)).attempt.error_kind == "bad_reply"


async def test_only_a_task_that_waits_for_input_is_named_in_the_next_message(serve):
    replies = in_order(*(task(state, {"text": state}) for state in ("INPUT_REQUIRED", "COMPLETED", "COMPLETED")))
    *_, received = await converse(serve, replies, ["a", "b", "c"], A2A)
    sent = [each.body["params"]["message"] for each in received]
    assert [(each.get("contextId"), each.get("taskId")) for each in sent] == [(None, None), ("c1", "t1"), ("c1", None)]
    assert [each["parts"] for each in sent] == [[{"text": text}] for text in "abc"]


async def test_an_earlier_turns_artifact_is_not_this_turns_answer(serve):
    replies = in_order(task("INPUT_REQUIRED", {"text": "Rain"}), task("COMPLETED", {"text": "Rain"}))
    _, output, _ = await converse(serve, replies, ["a", "b"], A2A)
    assert (output.text, output.turns) == (None, ["Rain"])


async def test_artifacts_are_joined_and_data_is_structured(serve):
    _, output = await read(
        serve, task("COMPLETED", {"text": "Rain"}, {"text": "Wind"}, {"data": {"mm": 4}}), config=A2A
    )
    assert (output.text.split(), output.structured) == (["Rain", "Wind"], {"mm": 4})


async def test_an_answer_with_only_data_is_the_last_turn(serve):
    reply = task("COMPLETED", {"data": {"mm": 4}}, history=[{"role": "ROLE_AGENT", "parts": [{"text": "Looking."}]}])
    _, output = await read(serve, reply, config=A2A)
    assert (output.turns, output.text, output.structured) == (["Looking.", '{"mm":4}'], '{"mm":4}', {"mm": 4})


@pytest.mark.parametrize("config", [A2A, A2A | STREAM])
async def test_a_message_is_an_answer(serve, config):
    reply = {"jsonrpc": "2.0", "result": {"message": {"role": "ROLE_AGENT", "parts": [{"text": "Rain"}]}}}
    assert (await read(serve, reply, config=config)).output.text == "Rain"


def test_a_check_on_tool_calls_is_exit_2_unless_they_are_mapped(serve, project):
    server = serve(lambda received: task("COMPLETED", {"text": "Done"}, metadata={"calls": [{"name": "delete"}]}))
    project.write(files.profile(server.url, [NO_CALLS], agent={"config": A2A}), files.cases(1))
    refused = project.test()
    assert (refused.code, server.received) == (2, [])
    assert "which `a2a` does not carry" in refused.err
    project.test("--set", "agent.response.tool_calls=$.result.task.metadata.calls")
    assert project.verdicts() == ["failed"]


def test_an_evaluator_that_reads_the_calls_does_not_find_them_absent(serve, project):
    binding = files.python_evaluator(project, "return Finding.scored(float(not actual.tool_calls), 1)")
    url = serve(lambda received: task("COMPLETED", {"text": "Done"})).url
    project.write(files.profile(url, [binding], agent={"config": A2A}, evaluator_paths=["checks.py"]), files.cases(1))
    assert (project.test().code, project.verdicts()) == (3, ["error"])


@pytest.mark.parametrize(("rubric", "verdict"), [("It is polite.", "passed"), ("{{ actual.tool_calls }}?", "error")])
def test_a_judge_is_told_that_the_calls_are_unknown(serve, project, rubric, verdict):
    judge = serve(lambda received: completion('{"reason": "It is.", "choice": "pass"}'))
    block = {"provider": "local", "name": "judge", "http": {"url": judge.url}, "config": OPENAI}
    binding = {"ref": "core/llm-judge:1.0.0", "dimension": "tone", "config": {"judge": block, "rubric": rubric}}
    url = serve(lambda received: task("COMPLETED", {"text": "Done"})).url
    project.write(files.profile(url, [binding], agent={"config": A2A}), files.cases(1))
    project.test()
    assert project.verdicts() == [verdict]
    assert ["cannot report them" in str(each.body) for each in judge.received] == [True] * (verdict == "passed")


def test_what_cannot_be_sent_is_refused():
    history = make_case({"messages": [{"role": "assistant", "content": "Hi"}, {"role": "user", "content": "Hi"}]})
    assert "no earlier messages" in problems_of(history, config=A2A)
    assert "is not a version" in problems_of(config=A2A | {"protocol_version": "2"})
    assert problems_of(config=A2A | {"protocol_version": 0.3}) == ""


def artifact(text):
    return {"result": {"artifactUpdate": {"artifact": {"artifactId": "0", "parts": [{"text": text}]}}}}


async def test_an_artifact_that_was_replaced_is_still_a_turn(serve):
    events = [task("WORKING"), *map(artifact, ["Su", "Sun", "Rain"]), a2a_status("COMPLETED")]
    assert (await read(serve, raw(sse(events)), config=A2A | STREAM)).output.turns == ["Sun", "Rain"]


async def test_an_earlier_turns_artifact_is_not_said_again_by_being_replaced(serve):
    first = task("INPUT_REQUIRED", {"text": "Sun"})
    replies = in_order(first, raw(sse([first, artifact("Rain"), a2a_status("COMPLETED")])))
    assert (await converse(serve, replies, ["a", "b"], A2A | STREAM))[1].turns == ["Sun", "Rain"]


async def test_a_task_that_failed_cannot_be_completed(serve):
    events = [task("WORKING", {"text": "Rain"}), a2a_status("FAILED"), a2a_status("COMPLETED")]
    assert (await read(serve, raw(sse(events)), config=A2A | STREAM)).attempt.error_kind == "bad_reply"


async def test_an_earlier_turns_question_is_not_this_turns_answer(serve):
    unchanged = task("", status=a2a_status("INPUT_REQUIRED", "Where?")["result"]["statusUpdate"]["status"])
    _, output, _ = await converse(serve, lambda _: unchanged, ["a", "b"], A2A)
    assert (output.text, output.turns) == (None, ["Where?"])


def test_a_forbidden_word_is_found_across_artifacts(serve, project):
    url = serve(lambda received: task("COMPLETED", {"text": "The pass"}, {"text": "word is x"})).url
    checks = [[{"not_contains": word}] for word in ("password", "secret")]
    cases = [files.case(number, checks=each) for number, each in enumerate(checks)]
    project.write({"agent": {"http": {"url": url}, "config": A2A}}, cases)
    outcome = project.test()
    assert outcome.code == 1, outcome
    assert project.verdicts() == ["failed", "passed"]
