"""The profile that a run shows holds no key, even where a shell wrote one into an override."""

import pytest

from tests.helpers.project import cases, echo, profile

KEY = "sk-Zq7Wx4Yv9Tb2-Ur5Sp8Qn3"


@pytest.mark.parametrize("key", ["agent.http.headers.X-Team", "agent.config.team"])
def test_it_is_sent_and_is_in_no_document(project, serve, monkeypatch, key):
    monkeypatch.setenv("AGENT_KEY", KEY)
    server = serve(echo)
    agent = {"http": {"url": server.url, "headers": {"Authorization": "Bearer ${AGENT_KEY}"}}}
    project.write(profile(server.url, agent=agent), cases(1))

    outcome = project.test("--set", f"{key}={KEY}", "--json")

    [sent] = server.received
    assert KEY in (sent.headers.get("X-Team"), sent.body["agent"]["config"].get("team"))
    assert outcome.code == 0
    assert KEY not in outcome.out + project.vigilo("run", "export", "latest").out
