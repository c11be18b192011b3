"""An attempt knows nothing of HTTP: any target, user and environment will do."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.targets.calling import IDS, make_case
from vigilo.attempt.conversation import ScriptedUser
from vigilo.attempt.run import AttemptSettings, run_attempt
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Pricing
from vigilo.support.secrets import Secrets
from vigilo.targets.base import CallError, MessageFormat, Reply, Turn

SETTINGS = AttemptSettings(Secrets({}), Pricing(input_per_million=1e6, output_per_million=2e6), max_steps=3)


class Shouter:
    message_format = MessageFormat()

    def __init__(self):
        self.histories = []
        self.called = asyncio.Event()

    async def call(self, turn):
        self.called.set()
        self.histories.append([message["content"] for message in turn.messages or ()])
        turn.meter.latency_ms += 5
        if turn.user_text == "fail":
            raise CallError("timeout", "too slow")
        if turn.user_text == "hang":
            await asyncio.Event().wait()
        return Reply(AgentOutput(text=turn.user_text.upper()), tokens=(2, 1))


class Notebook:
    def __init__(self, fails_to_inspect=False):
        self.events = []
        self.fails_to_inspect = fails_to_inspect

    @asynccontextmanager
    async def open(self, turn):
        self.events.append(f"set up {turn.ids.attempt_id}")
        try:
            yield self
        finally:
            self.events.append("torn down")

    async def add_evidence(self, output):
        if self.fails_to_inspect:
            raise CallError("connection", "the state could not be read")
        output.metadata["seen"] = list(self.events)


async def test_one_call_is_measured_priced_and_given_its_turn():
    attempt, output = await run_attempt(Shouter(), None, None, Turn(make_case("hi"), IDS), SETTINGS)
    assert (attempt.status, attempt.latency_ms, attempt.usage.cost) == ("completed", 5, 4)
    assert (output.text, output.turns) == ("HI", ["HI"])


async def test_a_user_speaks_until_it_has_no_more_to_say():
    class Insistent:
        async def next_message(self, said):
            return None if said[-1]["content"] == "AGAIN" else "again"

    target = Shouter()
    attempt, output = await run_attempt(target, Insistent(), None, Turn(make_case("hi"), IDS), SETTINGS)
    assert target.histories == [["hi"], ["hi", "HI", "again"]]
    assert (output.turns, attempt.usage.input_tokens, attempt.latency_ms) == (["HI", "AGAIN"], 4, 10)


async def test_a_user_who_outlasts_the_steps_leaves_no_answer():
    case = make_case({"turns": ["a", "b", "c", "d"]})
    _, output = await run_attempt(Shouter(), ScriptedUser(case), None, Turn(case, IDS), SETTINGS)
    assert (output.text, output.turns, output.metadata["finish_reason"]) == (None, ["A", "B", "C"], "max_steps")


async def test_a_failed_turn_keeps_the_cost_of_those_before_it():
    case = make_case({"turns": ["a", "fail"]})
    attempt, output = await run_attempt(Shouter(), ScriptedUser(case), None, Turn(case, IDS), SETTINGS)
    assert (output, attempt.status, attempt.error_kind, attempt.usage.cost) == (None, "failed", "timeout", 4)


async def test_an_environment_adds_its_evidence_before_it_is_torn_down():
    environment = Notebook()
    _, output = await run_attempt(Shouter(), None, environment, Turn(make_case("hi"), IDS), SETTINGS)
    assert output.metadata["seen"] == ["set up attempt-1"]
    assert environment.events == ["set up attempt-1", "torn down"]


@pytest.mark.parametrize(("text", "fails_to_inspect"), [("fail", False), ("hi", True)])
async def test_a_reply_without_its_evidence_is_no_reply(text, fails_to_inspect):
    environment = Notebook(fails_to_inspect)
    attempt, output = await run_attempt(Shouter(), None, environment, Turn(make_case(text), IDS), SETTINGS)
    assert (attempt.status, output, environment.events[-1]) == ("failed", None, "torn down")


async def test_a_cancelled_attempt_is_torn_down():
    target, environment = Shouter(), Notebook()
    running = asyncio.create_task(run_attempt(target, None, environment, Turn(make_case("hang"), IDS), SETTINGS))
    await target.called.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert environment.events[-1] == "torn down"
