"""A body may repeat the history that the agent was handed, but what the agent says again is its own."""

import pytest

from vigilo.model.output import UNREAD_TURNS, AgentOutput
from vigilo.targets.replies.messages import note_unread_turns

SECRET = "the secret is 4"
HI, TOLD = {"role": "user", "content": "hi"}, {"role": "assistant", "content": SECRET}
ASKED = {"role": "user", "content": "again?"}


def unread(case_input, **body):
    output = AgentOutput(text="fine", turns=["fine"], raw={"output": "fine", **body})
    note_unread_turns(output, {"input": case_input, "case": {"input": case_input}})
    return output.metadata.get(UNREAD_TURNS, [])


@pytest.mark.parametrize(
    "history",
    [[HI, TOLD], [["hi", SECRET]], [{"role": "user", "text": "hi"}, {"role": "assistant", "text": SECRET}]],
)
def test_a_history_is_passed_over_once_however_it_was_sent(history):
    given = {"history": history}
    assert unread(given, messages=[HI, TOLD, ASKED]) == []
    assert unread(given, sent=[HI, TOLD], messages=[HI, TOLD, ASKED]) == []
    assert unread(given, messages=[HI, TOLD, HI, TOLD]) == [SECRET]
    assert unread(given, new=[ASKED, TOLD], sent=[HI, TOLD]) == [SECRET]


@pytest.mark.parametrize("given", [[["code", SECRET]], [[SECRET, "hi"]], [{"role": "user", "text": SECRET}]])
def test_other_input_is_no_turn_of_the_agents(given):
    assert unread({"data": given}, messages=[HI, TOLD]) == [SECRET]
