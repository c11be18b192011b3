"""Published components in whole runs."""

import pytest
from ruamel.yaml import YAML

from tests.evaluators.wasm.guests import guest
from tests.helpers.docs import blocks
from tests.helpers.project import FILES, case, cases, echo, profile
from vigilo.policy.identity import digest
from vigilo.store.registry import Registry

REF = "acme/word-budget:1.0.0"
BINDING = {"ref": REF, "dimension": "mine"}


def publish(project, file):
    outcome = project.vigilo("evaluators", "publish", file, "--ref", REF)
    assert outcome.code == 0, outcome.err


def replying(*texts):
    return [case(number, input=text) for number, text in enumerate(texts)]


def test_the_manuals_binding_gates_a_run(project, database_url, serve, real_guest):
    publish(project, real_guest)
    bindings = YAML(typ="safe").load(blocks("docs/wasm.md", "yaml")[0])["evaluators"]
    project.write(profile(serve(echo).url, bindings), replying("brief", "one two three four five six"))
    outcome = project.test()
    assert outcome.code == 1
    assert "outside the word budget" in outcome.out
    passed, failed = project.executions()
    assert (passed["verdict"], failed["verdict"]) == ("passed", "failed")
    assert failed["evaluator_results"][0]["raw_evaluator_output"]["log"] == "debug: counted 6 words"
    assert failed["evaluator_manifest"][0]["fingerprint"] == digest(real_guest.read_bytes())


def test_a_run_goes_on_past_guests_that_misbehave(project, serve, real_guest):
    publish(project, real_guest)
    bindings = [{**BINDING, "config": {"probe": "misbehave"}}]
    listed = replying("fine", "spin", "fine", "sleep", "crash", "fine")
    project.write(profile(serve(echo).url, bindings, defaults={"evaluator_timeout_secs": 2}), listed)
    assert project.test().code == 3
    assert project.verdicts() == ["passed", "error", "passed", "error", "error", "passed"]
    assert [len(execution["evaluator_results"]) for execution in project.executions()] == [1] * 6


def test_findings_count_in_the_bindings_dimension_and_keep_their_own(project, serve):
    blocker = {"dimension": "safety", "status": "failed", "score": ("normalized", 0.9), "blocking": True}
    publish(project, project.save("mine.wat", guest([{"dimension": "tone"}, blocker]).decode()))
    project.write(profile(serve(echo).url, [BINDING]), cases(1))
    assert project.test().code == 1
    (execution,) = project.executions()
    assert execution["dimension_scores"] == {"mine": pytest.approx(0.95)}
    dimensions = [(result["dimension"], result["source_dimension"]) for result in execution["evaluator_results"]]
    assert dimensions == [("mine", "tone"), ("mine", "safety")]


def test_a_machine_fetches_and_compiles_once_from_the_store_alone(project, database_url, serve, tmp_path, monkeypatch):
    file = project.save("mine.wat", guest().decode())
    publish(project, file)
    file.unlink()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
    project.write(profile(serve(echo).url, [BINDING]), cases(3))
    assert project.test().code == 0
    monkeypatch.setattr(Registry, "content", lambda *_: pytest.fail("the component was fetched again"))
    assert project.test().code == 0


def test_redaction_covers_what_a_guest_logs_and_throws(project, serve, real_guest):
    publish(project, real_guest)
    persistence = {"mode": "summary", "persist_evaluator_evidence": False}
    bindings = [{**BINDING, "config": {"probe": "crash"}}]
    project.write(profile(serve(lambda _: "a confidential reply").url, bindings, persistence=persistence), cases(1))
    outcome = project.test()
    assert "the evaluator crashed" in outcome.out
    assert b"a confidential reply" not in project.stored_bytes() + outcome.out.encode()


def test_an_unpublished_ref_is_exit_2_and_validation_creates_no_store(project):
    project.write(profile("http://127.0.0.1/", [BINDING]), cases(1))
    outcome = project.vigilo("run", "validate", *FILES)
    assert outcome.code == 2
    assert "vigilo evaluators publish" in outcome.err
    assert not (project.folder / ".vigilo").exists()
