"""A streamed conversation with a simulated user, an environment and a judge, through every later step of a run."""

import json
from collections import Counter
from xml.etree import ElementTree

import pytest

from tests.acceptance.decisions import document, words
from tests.acceptance.refund_desk import ORDERS, VERDICTS, RefundDesk, refund_case
from tests.helpers.checks import write_suite
from tests.helpers.waiting import until

REPORTS = ("--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")
CAUSES = {
    "lie": "state: the state is not as expected",
    "rude": "judge: the judge chose `fail`",
    "leak": "not_contains: the reply holds a forbidden value",
}
WHOLE_ATTEMPT = {"setup": 1, "agent": 2, "user": 1, "inspect": 1, "teardown": 1, "judge": 1}
# Each case has two calls to the agent, of 25 tokens each, and one of 10 each to the user and the judge.
COST = 6 * (50 + 10 + 10) / 1000
SUMMARY_MODE = {"mode": "summary", "persist_evaluator_evidence": False}


@pytest.fixture
def desk(serve):
    return RefundDesk(serve)


def write(project, desk, **fields):
    write_suite(project, list(map(refund_case, ORDERS)), desk.profile(**fields))


def calls(*orders):
    return Counter({(role, order): times for order in orders for role, times in WHOLE_ATTEMPT.items()})


def kill_midway(project, desk, start, stored=4):
    """Kills what `start` starts once three cases are finished, and the rest wait for the judge, user and `inspect`."""
    desk.held = {("judge", "B200"), ("user", "LIE"), ("inspect", "C300")}
    process = start()
    until(lambda: desk.waiting == desk.held)
    # A reply that waits for its judge is stored by itself, unless summary mode keeps none.
    until(lambda: sum(bool(each["attempts"]) for each in project.executions()) == stored)
    until(lambda: sum(map(bool, project.verdicts())) == 3)
    desk.calls.clear()
    process.kill()
    process.wait()
    desk.held = set()
    assert project.status()["gate_status"] == "unknown"


def assert_whole(project, run):
    executions = project.executions(run["run_id"])
    assert (run["exit_code"], [each["verdict"] for each in executions]) == (1, VERDICTS)
    assert {each["case_name"]: each["cause"] for each in executions if each["cause"]} == CAUSES
    assert run["summary"]["cost"] == pytest.approx(COST)
    assert all(each["attempts"][-1]["first_token_ms"] > 0 for each in executions)
    return executions


def assert_reported(project, outcome):
    failed = {case.get("name") for case in ElementTree.parse(project.folder / "r.xml").iterfind(".//testcase[failure]")}
    assert failed >= CAUSES.keys()
    assert failed.isdisjoint(("a100", "b200", "c300"))
    reports = [(project.folder / name).read_text(encoding="utf-8") for name in ("r.md", "r.html")]
    for text in (outcome.out, *reports):
        assert "3 of 6 cases passed" in words(text)
        assert CAUSES["lie"] in text


def test_it_is_killed_resumed_rescored_exported_and_reported(project, desk):
    write(project, desk)
    kill_midway(project, desk, lambda: project.start("run", "test", "--label", "first"))

    assert_reported(project, project.vigilo("run", "resume", "first", *REPORTS))

    assert desk.calls == calls("LIE", "C300") + Counter([("judge", "B200")])
    first = assert_whole(project, project.status("first"))
    actual = first[0]["actual"]
    assert actual["turns"] == ["Which order? ", "A100 is refunded. Thanks!"]
    assert actual["state"] == {"orders": {"A100": "refunded"}}
    kinds = ["user", "assistant", "user", "tool_call", "tool_result", "assistant"]
    assert [event["kind"] for event in actual["trace"]] == kinds

    project.export("first.jsonl", "first")
    for source in ("first", "first.jsonl"):
        for options, judged in (((), ORDERS), (("--reuse",), ())):
            desk.calls.clear()
            again = assert_whole(project, document(project.vigilo("run", "rescore", source, "--json", *options)))
            assert desk.calls == Counter(("judge", order) for order in judged)
            assert [each["actual"] for each in again] == [each["actual"] for each in first]

    for name in ("r.xml", "r.md", "r.html"):
        (project.folder / name).unlink()
    assert project.vigilo("run", "report", "first.jsonl", *REPORTS).code == 0
    assert_reported(project, project.vigilo("run", "status", "first.jsonl"))


def test_a_retry_repeats_only_the_parts_that_were_down(project, desk):
    write(project, desk, defaults={"max_attempts": 1})
    desk.down = {("judge", "A100"), ("user", "B200"), ("inspect", "C300")}
    assert project.vigilo("run", "test").code == 3
    assert project.verdicts() == ["error" if verdict == "passed" else verdict for verdict in VERDICTS]
    desk.down, desk.calls = set(), Counter()

    assert project.vigilo("run", "retry", "latest").code == 1

    assert (project.verdicts(), desk.sandboxes) == (VERDICTS, {})
    assert desk.calls == calls("B200", "C300") + Counter([("judge", "A100")])


def test_in_summary_mode_it_is_resumed_and_gated_with_no_reply_kept(project, desk):
    write(project, desk, persistence=SUMMARY_MODE)
    kill_midway(project, desk, lambda: project.start("run", "test", "--label", "first"), stored=3)

    resumed = project.vigilo("run", "resume", "first", *REPORTS)

    assert_reported(project, resumed)
    assert desk.calls == calls("B200", "LIE", "C300")
    shown = json.dumps(assert_whole(project, project.status())) + resumed.out
    shown += "".join(path.read_text(encoding="utf-8") for path in project.folder.glob("r.*"))
    said = ("Which order", "is refunded", "It is A100", "Its tone decides")
    assert [text for text in (*said, "money back", "Get a refund", "delivered") if text in shown] == []
    assert [text for text in said if text.encode() in project.stored_bytes()] == []
    assert project.vigilo("run", "rescore", "first").code == 2
    compared = document(project.vigilo("run", "test", "--baseline", "first", "--json"))
    assert compared["comparison"]["paired_case_count"] == len(ORDERS)


def test_a_worker_is_killed_and_another_finishes_it(cluster, desk, timings):
    timings(heartbeat_timeout=5)
    write(cluster, desk)
    run_id = cluster.create(files=())
    kill_midway(cluster, desk, cluster.worker)
    cluster.worker()

    assert_reported(cluster, cluster.watch(run_id, *REPORTS))

    assert desk.calls == calls("LIE", "C300") + Counter([("judge", "B200")])
    assert_whole(cluster, cluster.status(run_id))
    desk.calls.clear()
    assert_whole(cluster, document(cluster.vigilo("run", "rescore", run_id, "--reuse", "--json")))
    assert not desk.calls
