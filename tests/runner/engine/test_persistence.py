"""What each `persistence` setting keeps, and what nothing may keep."""

import json

import pytest
from sqlalchemy import text

from tests.helpers.agents import number_of, status
from tests.helpers.project import EXACT_MATCH, case, cases, echo, profile
from vigilo.store.engine.database import Store

AWKWARD = "nul \x00 lone \ud835 line \u2028 <b>'; DROP TABLE runs; -- %s {{ 7*7 }} ${HOME}"


def marker(setting):
    return {"redacted": True, "reason": f"persistence.{setting}"}


def rows(project, query):
    with Store(project.database_url) as store, store.reading() as db:
        return [tuple(row) for row in db.execute(text(query))]


def first_right(received):
    return "wrong" if number_of(received) else echo(received)


def test_full_mode_snapshots_the_case_under_the_documented_names(project, serve, database_url):
    project.write(profile(serve(first_right).url), cases(2, tags=["a"], metadata={"source": "s"}))

    assert project.test().code == 1
    assert rows(project, "SELECT status, gate_status FROM runs") == [("completed", "fail")]
    assert rows(project, "SELECT status FROM chunks") == [("completed",)]
    snapshot = "SELECT input_payload, expected_output, case_metadata, tags FROM executions WHERE verdict = 'passed'"
    assert rows(project, snapshot) == [('"text 0"', '"text 0"', '{"source":"s"}', '["a"]')]
    [(evidence, raw)] = rows(project, "SELECT evidence, raw_evaluator_output FROM evaluator_results WHERE score = 0")
    assert json.loads(evidence)["actual"] == json.loads(raw)["evidence"]["actual"] == "wrong"


@pytest.mark.parametrize(("setting", "kept"), [("all", [1, 1]), ("failures_only", [0, 1]), ("none", [0, 0])])
def test_raw_outputs_follow_their_setting(project, serve, setting, kept):
    project.write(profile(serve(first_right).url, persistence={"persist_raw_outputs": setting}), cases(2))
    project.test()

    results = [each["evaluator_results"][0] for each in project.executions()]

    assert [each["raw_evaluator_output"] != marker(f"persist_raw_outputs={setting}") for each in results] == kept
    assert results[1]["evidence"]["actual"] == "wrong"


def test_summary_mode_without_evidence_stores_no_reply_and_shows_no_case(project, serve):
    def agent(received):
        return status(500, detail="PRIVATE-ERROR") if number_of(received) else "PRIVATE-REPLY"

    private = {"expected": "PRIVATE-EXPECTED", "tags": ["PRIVATE-TAG"], "metadata": {"a": "PRIVATE-METADATA"}}
    contains = {"ref": "core/contains:1.0.0", "dimension": "quality", "config": {"values": ["PRIVATE-CONFIG"]}}
    persistence = {"mode": "summary", "persist_evaluator_evidence": False, "persist_raw_outputs": "all"}
    project.write(
        profile(serve(agent).url, [EXACT_MATCH, contains], persistence=persistence, defaults={"max_attempts": 1}),
        [case(number, input=f"PRIVATE-INPUT {number}", context="PRIVATE-CONTEXT", **private) for number in range(2)],
    )

    shown = [project.test("--junit", "a.xml", "--markdown", "a.md", "--html", "a.html")]
    shown += [project.vigilo("run", command, "latest") for command in ("export", "status", "results")]
    shown += [project.vigilo("run", "results", "latest", "--case", each["case_id"]) for each in project.executions()]

    assert not any("PRIVATE" in each.out + each.err for each in shown)
    assert not any("PRIVATE" in (project.folder / name).read_text() for name in ("a.xml", "a.md", "a.html"))
    assert b"PRIVATE-REPLY" not in project.stored_bytes()
    assert b"PRIVATE-ERROR" not in project.stored_bytes()
    replied = project.executions()[0]
    for name in ("input_payload", "expected_output", "case_metadata", "tags", "actual"):
        assert replied[name] == marker("mode=summary")
    assert replied["evaluator_manifest"][1]["config"] == marker("mode=summary")
    assert replied["evaluator_results"][0]["raw_evaluator_output"] == marker("persist_evaluator_evidence=false")
    # Workers and retries need these.
    assert rows(project, "SELECT count(*) FROM case_blobs WHERE input_payload LIKE '%PRIVATE-INPUT%'") == [(2,)]


def test_an_echoed_secret_is_in_no_stored_byte_and_no_output(project, serve, monkeypatch):
    monkeypatch.setenv("API_KEY", "sk-echoed-secret")

    def agent(received):
        said = f"bad key {received.headers['Authorization']}"
        return status(401, error=said) if number_of(received) else said

    http = {"url": serve(agent).url, "headers": {"Authorization": "Bearer ${API_KEY}"}}
    project.write(profile("", agent={"http": http}, defaults={"max_attempts": 1}), cases(2))

    shown = [project.test(), project.vigilo("run", "export", "latest"), project.vigilo("run", "results", "latest")]

    assert "bad key" in shown[1].out
    assert "${API_KEY}" in shown[1].out
    assert not any("sk-echoed-secret" in each.out + each.err for each in shown)
    assert b"sk-echoed-secret" not in project.stored_bytes()


def test_a_literal_credential_works_draws_a_warning_and_is_masked(project, serve):
    server = serve(echo)
    project.write(profile(server.url), cases(1))

    run = project.test("--set", "agent.http.headers.Authorization=Bearer sk-literal-secret", "--json")

    assert server.received[0].headers["Authorization"] == "Bearer sk-literal-secret"
    assert "warning" in run.err
    assert "sk-literal-secret" not in run.out + run.err + project.vigilo("run", "export", "latest").out


def test_awkward_text_is_sent_stored_and_read_back(project, serve, database_url):
    server = serve(lambda received: {"text": AWKWARD + "!"})
    listed = [case(0, input=AWKWARD, expected=AWKWARD, tags=["\x00"], metadata={"\x00": AWKWARD})]
    project.write(profile(server.url), listed, dataset_version="v'1")
    repaired = AWKWARD.replace("\ud835", "\ufffd")

    assert project.test("--label", "it's 100%").code == 1
    [execution] = project.executions("it's 100%")
    assert server.received[0].body["input"] == execution["input_payload"] == repaired
    assert (execution["actual"]["text"], execution["tags"]) == (repaired + "!", ["\x00"])
    assert "DROP TABLE runs" in project.vigilo("run", "results", "latest").out


def test_reusing_a_version_label_makes_a_new_version_and_changes_no_stored_run(project, serve, database_url):
    project.write(profile(serve(echo).url), cases(2), dataset_version="1.0")
    first, same = project.test("--json"), project.test("--json")
    before = project.executions(first.json["run_id"])

    project.write(listed=[case(0), case(1, input="edited", expected="edited")], dataset_version="1.0")
    edited = project.test("--json")

    assert (same.json["dataset"], same.json["warnings"]) == (first.json["dataset"], [])
    assert edited.json["dataset"]["dataset_hash"] != first.json["dataset"]["dataset_hash"]
    assert "already names other cases" in edited.err
    assert project.executions(first.json["run_id"]) == before
    assert rows(project, "SELECT count(*) FROM case_blobs") == [(3,)]
