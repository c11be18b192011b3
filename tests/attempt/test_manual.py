"""The examples in the pages on environments, simulated users and traces."""

from tests.attempt.traces.spans import span, tool, traced
from tests.evaluators.judging import completion
from tests.helpers.checks import run_suite
from tests.helpers.docs import blocks

AGENT, MODEL = "http://127.0.0.1:9000/", "http://127.0.0.1:8080/"


def test_the_environment(project, serve):
    orders = {}

    def shop(received):
        if received.request.path.endswith("/s1/chat"):
            orders["A100"] = "refunded"
            return "It is refunded."
        if received.request.path == "/sandboxes":
            orders.update(received.body["orders"])
            return {"id": "s1"}
        return {"orders": orders}

    (profile, cases), server = blocks("docs/environments.md", "yaml"), serve(shop)
    assert run_suite(project, cases, profile.replace(AGENT, server.url)).code == 0
    assert [each.request.method for each in server.received] == ["POST", "POST", "GET", "DELETE"]


def test_the_simulated_user(project, serve):
    agent = serve(lambda received: "It is refunded." if "A100" in received.body["turn"] else "Which order?")
    model = serve(lambda _: completion({"message": "A100.", "done": True}))
    profile, cases = blocks("docs/simulated-users.md", "yaml")
    assert run_suite(project, cases, profile.replace(AGENT, agent.url).replace(MODEL, model.url)).code == 0


def test_the_traces(project, serve):
    agent, [profile] = traced(serve, [span("agent"), tool("delete_account", {})]), blocks("docs/traces.md", "yaml")
    profile = profile.replace(AGENT, agent.server.url).replace("4318", f"{agent.traces['port']}, quiet_secs: 0.05")
    assert run_suite(project, [{"input": "Hello"}], profile).code == 1
