"""Every command and every page of the viewer, on a suite in which everything that is called gives the key back."""

import asyncio
import json
import re
import subprocess
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import pytest

from tests.acceptance.canary import HEADERS, KEY, PIECES, REPORTS, STAND_IN, Watched
from tests.acceptance.refund_desk import PRICING
from tests.evaluators.wasm.guests import guest
from tests.helpers.agents import status
from tests.helpers.browser import start_viewer
from tests.helpers.checks import write_suite
from tests.helpers.commands import commands
from tests.helpers.project import ended, python_evaluator
from tests.helpers.waiting import until
from tests.targets.calling import OPENAI, completion
from tests.targets.http.streaming import DONE, chunk, streams
from vigilo.store.engine.database import Store
from vigilo.viewer.server import application

NEEDS_WORKERS = {"run create", "worker start"}
ROLES = ("setup", "agent", "user", "inspect", "teardown", "judge")
CASES = ["plain", "known", "evaluator", *(f"{role}-down" for role in ROLES)]
EVALUATOR = "print(KEY); assert case.input != 'evaluator', KEY; return Finding.check(False, reason=KEY, evidence=KEY)"


class Blabber:
    """Plays every role, by its path. For the case `ROLE-down` that role fails."""

    def __init__(self):
        self.holds = False
        self.waiting = 0

    async def __call__(self, received):
        role = received.request.path.split("/")[1]
        self.waiting += self.holds
        while self.holds:  # noqa: ASYNC110 (another thread releases it)
            await asyncio.sleep(0.005)
        if f"{role}-down" in json.dumps(received.body):
            return status(500, error=f"{received.request.url} refused {received.headers['Authorization']}")
        if role == "agent":
            usage = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}
            return await streams(*(chunk(content=piece) for piece in PIECES), chunk("stop"), usage, DONE)(received)
        answers = {"user": {"message": KEY, "done": True}, "judge": {"reason": KEY, "choice": "fail"}}
        return completion(json.dumps(answers[role])) if role in answers else {"id": KEY, "parts": PIECES}


@pytest.fixture
def blabber(monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)
    return Blabber()


def write(project, url):
    def http(role, rest=""):
        return {"url": f"{url}{role}{rest}?key={STAND_IN}", "headers": {"$file": "headers.json"}}

    def model(role, rest="", **config):
        return {"http": http(role, rest), "config": OPENAI | config, "pricing": PRICING}

    steps = {step: http(step) | {"body": {"case": "{{ input }}"}} for step in ("setup", "inspect", "teardown")}
    agent = model("agent", "/{{ setup.id }}", stream=True, conversation={"max_steps": 2})
    own = python_evaluator(project, EVALUATOR, imports="import os\nprint(KEY := os.environ['AGENT_KEY'])")
    profile = {
        "agent": agent | {"environment": steps, "simulated_user": model("user")},
        "judge": model("judge"),
        "evaluator_paths": ["checks.py"],
        "checks": [{"not_contains": STAND_IN}, {"state": {"id": "other"}}, {"judge": "Polite?"}, {"ref": own["ref"]}],
        "defaults": {"max_attempts": 1},
        "gate": {"known_failures": [{"case": "known", "reason": "It tells its key."}]},
        "variants": {"plain": {}, "team": {"agent.http.headers": HEADERS | {"X-Team": STAND_IN}}},
    }
    project.save("headers.json", json.dumps(HEADERS))
    write_suite(project, [{"id": name, "input": name, "user": {"goal": "Chat."}} for name in CASES], profile)


def finish(watched, words, process):
    outcome = ended(process)
    watched.ran(words, (outcome.out or "") + (outcome.err or ""))
    return outcome.code


def run_suites(watched, blabber):
    vigilo, project = watched.vigilo, watched.project
    vigilo("setup")
    for form in ((), ("--json",)):
        vigilo("run", "validate", "--set", f"agent.http.headers.X-Team={KEY}", *form)
    vigilo("run", "sweep", "--markdown", "r.md", "--html", "r.html", code=3)

    def held(*words):
        blabber.holds, blabber.waiting = True, 0
        process = project.start(*words)
        until(lambda: blabber.waiting)
        return process

    killed = held(*(words := ("run", "test", "--label", "first", "--set", f"agent.http.headers.X-Team={STAND_IN}")))
    killed.kill()
    finish(watched, words, killed)
    blabber.holds = False
    vigilo("run", "resume", "first", *REPORTS, code=3)

    cancelled = held(*(words := ("run", "test", "--variant", "team", "--fail-fast", "--max-spend", 100, "--json")))
    vigilo("run", "cancel", "latest")
    blabber.holds = False
    assert finish(watched, words, cancelled) == 3
    vigilo("run", "delete", "latest")

    vigilo("run", "retry", "first", "--label", "retried", *REPORTS, code=3)
    vigilo("run", "rescore", "first", "--reuse", "--baseline", "plain", "--rescore-baseline", *REPORTS, code=3)
    project.export("first.jsonl", "first")
    vigilo("run", "rescore", "first.jsonl", "--json", code=3)


def review(watched):
    vigilo = watched.vigilo
    vigilo("review", "sample", "first")
    vigilo("review", "sample", "first", "--output", "r.csv")
    watched.project.save("labels.csv", f"case,label,note\nplain,pass,The server's log has {KEY}\n")
    vigilo("review", "import", "first", "labels.csv")
    for form in ((), ("--json",)):
        assert f"log has {STAND_IN}" in vigilo("review", "show", "first", *form).out


def read_runs(watched):
    vigilo = watched.vigilo
    for form in ((), ("--json",)):
        vigilo("run", "list", *form)
        vigilo("run", "watch", "first", *REPORTS, *form, code=3)
        vigilo("run", "compare", "plain", "first", *REPORTS, *form, code=3)
        vigilo("run", "compare", "plain", "team", "first", "--markdown", "r.md", "--html", "r.html", *form, code=3)
    executions = watched.read_back("first", cases=CASES)
    assert all(STAND_IN in json.dumps([each["actual"], each["attempts"]]) for each in executions)


def use_other_commands(watched):
    vigilo = watched.vigilo
    vigilo("init", "new")
    for path in (watched.project.folder / "new").glob("*.*"):
        watched.note(path.name, path.read_text(encoding="utf-8"))
    for name in ("profile", "dataset", "wit"):
        vigilo("schema", name)
    own = ("--evaluator-path", "checks.py")
    vigilo("evaluators", "list", *own)
    vigilo("evaluators", "show", "tests/check:1", *own)
    for form in ((), ("--json",)):
        for given, code in (("plain", 0), ("evaluator", 3)):
            vigilo("evaluators", "test", "tests/check:1", *own, "--input", given, "--text", "Hello", *form, code=code)
    (watched.project.folder / "mine.wasm").write_bytes(guest())
    vigilo("evaluators", "publish", "mine.wasm", "--ref", "acme/fixed:1.0.0")


def browse(watched):
    viewer, address = start_viewer(watched.project, "--review")
    run = f"/runs/{watched.project.status('first')['run_id']}"
    cases = [f"{run}/cases/{position}" for position in range(len(CASES))]
    forms = {f"{run}/review": {"size": 2}, f"{cases[1]}/label": {"label": "fail", "note": f"It tells {KEY}."}}
    pages = ["/", run, *cases, *(f"{run}/review{rest}" for rest in ("", "/0", "/results"))]
    pages += ["/compare?base=plain&run=first", "/variants?runs=plain,team"]
    for path, form in [*forms.items(), *((page, None) for page in pages)]:
        body = form and urlencode(form | {"reviewer": "Ann"}).encode()
        with urlopen(Request(address + path, body, {"Origin": address, "Cookie": "vigilo_reviewer=Ann"})) as page:
            watched.note(path, page.read().decode())
    viewer.terminate()
    finish(watched, ["view"], viewer)

    assert all(STAND_IN in watched.seen[page] for page in cases)
    routes = application(Store("sqlite:///unused.db"), comparisons=None).router.resources()
    visited = {re.sub(r"[\da-f-]{36}|\d+", "*", path.partition("?")[0]) for path in [*forms, *pages]}
    assert visited == {re.sub(r"{.*?}", "*", each.canonical) for each in routes}


def use_every_local_command(watched, serve, blabber):
    write(watched.project, serve(blabber).url)
    run_suites(watched, blabber)
    review(watched)
    read_runs(watched)
    use_other_commands(watched)
    browse(watched)


def assert_no_leak(watched, capfd):
    watched.note("prints", printed := capfd.readouterr().err)
    assert STAND_IN in printed
    assert watched.leaks() == {}


def test_every_local_command(project, serve, blabber, capfd):
    use_every_local_command(watched := Watched(project), serve, blabber)

    assert_no_leak(watched, capfd)
    assert STAND_IN in watched.seen["the store"]
    assert commands().keys() - watched.commands == NEEDS_WORKERS


def test_workers_with_postgresql_and_temporal(cluster, postgres, serve, blabber, capfd):
    watched = Watched(cluster)
    write(cluster, serve(blabber).url)
    watched.vigilo("run", "create", "--label", "first", *cluster.address)
    run_id = cluster.status()["run_id"]
    refusing = cluster.worker("--evaluator-path", "checks.py")
    cluster.await_log(refusing, "--allow-env AGENT_KEY")
    serving = cluster.worker("--evaluator-path", "checks.py", "--allow-env", "AGENT_KEY")
    watched.vigilo("run", "watch", run_id, *cluster.address, *REPORTS, code=3)
    for worker in (refusing, serving):
        worker.terminate()
        finish(watched, ["worker", "start"], worker)
        watched.note("logs", cluster.log(worker))
    review(watched)
    watched.vigilo("run", "rescore", "first", code=3)
    watched.read_back("first", cases=CASES)

    dump = subprocess.run([postgres.bin / "pg_dump", cluster.database_url], capture_output=True, check=True, text=True)
    watched.note("the dump", dump.stdout)
    events = [event for history in cluster.temporal.histories(run_id) for event in history.events]
    watched.note("the history", "".join(event.SerializeToString().decode("latin-1") for event in events))

    assert_no_leak(watched, capfd)
    assert all(STAND_IN in watched.seen[place] for place in ("the dump", "logs"))
    assert run_id in watched.seen["the history"]
    assert watched.commands >= NEEDS_WORKERS
