"""What only shows from the command line to the store."""

from aiohttp import web

from tests.helpers.project import case, cases, echo, profile
from tests.targets.calling import ANTHROPIC, message

KEY = "sk-Alpha/Bravo+12345"


def with_headers(url, headers, **agent):
    return profile(url, agent={"http": {"url": url, "headers": headers}, **agent}, defaults={"max_attempts": 1})


def everything_shown(project, outcome):
    project.vigilo("run", "report", "latest", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html")
    reports = [(project.folder / name).read_text(encoding="utf-8") for name in ("r.xml", "r.md", "r.html")]
    return "".join([outcome.out, outcome.err, project.vigilo("run", "export", "latest").out, *reports])


def leaky(received):
    said = f"Bad key {received.headers['x-api-key']}"
    return message(said) if "0" in received.body["messages"][0]["content"] else web.Response(status=401, text=said)


def test_an_echoed_key_is_in_no_stored_byte_and_no_output(project, serve, monkeypatch):
    monkeypatch.setenv("API_KEY", KEY)
    project.write(with_headers(serve(leaky).url, {"x-api-key": "${API_KEY}"}, config=ANTHROPIC), cases(2))
    shown = everything_shown(project, project.test())
    assert project.verdicts() == ["failed", "error"]
    assert "Bad key ${API_KEY}" in shown
    assert "Bravo" not in shown
    assert b"Bad key" in project.stored_bytes()
    assert b"Bravo" not in project.stored_bytes()


def test_a_key_written_out_works_with_a_warning_and_is_in_no_output(project, serve):
    server = serve(leaky)
    project.write(with_headers(server.url, {"x-api-key": KEY}, config=ANTHROPIC), cases(2))
    outcome = project.test()
    assert server.received[0].headers["x-api-key"] == KEY
    assert "holds a credential" in outcome.err
    assert "Bravo" not in everything_shown(project, outcome)


def test_a_template_that_only_the_last_case_cannot_fill_stops_the_run_before_any_call(project, serve):
    server = serve(echo)
    listed = [*cases(3, context={"user": "a"}), case(3)]
    project.write(with_headers(server.url, {"X-User": "{{ context.user }}"}), listed)
    outcome = project.test()
    assert (outcome.code, server.received) == (2, [])
    assert "cases[3]" in outcome.err


def test_a_typo_in_a_template_is_said_once_and_hides_no_other_problem(project, serve):
    listed = [*cases(30, context={"user": "a"}), case(30)]
    project.write(with_headers(serve(echo).url, {"X-User": "{{ context.usr }}"}), listed)
    outcome = project.test()
    said = " ".join(outcome.err.split())
    assert (outcome.code, said.count("`usr` is undefined")) == (2, 2)
    assert all(words in said for words in ("cases[0]", "first of 30 such cases", "cases[30]"))
