"""`evaluators publish`, and published components under the other commands."""

import os
import shlex

import pytest

from tests.evaluators.wasm.guests import guest
from tests.helpers.data import ROOT
from tests.helpers.docs import blocks
from tests.helpers.project import FILES, cases, echo, ended, profile
from vigilo.policy.identity import digest

REF = "acme/fixed:1.0.0"


def publish(project, content, *options, ref=REF):
    (project.folder / "mine.wasm").write_bytes(content)
    return project.vigilo("evaluators", "publish", "mine.wasm", "--ref", ref, *options)


def test_the_same_bytes_change_nothing_and_others_are_refused(project, database_url):
    first, again = (publish(project, guest(), "--json") for _ in range(2))
    assert (first.code, first.json["changed"], again.code, again.json["changed"]) == (0, True, 0, False)
    assert first.json["content_hash"] == digest(guest())
    assert "password" not in first.out
    other = publish(project, guest([{"status": "failed"}]))
    assert other.code == 2
    assert "Publish this file under a new version." in other.err
    assert project.vigilo("evaluators", "test", REF, "--text", "x", "--json").json["findings"][0]["status"] == "passed"


@pytest.mark.parametrize(
    ("content", "ref", "message"),
    [
        (b"print(1)", REF, "mine.wasm: this is not WebAssembly"),
        (b"(component)", REF, "mine.wasm: the component has another interface"),
        (guest(), "core/fixed:1.0.0", "kept for built-ins"),
    ],
    ids=["not a component", "another interface", "core"],
)
def test_a_refusal_is_exit_2_and_creates_no_store(project, content, ref, message):
    outcome = publish(project, content, ref=ref)
    assert outcome.code == 2
    assert message in outcome.err
    assert not (project.folder / ".vigilo").exists()


def test_list_and_show_cover_published_evaluators(project):
    publish(project, guest())
    listed = {each["ref"]: each["origin"] for each in project.vigilo("evaluators", "list", "--json").json["evaluators"]}
    assert listed[REF] == "published"
    assert digest(guest()) in project.vigilo("evaluators", "show", REF).out


def test_a_python_evaluator_with_the_same_ref_is_used_instead(project):
    publish(project, guest())
    project.save("mine.py", f"from vigilo import Evaluator\nclass Mine(Evaluator, ref={REF!r}): pass")
    shown = project.vigilo("evaluators", "show", REF, "--evaluator-path", "mine.py", "--json")
    assert shown.json["origin"] == "mine.py"


def test_without_the_extra_only_publishing_and_running_fail(project, serve):
    agent = serve(echo)
    publish(project, guest())
    project.write(profile(agent.url, [{"ref": REF, "dimension": "quality"}]), cases(1))
    project.save("sitecustomize.py", "import sys\nsys.modules['wasmtime'] = None")

    def without_wasmtime(*words):
        path = os.pathsep.join(filter(None, [str(project.folder), os.environ.get("PYTHONPATH")]))
        return ended(project.start(*words, env={"PYTHONPATH": path}))

    assert "package vigilo:evaluator@0.1.0;" in without_wasmtime("schema", "wit").out
    assert REF in without_wasmtime("evaluators", "list").out
    for words in (("evaluators", "publish", "mine.wasm", "--ref", "acme/fixed:2"), ("run", "test", *FILES)):
        outcome = without_wasmtime(*words)
        assert outcome.code == 2
        assert 'pip install ".[wasm]"' in outcome.err
    assert agent.received == []


def test_the_manual_shows_the_example_and_its_commands_work(project, real_guest):
    assert blocks("docs/wasm.md", "python") == [(ROOT / "example/wasm/word_budget.py").read_text(encoding="utf-8")]
    (project.folder / real_guest.name).symlink_to(real_guest)
    (commands,) = (block for block in blocks("docs/wasm.md", "sh") if " publish " in block)
    published, tried = (project.vigilo(*shlex.split(line)[1:]) for line in commands.splitlines())
    assert (published.code, tried.code) == (0, 0)
    assert tried.out.startswith("passed")
    assert "debug: counted 5 words" in tried.out
