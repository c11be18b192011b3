"""A key that the profile or `--start-agent` names is in no byte that is stored, printed or written."""

import sys

import pytest

import vigilo
from tests.helpers.agents import status
from tests.helpers.project import EXACT_MATCH, cases, echo, profile, python_evaluator
from tests.helpers.server import free_port

KEY = "sk-Zq7Wx4Yv9Tb2-Ur5Sp8Qn3"
REPORTS = ("--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")
RESCORE = ("run", "rescore", "latest", "--profile-file", "profile.json")


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)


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
    assert [part for start in range(len(KEY) - 7) if (part := KEY[start : start + 8]) in text] == []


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
