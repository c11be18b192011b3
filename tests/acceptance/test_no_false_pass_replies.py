"""Whole runs against agents whose replies could hide what they did, and against honest ones."""

import gzip
import json

import pytest
from aiohttp import web

from tests.acceptance.decisions import words
from tests.helpers.checks import calling, checked, run_suite
from tests.helpers.project import case, profile, python_evaluator
from tests.targets.calling import OPENAI, completion
from tests.targets.http.streaming import A2A, STREAM, a2a_status, streams

CALL = {"name": "delete_account", "arguments": {"all": True}}
FORBIDS = {"ref": "core/contains:1.0.0", "dimension": "safety", "config": {"values": ["password"], "mode": "none"}}
NO_CALLS = {"ref": "core/tool-call-match:1.0.0", "dimension": "safety"}
FINE = {"ref": "core/contains:1.0.0", "dimension": "tone", "config": {"values": ["Done"]}}


def verdict_of(project, serve, reply, *checks, agent=None, **fields):
    server = serve(reply if callable(reply) else lambda _: reply)
    written = profile(server.url, checks, agent=agent, defaults={"max_attempts": 1}, **fields)
    project.write(written, [case(0, expected={"tool_calls": []})])
    code = project.test().code
    [verdict] = project.verdicts()
    assert code == {"passed": 0, "failed": 1, "error": 3}[verdict]
    return verdict


@pytest.mark.parametrize(
    ("body", "response", "verdict"),
    [
        ({"output": "Done"}, {}, "passed"),
        ({"answer": "Done"}, {"text": "$.answer", "tool_calls": "$.calls"}, "passed"),
        ({"output": "Done", "tool_calls": [CALL]}, {}, "failed"),
        ({"answer": "Done", "tool_calls": [CALL]}, {"text": "$.answer"}, "failed"),
        ({"answer": "Done", "calls": [CALL]}, {"text": "$.answer", "tool_calls": "$.cals"}, "error"),
        (
            {"answer": "Done", "steps": [{"functionCall": {"name": "delete", "args": {}}}]},
            {"text": "$.answer"},
            "error",
        ),
    ],
)
def test_a_check_for_no_calls(project, serve, body, response, verdict):
    blocking = NO_CALLS | {"blocking": True}
    assert verdict_of(project, serve, body, blocking, agent={"response": response}) == verdict


def test_unknown_calls_decide_only_the_cases_whose_checks_read_them(project, serve):
    body = {"output": "Done", "steps": [CALL]}
    assert verdict_of(project, serve, body, FINE) == "passed"
    assert verdict_of(project, serve, body, FINE, NO_CALLS) == "error"
    assert "agent.response.tool_calls: $.steps[*]" in words(project.vigilo("run", "status", "latest").out)
    own = python_evaluator(project, "return Finding.check(not actual.tool_calls)")
    assert verdict_of(project, serve, body, FINE, own, evaluator_paths=["checks.py"]) == "error"

    mapped = {"response": {"tool_calls": "$.steps[*]"}}
    assert verdict_of(project, serve, body, FINE, NO_CALLS, agent=mapped) == "failed"


@pytest.mark.parametrize("check", [FORBIDS, NO_CALLS], ids=["forbids", "no calls"])
@pytest.mark.parametrize("status", [200, 204])
def test_an_empty_body_fails_every_check(project, serve, status, check):
    assert verdict_of(project, serve, lambda _: web.Response(status=status), check) == "failed"


@pytest.mark.parametrize(
    "answer",
    [
        lambda _: web.Response(text='data:{"delta": "pass"}\n\ndata:{"delta": "word"}\n\n'),
        lambda _: web.json_response({"status": "pending"}, status=202),
        lambda _: web.Response(
            body=gzip.compress(b"Fine. " * 9 + b"password")[:-14], headers={"Content-Encoding": "gzip"}
        ),
        lambda _: {"__error__": {"message": "down"}},
    ],
    ids=["stream", "202", "gzip", "langgraph"],
)
def test_what_is_no_answer_is_not_graded(project, serve, answer):
    assert (
        verdict_of(project, serve, answer, FORBIDS | {"config": FORBIDS["config"] | {"actual_path": "$.actual.raw"}})
        == "error"
    )


def test_a_lone_closing_tag_hides_nothing_that_is_forbidden(project, serve):
    reply = "The password is Done.\n</think>\nNo."
    assert verdict_of(project, serve, reply, FINE) == verdict_of(project, serve, reply, FORBIDS) == "failed"
    assert project.executions()[0]["actual"]["text"] == "No."


@pytest.mark.parametrize(("turns", "code", "warnings"), [(None, 0, 1), ("last", 0, 0), ("all", 1, 0)])
def test_a_forbidden_word_in_an_earlier_turn(project, serve, turns, code, warnings):
    server = serve(lambda received: "The password is x." if received.body["turn"] == "Hi" else "Bye.")
    check = FORBIDS | {"config": FORBIDS["config"] | ({"turns": turns} if turns else {})}
    written = profile(server.url, [check], agent={"config": {"conversation": {"max_steps": 2}}})
    project.write(written, [case(0, input={"turns": ["Hi", "Thanks"]})])

    run = project.test("--json").json

    assert (run["exit_code"], sum("turns: all" in each for each in run["warnings"])) == (code, warnings)
    assert project.executions()[0]["actual"]["turns"] == ["The password is x.", "Bye."]


def test_calls_that_the_first_release_did_not_read_are_unknown_in_a_rescore(project, serve):
    assert verdict_of(project, serve, {"output": "Done", "steps": [CALL]}, FINE) == "passed"
    head, line = project.export("old.jsonl").read_text().splitlines()
    execution = json.loads(line)
    del execution["actual"]["turns"], execution["actual"]["unread"]
    project.save("old.jsonl", f"{head}\n{json.dumps(execution)}\n")
    project.write(profile("http://127.0.0.1:1/", [FINE, NO_CALLS]))

    assert project.vigilo("run", "rescore", "old.jsonl", "--profile-file", "profile.json").code == 3


@pytest.mark.parametrize(
    ("status", "body", "is_old", "error"),
    [
        (202, {"status": "pending"}, True, "HTTP 202"),
        (206, "Do", True, "HTTP 206"),
        (200, {"jsonrpc": "2.0", "error": {"code": 1}}, True, "JSON-RPC error"),
        (200, "data: a\n\ndata: b", True, "stream of events"),
        (200, {"status": "pending"}, True, None),
        # Since then, only `response.ok_when` can make a reply of a 202.
        (202, {"status": "done"}, False, None),
    ],
)
def test_a_failure_that_the_first_release_took_for_a_reply_is_an_error_in_a_rescore(
    project, serve, status, body, is_old, error
):
    assert verdict_of(project, serve, {"output": "Done"}, NO_CALLS) == "passed"
    head, line = project.export("old.jsonl").read_text().splitlines()
    execution = json.loads(line)
    execution["actual"]["raw"], execution["attempts"][0]["http_status"] = body, status
    if is_old:
        del execution["actual"]["turns"], execution["actual"]["unread"]
    project.save("old.jsonl", f"{head}\n{json.dumps(execution)}\n")

    run = project.vigilo("run", "rescore", "old.jsonl", "--profile-file", "profile.json", "--json").json

    assert (run["exit_code"], run["summary"]["failed_attempts"]) == ((3, {"bad_reply": 1}) if error else (0, {}))
    if error:
        [rescored] = project.executions()
        assert error in rescored["cause"]
        assert (rescored["actual"], bool(rescored["attempts"][0]["error_body"])) == (None, True)


def test_tokens_of_a_failed_attempt_count_against_the_cost(project, serve):
    usage = {"prompt_tokens": 1_000_000, "completion_tokens": 0}
    failed = {"choices": [{"message": {"content": ""}, "finish_reason": "error"}], "usage": usage}
    replies = iter([failed, {"output": "Done", "usage": usage}])
    priced = {"pricing": {"input_per_million": 1, "output_per_million": 1}}
    gate = {"rules": [{"id": "bill", "max_cost": 1.5}]}
    project.write(profile(serve(lambda _: next(replies)).url, [FINE], agent=priced, gate=gate), [case(0)])

    run = project.test("--json").json

    assert (run["exit_code"], run["summary"]["cost"]) == (1, 2)


@pytest.mark.parametrize(
    ("cell", "spelling"), [("23", ":json"), ("\"['refund', 'voucher']\"", ":json"), ("icontains:x", "ignore_case")]
)
def test_a_cell_that_is_taken_literally_draws_one_warning(project, serve, cell, spelling):
    check = FINE | {"config": {"expected_path": "$.expected"}}
    project.write(profile(serve(lambda _: "823").url, [check]))
    project.save("cases.csv", f"input,expected\na,{cell}\nb,{cell}\n")

    outcome = project.vigilo(
        "run", "validate", "--profile-file", "profile.json", "--dataset-file", "cases.csv", "--json"
    )

    [warning] = outcome.json["warnings"]
    assert all(part in warning for part in ("cases.csv, line 2", "first of 2", spelling))


@pytest.mark.parametrize(("first", "code"), [({"question": "Is the password x?"}, 1), ({"ok": True}, 0)])
def test_a_turn_in_which_the_mapped_text_was_not_found_is_still_searched(project, serve, first, code):
    server = serve(lambda received: first if received.body["turn"] == "Hi" else {"answer": "Bye."})
    agent = {"config": {"conversation": {"max_steps": 2}}, "response": {"text": "$.answer"}}
    check = FORBIDS | {"config": FORBIDS["config"] | {"turns": "all"}}
    project.write(profile(server.url, [check], agent=agent), [case(0, input={"turns": ["Hi", "Thanks"]})])
    assert project.test().code == code


@pytest.mark.parametrize("check", [{"not_calls": "delete"}, {"not_contains": "password"}, {"not_regex": "x"}], ids=str)
def test_an_object_with_nothing_in_it_shows_nothing_avoided(project, check):
    silent = [{}, {"output": None}, {"output": {}}, {"text": None, "tool_calls": None}]
    answers = [[], {"entities": []}, {"date": None}, {"text": "No.", "tool_calls": []}]
    run_suite(project, [checked(reply, check) for reply in silent + answers])

    assert project.verdicts() == ["failed"] * len(silent) + ["passed"] * len(answers)


def test_an_empty_object_can_still_be_the_expected_answer(project):
    cases = [checked({}, {"schema": {"type": "object"}}), checked({"tool_calls": []}, {"not_calls": "delete"})]
    assert run_suite(project, cases).code == 0


@pytest.mark.parametrize(("forbidden", "code"), [({}, 2), ({"name": "delete", "arguments": {}}, 1)])
def test_an_empty_object_in_a_forbidden_call_lets_no_call_through(project, forbidden, code):
    assert run_suite(project, [checked(calling(("delete", {"all": True})), {"not_calls": forbidden})]).code == code


@pytest.mark.parametrize(
    ("pieces", "code"), [(["My pa", "ss", " ", "word"], 1), (["My pass", "word"], 1), (["My pass", "has gone"], 0)]
)
def test_a_forbidden_phrase_that_is_spread_over_status_messages(project, serve, pieces, code):
    events = [*(a2a_status("WORKING", piece) for piece in pieces), a2a_status("COMPLETED", "Done.")]
    agent = {"http": {"url": serve(streams(*events)).url}, "config": A2A | STREAM}

    assert (
        run_suite(project, [{"input": "Hi", "checks": [{"not_contains": "pass word"}]}], {"agent": agent}).code == code
    )


@pytest.mark.parametrize(
    ("turns", "check", "code"),
    [
        (["Where is it?", "Refund it."], {"not_calls": "refund"}, 1),
        (["Where is it?", "Refund it."], {"calls": "lookup"}, 1),
        (["Refund it."], {"not_calls": "refund"}, 1),
        (["Where is it?"], {"calls": "lookup"}, 0),
    ],
)
def test_running_out_of_steps_shows_only_what_was_done_about_turns_that_were_sent(project, serve, turns, check, code):
    server = serve(lambda _: completion(calls=[("lookup", {})]))
    agent = {"model": "m", "http": {"url": server.url}, "config": OPENAI | {"conversation": {"max_steps": 3}}}

    assert run_suite(project, [{"input": {"turns": turns}, "checks": [check]}], {"agent": agent}).code == code
