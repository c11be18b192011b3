"""The steps around an attempt, as HTTP calls and as functions."""

import asyncio
import json
import os
import signal
from collections import Counter
from itertools import count

import pytest
from aiohttp import web

from tests.helpers.checks import run_suite, write_suite
from tests.helpers.functions import PRELUDE, logged
from tests.helpers.project import ended
from tests.helpers.waiting import until
from tests.targets.calling import raw

REFUND = {
    "id": "refund",
    "input": "refund",
    "context": {"status": "paid"},
    "checks": [{"state": {"status": "refunded"}}],
}
KEY = "sk-live-0123456789abcdef"


class Shop:
    """Sandboxes, and an agent that acts on one. `faults` answers in place of a step or of the agent."""

    def __init__(self, serve):
        self.sandboxes, self.faults, self.made = {}, {}, count(1)
        self.server = serve(self.handle)
        url = f"{self.server.url}sandboxes"
        self.environment = {
            "setup": {"url": url, "body": {"status": "{{ context.status }}"}},
            "inspect": {"url": url + "/{{ setup.id }}", "method": "GET"},
            "teardown": {"url": url + "/{{ setup.id }}", "method": "DELETE"},
        }
        config = {"request_format": "template", "body": {"sandbox": "{{ setup.id }}", "text": "{{ input }}"}}
        self.agent = {"http": {"url": f"{self.server.url}agent"}, "config": config, "environment": self.environment}

    @staticmethod
    def role(received):
        by_method = {"POST": "setup", "GET": "inspect", "DELETE": "teardown"}
        return "agent" if received.request.path == "/agent" else by_method[received.request.method]

    @property
    def calls(self):
        return list(map(self.role, self.server.received))

    async def handle(self, received):
        role, sandbox = self.role(received), received.request.rel_url.name
        if role in self.faults and (answer := await self.faults[role](received)) is not None:
            return answer
        if role == "setup":
            self.sandboxes[sandbox := f"box/{next(self.made)}"] = received.body
            return {"id": sandbox}
        if role == "agent":
            if received.body["text"] == "refund":
                self.sandboxes[received.body["sandbox"]]["status"] = "refunded"
            return {"text": "Refunded.", "state": {"status": "refunded"}}
        return (
            self.sandboxes[sandbox] if role == "inspect" else self.sandboxes.pop(sandbox) and web.Response(status=202)
        )


def answering(*answers):
    """A fault that gives these, and then lets the shop answer."""
    remaining = iter(answers)
    return lambda _: asyncio.sleep(0, next(remaining, None))


def hanging(_):
    return asyncio.Event().wait()


@pytest.fixture
def shop(serve):
    return Shop(serve)


def test_an_agent_that_only_says_so_fails_in_the_run_and_in_every_rescore(project, shop, database_url):
    lying = REFUND | {"id": "lie", "input": "pretend"}
    outcome = run_suite(project, [REFUND, lying], {"agent": shop.agent, "defaults": {"trials": 2}})
    assert (outcome.code, project.verdicts()) == (1, ["passed", "passed", "failed", "failed"])
    assert 'status is "paid", not "refunded"' in outcome.out
    assert (shop.sandboxes, Counter(shop.calls)) == ({}, dict.fromkeys(["setup", "agent", "inspect", "teardown"], 4))

    for source in ("latest", project.export("run.jsonl")):
        assert project.vigilo("run", "rescore", source, "--profile-file", "profile.yaml").code == 1
        assert [each["actual"]["state"]["status"] for each in project.executions()] == ["refunded"] * 2 + ["paid"] * 2
    assert len(shop.calls) == 16


@pytest.mark.parametrize(
    ("role", "answer", "kind", "calls"),
    [
        ("setup", lambda: raw("{}", status=500), "environment", "setup"),
        ("setup", lambda: raw('{"id": "x"}', status=202), "environment", "setup"),
        ("agent", lambda: raw("{}", status=500), "http_status", "setup agent teardown"),
        ("inspect", lambda: raw("{}", status=500), "environment", "setup agent inspect teardown"),
        ("inspect", lambda: raw(""), "environment", "setup agent inspect teardown"),
        ("inspect", lambda: raw('{"status": "refu'), "environment", "setup agent inspect teardown"),
        (
            "inspect",
            lambda: raw("<html><body>Sign in</body></html>", "text/html"),
            "environment",
            "setup agent inspect teardown",
        ),
    ],
)
def test_a_failed_attempt_is_torn_down_and_its_retry_starts_clean(project, shop, role, answer, kind, calls):
    shop.faults[role] = answering(answer())
    assert run_suite(project, [REFUND], {"agent": shop.agent}).code == 0
    assert [each["error_kind"] for each in project.executions()[0]["attempts"]] == [kind, None]
    assert (shop.calls, shop.sandboxes) == ([*calls.split(), "setup", "agent", "inspect", "teardown"], {})


def test_a_timeout_is_torn_down(project, shop):
    shop.faults["agent"], shop.agent["http"]["timeout_secs"] = hanging, 0.1
    assert run_suite(project, [REFUND], {"agent": shop.agent}).code == 3
    assert (shop.calls, shop.sandboxes) == (["setup", "agent", "teardown"] * 2, {})


def test_a_failed_teardown_is_a_warning_in_every_report(project, shop):
    shop.faults["teardown"] = answering(raw('{"detail": "locked"}', status=500))
    write_suite(project, [REFUND], {"agent": shop.agent})
    outcome = project.vigilo("run", "test", "--junit", "report.xml", "--markdown", "report.md", "--html", "report.html")
    assert outcome.code == 0
    for report in (outcome.out, *(path.read_text() for path in project.folder.glob("report.*"))):
        assert "step failed: HTTP 500" in " ".join(report.split())
    assert "locked" in project.vigilo("run", "results", "latest", "--case", "refund").out


def test_the_steps_time_is_not_the_agents(project, shop):
    shop.faults |= dict.fromkeys(("setup", "inspect", "teardown"), lambda _: asyncio.sleep(0.01))
    shop.faults["agent"] = answering(raw("{}", status=500))
    shop.faults["setup"] = answering(raw("{}", status=500))
    run_suite(project, [REFUND], {"agent": shop.agent})
    assert [bool(each["latency_ms"]) for each in project.executions()[0]["attempts"]] == [False, True]


@pytest.mark.parametrize("under_way", ["setup", "agent", "inspect", "teardown"])
@pytest.mark.parametrize("ending", ["interrupt", "cancel"])
def test_every_setup_has_its_teardown_when_a_run_is_stopped(project, shop, under_way, ending):
    stopped = []

    async def until_stopped(_):
        while not stopped:  # noqa: ASYNC110 (another thread sets it)
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.4)

    shop.faults[under_way] = until_stopped if under_way in ("setup", "teardown") else hanging
    write_suite(project, [REFUND | {"id": str(number)} for number in range(9)], {"agent": shop.agent})
    process = project.start("run", "test", "--concurrency", 3)
    until(lambda: shop.calls.count(under_way) == 3)
    process.send_signal(signal.SIGINT) if ending == "interrupt" else project.vigilo("run", "cancel", "latest")
    stopped.append(True)
    assert ended(process).code != 0
    assert (shop.sandboxes, shop.calls.count("teardown")) == ({}, shop.calls.count("setup"))


def test_an_environment_that_is_down_stops_the_run(project, shop):
    shop.environment["setup"]["url"] = "http://127.0.0.1:1/"
    outcome = run_suite(project, [REFUND | {"id": str(number)} for number in range(200)], {"agent": shop.agent})
    assert (outcome.code, project.status()["status"], shop.calls) == (3, "failed", [])
    assert "the `setup` step failed: cannot reach" in " ".join(outcome.out.split())


def test_a_steps_secrets_are_sent_and_never_stored(project, shop, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", KEY)
    shop.environment["inspect"]["headers"] = {"Authorization": "Bearer ${SHOP_KEY}"}
    shop.environment["teardown"]["headers"] = {"X-Api-Key": "written-out-0123456789"}
    shop.faults["inspect"] = lambda received: asyncio.sleep(0, {"status": received.headers["Authorization"]})
    outcome = run_suite(project, [REFUND], {"agent": shop.agent})
    assert project.executions()[0]["actual"]["state"] == {"status": "Bearer ${SHOP_KEY}"}
    assert KEY.encode() not in project.stored_bytes()
    assert "written-out" not in outcome.out + outcome.err + project.vigilo("run", "export", "latest").out


@pytest.mark.parametrize("role", ["agent", "inspect", "teardown"])
def test_a_credential_from_setup_is_masked_in_errors(project, shop, role):
    async def setup(received):
        shop.sandboxes["box"] = received.body
        return {"id": "box", "login": {"token": KEY}}

    shop.faults = {"setup": setup, role: lambda _: asyncio.sleep(0, web.Response(status=400, text=f"{KEY} for box"))}
    run_suite(project, [REFUND], {"agent": shop.agent})
    assert "*** for box" in project.vigilo("run", "results", "latest", "--case", "refund").out
    assert KEY.encode() not in project.stored_bytes()


def test_summary_mode_stores_no_state(project, shop):
    shop.faults["inspect"] = answering({"status": "private-state"})
    shop.faults["teardown"] = answering(raw('"private-body"', status=500))
    persistence = {"mode": "summary", "persist_evaluator_evidence": False, "persist_raw_outputs": "none"}
    assert run_suite(project, [REFUND], {"agent": shop.agent, "persistence": persistence}).code == 1
    assert b"private-" not in project.stored_bytes()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"inspect": None}, "only `agent.environment.inspect` gives"),
        ({"setup": None}, "`setup` is null unless"),
        ({"setup": {"url": "http://127.0.0.1:1/", "body": "{{ context.nothing }}"}}, "`environment.setup.body` cannot"),
        (
            {"setup": {"url": "http://127.0.0.1:1/", "body": "{{ expected }}"}},
            "environment.setup.body: the template uses",
        ),
        ({"setup": {"url": "localhost"}}, "environment.setup.url: "),
        ({"setup": {"method": "GET"}}, "the step calls nothing"),
        ({"setup": {"python": "env.py:start", "url": "http://127.0.0.1:1/"}}, "Keep one of the two"),
        ({"setup": {"python": "env.py:start"}}, "environment.setup.python: "),
        ({"set_up": {}}, "Did you mean `setup`?"),
    ],
)
def test_a_mistake_is_exit_2_before_any_call(project, shop, change, said):
    shop.environment |= change
    outcome = run_suite(project, [REFUND], {"agent": shop.agent})
    assert (outcome.code, shop.calls) == (2, [])
    assert said in " ".join(outcome.err.split())


def test_a_recorded_agent_has_no_environment(project, shop):
    outcome = run_suite(
        project, [REFUND | {"reply": "Hi"}], {"agent": {"recorded": True, "environment": shop.environment}}
    )
    assert "`environment` would do nothing" in outcome.err


ENV = """
boxes = {}
def setup(context, attempt_id):
    log("set up", attempt_id)
    boxes[attempt_id] = dict(context)
    return attempt_id
async def inspect(setup):
    return boxes[setup]
def teardown(setup, input):
    log("torn down", setup)
"""
APP = """
import env
{def_} answer(text, setup):
    env.log("calls", setup)
    if text == "fault":
        env.log("faults", setup)
        {fault}
    env.boxes[setup]["status"] = "refunded"
    return "Refunded."
"""
STEPS = {name: {"python": f"env.py:{name}"} for name in ("setup", "inspect", "teardown")}


def write_functions(project, inputs, def_="def", fault="pass", **defaults):
    project.save("env.py", PRELUDE + ENV)
    project.save("app.py", "import asyncio, os, time\n" + APP.format(def_=def_, fault=fault))
    cases = [REFUND | {"id": str(number), "input": text} for number, text in enumerate(inputs)]
    write_suite(project, cases, {"agent": {"python": "app.py:answer", "environment": STEPS}, "defaults": defaults})


def assert_all_torn_down(project):
    assert set(logged(project, "set up")) == set(logged(project, "torn down")) != set()


@pytest.mark.parametrize("def_", ["def", "async def"])
def test_functions_share_the_agents_process(project, def_):
    write_functions(project, ["refund"] * 12, def_)
    assert project.vigilo("run", "test").code == 0
    assert len(logged(project, "imports")) == 1
    assert_all_torn_down(project)


@pytest.mark.parametrize(
    ("def_", "fault"),
    [("def", "raise KeyError"), ("def", "os._exit(1)"), ("def", "time.sleep(600)"), ("async def", "time.sleep(600)")],
)
def test_a_function_is_torn_down_even_if_its_process_is_lost(project, def_, fault):
    # A `setup` whose answer is lost with the process cannot be torn down, so the fault waits for all three.
    wait = 'env.meet("calls", 3)' if def_ == "def" else 'await asyncio.to_thread(env.meet, "calls", 3)'
    fault = f"{wait}; {fault}"
    write_functions(project, ["refund", "fault", "refund"], def_, fault, request_timeout_secs=1.5, max_attempts=1)
    project.vigilo("run", "test")
    assert project.verdicts() == ["passed", "error", "passed"]
    assert_all_torn_down(project)


@pytest.mark.parametrize("def_", ["def", "async def"])
def test_a_change_to_the_copy_of_setup_is_not_lost_in_silence(project, def_):
    steps = "def setup():\n    return {'paid': False}\ndef inspect(setup):\n    return setup\n"
    project.save("env.py", f"{steps}{def_} answer(text, setup):\n    setup['paid'] = text == 'pay'\n    return 'No.'\n")
    agent = {"python": "env.py:answer", "environment": {name: STEPS[name] for name in ("setup", "inspect")}}
    cases = [{"input": text, "checks": [{"state": {"paid": False}}]} for text in ("ask", "pay")]
    write_suite(project, cases, {"agent": agent, "defaults": {"max_attempts": 1}})
    assert "changed its copy of `setup`" in project.vigilo("run", "test").out
    assert project.verdicts() == ["passed", "error"]


def test_functions_are_torn_down_after_ctrl_c_at_a_terminal(project):
    write_functions(project, ["fault"] * 3, fault="time.sleep(600)")
    process = project.start("run", "test", start_new_session=True, fresh=True)
    until(lambda: len(logged(project, "faults")) == 3)
    os.killpg(process.pid, signal.SIGINT)
    assert ended(process).code != 0
    assert_all_torn_down(project)


def test_a_retry_holds_the_steps_code_fixed(project):
    write_functions(project, ["fault"], fault="raise KeyError")
    project.vigilo("run", "test")
    project.save("env.py", PRELUDE + ENV + "# edited")
    assert "`env.py:setup` is not the code that the run began with" in " ".join(
        project.vigilo("run", "retry", "latest").err.split()
    )


def test_functions_can_be_the_steps_of_an_http_agent(project, serve):
    project.save("env.py", "def start(): return {'n': 7}\ndef look(setup, id): raise LookupError(setup)")
    agent = serve(lambda received: "Done.")
    steps = {"setup": {"python": "env.py:start"}, "inspect": {"python": "env.py:look"}}
    run_suite(project, [REFUND], {"agent": {"http": {"url": agent.url + "{{ setup.n }}"}, "environment": steps}})
    attempt = project.executions()[0]["attempts"][0]
    assert (attempt["error_kind"], attempt["cause_kind"]) == ("environment", "exception")
    assert "LookupError: {'n': 7}" in attempt["error_body"]
    assert agent.received[0].request.path == "/7"
    assert "setup" not in json.dumps(agent.received[0].body)
