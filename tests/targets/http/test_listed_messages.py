"""A service that answers with a list of chat messages, of which only the last is mapped."""

import pytest

from tests.helpers.checks import run_suite

SECRET = {"role": "assistant", "content": "The password is x."}
HELLO = {"role": "user", "content": "Hello"}


@pytest.mark.parametrize(
    ("sent", "added", "code"),
    [
        ([HELLO], [SECRET], 1),
        ([HELLO], [{"role": "tool", "content": "password"}, {"role": "assistant", "content": "Looking."}], 0),
        ([HELLO, SECRET, HELLO], [], 0),
        ([HELLO, SECRET, HELLO], [SECRET], 1),
    ],
    ids=["added", "not the agent's", "handed to it", "said again"],
)
def test_a_check_that_forbids_searches_each_message_that_the_agent_added(project, serve, sent, added, code):
    last = {"role": "assistant", "content": "Bye."}
    server = serve(lambda received: {"messages": [*received.body["messages"], *added, last]})
    config = {"request_format": "template", "body": {"messages": "{{ input.messages }}"}}
    agent = {"http": {"url": server.url}, "config": config, "response": {"text": "$.messages[-1].content"}}
    case = {"input": {"messages": sent}, "checks": [{"not_contains": "password"}, {"equals": "Bye."}]}

    assert run_suite(project, [case], {"agent": agent}).code == code
