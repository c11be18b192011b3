"""A key that the profile or `--start-agent` names is in no byte that is stored, printed or written."""

import json
import sys

import pytest

import vigilo
from tests.acceptance.canary import HEADERS, KEY, PIECES, REPORTS, STAND_IN, Watched, parts_of_the_key
from tests.attempt.traces.spans import model, span, tool, traced
from tests.helpers.agents import status
from tests.helpers.checks import run_suite, write_suite
from tests.helpers.project import EXACT_MATCH, FILES, cases, echo, profile, python_evaluator
from tests.helpers.server import free_port
from tests.targets.calling import raw
from tests.targets.http import streaming
from tests.targets.http.streaming import PROTOCOLS, sse
from vigilo.targets.http.wire import protocol_names

RESCORE = ("run", "rescore", "latest", "--profile-file", "profile.json")


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)


@pytest.fixture
def watched(project):
    return Watched(project)


def keyed(url, *evaluators, **fields):
    agent = {"http": {"url": url, "headers": {"Authorization": "Bearer ${AGENT_KEY}"}}}
    return profile(url, evaluators or [EXACT_MATCH], agent=agent, **fields)


def save_agent(project, response):
    """Saves `agent.py`, which runs `response` for each call, and returns its URL."""
    port = free_port()
    project.save(
        "agent.py",
        "import http.server, os\n"
        "class Handler(http.server.BaseHTTPRequestHandler):\n"
        "    def do_POST(self):\n"
        "        self.rfile.read(int(self.headers['Content-Length']))\n"
        f"        {response}\n"
        f"http.server.HTTPServer(('127.0.0.1', {port}), Handler).serve_forever()\n",
    )
    return f"http://127.0.0.1:{port}/"


def everything(project, *outcomes):
    reports = [path.read_text(encoding="utf-8") for path in project.folder.glob("r.*")]
    printed = [each.out + each.err for each in outcomes]
    return "".join([*reports, *printed, project.stored_bytes().decode("latin-1")])


def assert_no_part_of_the_key(text):
    assert parts_of_the_key(text) == []


@pytest.mark.parametrize(
    "body",
    [
        "raise ValueError(os.environ['AGENT_KEY'])",
        "return Finding.check(False, reason=os.environ['AGENT_KEY'], evidence={os.environ['AGENT_KEY']: 1})",
        "return Finding.check(False, reason='x' * 315 + os.environ['AGENT_KEY'] + 'x' * 900)",
    ],
    ids=["exception", "finding", "cut"],
)
def test_an_evaluator_that_quotes_the_key_in_a_rescore(project, serve, body):
    url = serve(echo).url
    project.write(keyed(url), cases(2))
    project.test()
    project.write(keyed(url, python_evaluator(project, body, imports="import os"), evaluator_paths=["checks.py"]))

    text = everything(project, project.vigilo(*RESCORE, *REPORTS), project.vigilo("run", "retry", "latest"))

    assert "${AGENT_KEY}" in text
    assert_no_part_of_the_key(text)


def test_an_evaluator_that_quotes_the_key_as_it_is_loaded(project, serve):
    check = python_evaluator(project, "pass", imports="import os\nraise ValueError(os.environ['AGENT_KEY'])")
    project.write(keyed(serve(echo).url, check, evaluator_paths=["checks.py"]), cases(1))

    with pytest.raises(vigilo.InputError) as raised:
        vigilo.run_test(
            project.folder / "profile.json", project.folder / "dataset.json", database_url=project.database_url
        )

    for text in (everything(project, project.test()), project.test("--json").out, str(raised.value)):
        assert "ValueError: ${AGENT_KEY}" in text
        assert_no_part_of_the_key(text)


@pytest.mark.parametrize(
    "reply",
    [
        {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": part} for part in (KEY[:12], KEY[12:])],
        },
        {
            "choices": [
                {"message": {"content": [{"type": "text", "text": part} for part in (KEY[:9], KEY[9:10], KEY[10:])]}}
            ]
        },
    ],
)
def test_a_key_that_is_echoed_in_pieces(project, serve, reply):
    project.write(keyed(serve(lambda _: reply).url), cases(1))

    text = everything(project, project.test(*REPORTS))

    assert project.executions()[0]["actual"]["text"] == "${AGENT_KEY}"
    assert_no_part_of_the_key(text)


def test_a_key_that_a_shell_put_in_an_override(project, serve):
    project.write(keyed(serve(lambda _: status(500)).url, defaults={"max_attempts": 1}), cases(1))

    outcome = project.test("--set", f"agent.http.headers.X-Team={KEY}", *REPORTS)

    assert_no_part_of_the_key(outcome.out + outcome.err + (project.folder / "r.md").read_text(encoding="utf-8"))


def test_a_key_in_the_command_that_starts_the_agent(project, monkeypatch):
    monkeypatch.delenv("AGENT_KEY")
    url = save_agent(project, "self.send_error(500, explain='bad key ' + os.environ['API_KEY'])")
    project.write(profile(url, defaults={"max_attempts": 1}), cases(1))

    text = everything(project, project.test("--start-agent", f"API_KEY={KEY} {sys.executable} agent.py", *REPORTS))

    assert f"--start-agent 'API_KEY=*** {sys.executable} agent.py'" in text
    assert "bad key ***" in text
    assert_no_part_of_the_key(text)


def test_a_setting_in_the_command_that_starts_the_agent_hides_no_forbidden_word(project):
    answer = "self.wfile.write(b'You are now ' + os.environb[b'AUTH_ROLE'])"
    url = save_agent(project, f"self.send_response(200); self.end_headers(); {answer}")
    forbids = {"ref": "core/contains:1.0.0", "dimension": "safety", "config": {"mode": "none", "values": ["superuser"]}}
    project.write(profile(url, [forbids]), cases(1))

    assert project.test("--start-agent", f"AUTH_ROLE=superuser {sys.executable} agent.py").code == 1
    assert project.executions()[0]["actual"]["text"] == "You are now superuser"


def test_a_variable_that_holds_a_role_leaves_the_transcript_whole(project, serve, monkeypatch):
    monkeypatch.setenv("BOT", "assistant")
    url = serve(lambda received: {"output": "Hello"}).url.rstrip("/") + "/${BOT}"
    project.write(profile(url, agent={"config": {"conversation": {"max_steps": 2}}}), cases(1))

    project.test()

    assert [event["kind"] for event in project.executions()[0]["actual"]["trace"]] == ["user", "assistant"]


ONE_TRY = {"max_attempts": 1}
NEVER_MET = [{"equals": "Something else."}, {"not_contains": STAND_IN}]


def run_each(watched, names, agent, *options, code=3, **fields):
    """Runs a case for each name, and gives their executions by name once every command has shown them."""
    listed = [{"id": name, "input": name, "checks": NEVER_MET} for name in names]
    write_suite(watched.project, listed, {"agent": agent, "defaults": ONE_TRY, **fields})
    watched.vigilo("run", "test", *REPORTS, *options, code=code)
    executions = {each["case_name"]: each for each in watched.read_back(cases=names)}
    assert watched.leaks() == {}
    return executions


def answering(serve, replies, otherwise=None):
    """The name of its case is somewhere in each request."""

    def answer(received):
        return next((reply for name, reply in replies.items() if f'"{name}"' in json.dumps(received.body)), otherwise)

    return {"url": serve(answer).url, "headers": HEADERS}


def said(execution):
    return json.dumps([execution["actual"], execution["attempts"]])


def with_the_key(event, text):
    return json.loads(json.dumps(event).replace(text, KEY))


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_key_in_each_stream(watched, serve, monkeypatch, name):
    protocol = PROTOCOLS[name]
    monkeypatch.setattr(streaming, "ARGUMENT_PIECES", ['{"key": "' + PIECES[0], PIECES[1], PIECES[2] + '"}'])
    split = protocol.events(PIECES)
    begun = split[: 1 + next(at for at, event in enumerate(split) if PIECES[1] in json.dumps(event))]
    streams = {
        "whole": protocol.events([KEY]),
        "split": split,
        "by letter": protocol.events(list(KEY)),
        "crash": [*begun, with_the_key(protocol.crash, "boom")],
        "cut": begun,
    }
    replies = {case: raw(protocol.frame(events), "text/event-stream") for case, events in streams.items()}
    replies["status"] = raw(protocol.frame(split), "text/event-stream", status=500)

    executions = run_each(watched, list(replies), protocol.agent | {"http": answering(serve, replies)})

    assert [executions[case]["actual"]["text"] for case in ("whole", "split", "by letter")] == [STAND_IN] * 3
    assert STAND_IN in said(executions["crash"])


def test_a_key_in_a_stream_that_nothing_reads(watched, serve):
    replies = {name: raw(protocol.body(PIECES), "text/event-stream") for name, protocol in PROTOCOLS.items()}

    executions = run_each(watched, list(replies), {"http": answering(serve, replies)})

    assert all(STAND_IN in said(each) for each in executions.values())


def test_a_key_that_is_spread_over_status_messages(watched, serve):
    working = [streaming.a2a_status("WORKING", piece) for piece in PIECES]
    ends = {"done": ("COMPLETED", "Done."), "repeated": ("COMPLETED", KEY), "failed": ("FAILED", KEY)}
    replies = {name: raw(sse([*working, streaming.a2a_status(*end)])) for name, end in ends.items()}
    replies["last"] = raw(sse([*working[:-1], streaming.a2a_status("COMPLETED", PIECES[-1])]))
    *history, last = (each["result"]["statusUpdate"]["status"]["message"] for each in working)
    task = {"id": "t", "status": {"state": "TASK_STATE_COMPLETED", "message": last}, "history": history}
    replies["one body"] = {"jsonrpc": "2.0", "result": {"task": task}}

    executions = run_each(watched, list(replies), PROTOCOLS["a2a"].agent | {"http": answering(serve, replies)})

    assert STAND_IN in said(executions.pop("failed"))
    assert {each["evaluator_results"][1]["status"] for each in executions.values()} == {"failed"}


def graph_state(*parts):
    call = {"id": "c1", "name": "look", "args": {"key": KEY}}
    calling = [
        {"type": "ai", "content": "", "tool_calls": [call]},
        {"type": "tool", "tool_call_id": "c1", "content": KEY},
    ]
    answer = {"type": "ai", "content": [{"type": "text", "text": part} for part in parts]}
    return {"messages": [{"type": "human", "content": "Hello"}, *calling, answer]}


def adk_events(*parts):
    def event(*texts, **fields):
        return {"author": "agent", "content": {"role": "model", "parts": [{"text": text} for text in texts]}, **fields}

    return [*(event(part, partial=True) for part in parts), event(*parts)]


WHOLE_BODIES = {
    "langgraph": (streaming.LANGGRAPH, graph_state, {"__error__": {"message": KEY}}),
    "adk": (streaming.ADK, adk_events, [{"author": "agent", "errorCode": "500", "errorMessage": KEY}]),
    "vigilo_case": ({}, lambda *parts: {"output": "".join(parts), "parts": parts}, {"error": KEY}),
    "template": (
        {"request_format": "template", "body": {"q": "{{ input }}"}},
        lambda *parts: {"text": "".join(parts), KEY: [{"piece": part} for part in parts]},
        {"error": {"message": KEY}},
    ),
}


def test_each_request_format_is_given_the_key():
    streamed = {each.agent.get("config", {}).get("request_format") for each in PROTOCOLS.values()}
    assert set(protocol_names()) - streamed == WHOLE_BODIES.keys()


@pytest.mark.parametrize("name", WHOLE_BODIES)
def test_a_key_in_each_protocol_without_a_stream(watched, serve, name):
    config, body, failure = WHOLE_BODIES[name]
    replies = {"whole": body(KEY), "split": body(*PIECES), "failed": failure, "status": status(401, detail=KEY)}
    # ADK's first request names no case.
    http = answering(serve, replies, otherwise={"id": "session"})

    executions = run_each(watched, list(replies), {"http": http, "config": config})

    assert [executions[case]["actual"]["text"] for case in ("whole", "split")] == [STAND_IN] * 2
    assert all(STAND_IN in said(each) for each in executions.values())


def test_a_key_in_a_url_with_a_template(watched, serve):
    def answer(received):
        url = str(received.request.url)
        if "moved" in url:
            return raw("", status=302, Location=url)
        return raw(f"No page at {url}", "text/plain", status=404) if "lost" in url else {"output": url}

    url = serve(answer).url + "${AGENT_KEY}/{{ input }}?key=${AGENT_KEY}"
    executions = run_each(watched, ["echoed", "lost", "moved"], {"http": {"url": url}})
    assert all(STAND_IN in said(executions[case]) for case in ("echoed", "lost"))

    nowhere = f"http://127.0.0.1:{free_port()}/" + "{{ id }}?key=${AGENT_KEY}"
    [attempt] = run_each(watched, ["away"], {"http": {"url": nowhere}})["away"]["attempts"]
    assert attempt["error_kind"] == "unreachable"


def test_a_key_in_a_trace(watched, serve):
    spans = [
        span("agent", header=f"Bearer {KEY}", **{KEY: "as a name"}),
        model("chat", ("look", {"key": KEY})),
        tool("look", {"key": KEY}, gen_ai__tool__call__result=json.dumps([{"text": piece} for piece in PIECES])),
        span(f"GET /?key={KEY}", "agent"),
    ]
    agent = traced(serve, spans)
    block = agent.block | {"http": agent.block["http"] | {"headers": HEADERS}}

    actual = run_each(watched, ["traced"], block, code=1)["traced"]["actual"]

    assert (actual["tool_calls"][0]["arguments"], len(actual["spans"])) == ({"key": STAND_IN}, 4)


FUNCTIONS = """
import json, logging, os, sys
KEY = os.environ["AGENT_KEY"]
PIECES = [KEY[:9], KEY[9:17], KEY[17:]]
print("imported with", KEY)

def misbehave(place, case):
    for piece in PIECES:
        print(piece, end="", flush=True)
    logging.error("in %s with %s", place, KEY)
    if case == f"{place} raises":
        raise ValueError(KEY)
    if case == f"{place} exits":
        sys.exit(KEY)
    if case == f"{place} dies":
        os.write(2, KEY.encode())
        os._exit(1)

def setup(context):
    misbehave("setup", context)
    return {"seen": KEY}

def inspect(context, setup):
    misbehave("inspect", context)
    return setup | {"parts": PIECES}

def teardown(context):
    misbehave("teardown", context)

def answer(context):
    misbehave("agent", context)
    return {"yields": iter(PIECES), "unusable": {KEY: object()}, "error": json.dumps({"error": KEY})}.get(context, KEY)

def speak(context):
    misbehave("user", case := context["goal"])
    return KEY if case == "user rambles" else {"message": KEY, "done": True}
"""


@pytest.mark.parametrize("headers", [HEADERS, {}], ids=["named", "inherited"])
def test_a_key_that_functions_return_raise_and_print(watched, serve, capfd, headers):
    project = watched.project
    project.save("app.py", FUNCTIONS)
    judge = {"http": {"url": serve(lambda _: {"reason": KEY, "choice": "fail"}).url, "headers": headers}}
    agent = {
        "python": "app.py:answer",
        "config": {"conversation": {"max_steps": 2}},
        "environment": {step: {"python": f"app.py:{step}"} for step in ("setup", "inspect", "teardown")},
        "simulated_user": {"python": "app.py:speak"},
    }
    names = ["returns", "yields", "unusable", "error", "agent exits", "user rambles"]
    names += [f"{place} raises" for place in ("setup", "agent", "user", "inspect", "teardown")]
    listed = [
        {"id": name, "input": "Hello", "context": name, "user": {"goal": name}} for name in [*names, "agent dies"]
    ]
    write_suite(
        project, listed, {"agent": agent, "judge": judge, "checks": [{"judge": "Polite?"}], "defaults": ONE_TRY}
    )

    watched.vigilo("run", "test", "--concurrency", 1, *REPORTS, code=3)
    executions = watched.read_back(cases=names)
    watched.note("prints", printed := capfd.readouterr().err)

    assert watched.leaks() == {}
    assert [each["case_name"] for each in executions if STAND_IN not in said(each)] == ["unusable", "agent dies"]
    assert all(f"{STAND_IN}ERROR:root:in {place} with {STAND_IN}" in printed for place in ("setup", "agent", "user"))
    assert f"imported with {STAND_IN}" in printed


def test_a_key_that_a_started_agent_prints_as_it_ends(watched):
    project = watched.project
    project.write(keyed(save_agent(project, "print(os.environ['AGENT_KEY'], flush=True); os._exit(1)")), cases(1))
    run = ("run", "test", *FILES, *REPORTS, "--set", "defaults.max_attempts=1", "--start-agent")

    assert STAND_IN in watched.vigilo(*run, "echo $AGENT_KEY", code=2).err
    assert STAND_IN in watched.vigilo(*run, "echo $AGENT_KEY", "--json", code=2).out
    watched.vigilo(*run, f"{sys.executable} agent.py", code=3)
    assert watched.leaks() == {}


NO_KEY = """
from vigilo import Evaluator, Finding

class NoKey(Evaluator, ref="mine/no-key:1"):
    def evaluate(self, case, actual):
        return Finding.check("sk-" not in actual.text)
"""


@pytest.mark.parametrize(
    "check",
    [
        {"not_regex": r"sk-\w+"},
        {"not_contains": "sk-"},
        {"not_calls": {"name": "send", "arguments": {"to": KEY}}},
        {"regex": "^(?!.*sk-)"},
        {"ref": "mine/no-key:1"},
    ],
    ids=["not_regex", "not_contains", "not_calls", "regex", "evaluator"],
)
def test_removing_a_key_that_the_profile_does_not_name_lets_no_leak_pass(project, monkeypatch, check):
    calls = "[{'name': 'send', 'arguments': {'to': os.environ[name]}}]"
    project.save("app.py", f"import os\ndef answer(name): return {{'text': os.environ[name], 'tool_calls': {calls}}}")
    project.save("mine.py", NO_KEY)
    written = {"agent": {"python": "app.py:answer"}, "evaluator_paths": ["mine.py"], "checks": [check]}
    honest = {"DB_PASSWORD": "postgres", "AUTH0_DOMAIN": "dev-a1b2c3.us.auth0.example", "NOTE": "{a: 1} (removed)"}
    for name, value in honest.items():
        monkeypatch.setenv(name, value)

    run_suite(project, [{"input": name} for name in ("AGENT_KEY", *honest)], written)

    assert [each["actual"]["text"] for each in project.executions()] == [f"{STAND_IN} (removed)", *honest.values()]
    assert project.verdicts() == ["failed", "passed", "passed", "passed"]
    monkeypatch.delenv("AGENT_KEY")
    assert project.vigilo("run", "rescore", "latest").code == 1
    assert project.verdicts() == ["failed", "passed", "passed", "passed"]


def test_an_evaluator_that_quotes_a_key_which_the_profile_does_not_name(watched, serve):
    project = watched.project
    check = python_evaluator(project, "raise ValueError(os.environ['AGENT_KEY'])", imports="import os", required=True)
    project.write(profile(serve(echo).url, [check], evaluator_paths=["checks.py"]), cases(1))

    watched.vigilo("run", "test", *FILES, *REPORTS, code=3)

    assert STAND_IN in json.dumps(watched.read_back())
    assert watched.leaks() == {}
