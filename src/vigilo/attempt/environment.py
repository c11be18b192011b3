"""An agent's environment: the steps that run around each attempt."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace

from vigilo.attempt.failures import as_call_error, indirect_failure
from vigilo.model.jsonvalue import Json, leaves_with_paths
from vigilo.model.output import AgentOutput
from vigilo.support.scrubbing import Scrubber, Secret
from vigilo.support.secrets import MASK, Secrets, is_credential
from vigilo.targets.base import CallError, Meter, Target, Turn
from vigilo.targets.replies.failures import is_web_page
from vigilo.targets.request_templates import RequestError


class StepEnvironment:
    """Runs the steps for one attempt. None of their time or tokens is the agent's."""

    def __init__(self, steps: Mapping[str, Target], secrets: Secrets) -> None:
        self.teardown_error: CallError | None = None
        self._steps, self._secrets = steps, secrets

    @asynccontextmanager
    async def open(self, turn: Turn) -> AsyncIterator["StepEnvironment"]:
        self._turn = turn
        # A setup that was abandoned half way could still succeed, and would never be torn down.
        setting_up = asyncio.create_task(self._set_up())
        try:
            await asyncio.shield(setting_up)
            yield self
        finally:
            await self._await_to_the_end(asyncio.create_task(self._tear_down(setting_up)))

    async def add_evidence(self, output: AgentOutput) -> None:
        if "inspect" not in self._steps:
            return
        state = await self._run("inspect")
        if state is None or (isinstance(state, str) and (not state.strip() or is_web_page(state))):
            message = "the `inspect` step returned no state: have it return JSON, such as `{}` for none"
            raise CallError("environment", message, state)
        output.state = self._secrets.scrub_inherited_too(state)

    def mask_credentials(self, error_body: Json) -> Json:
        """Masks those that `setup` returned. A reply keeps them, or a check that one is not leaked could never fail."""
        scrubber = Scrubber()
        for credential in _credentials(self._turn.setup) if error_body else ():
            scrubber.add(Secret(credential, MASK))
        masked: Json = scrubber.scrub(error_body, may_be_cut=True)
        return masked

    async def _set_up(self) -> None:
        self._turn.setup = await self._run("setup")

    async def _tear_down(self, setting_up: asyncio.Task[None]) -> None:
        try:
            await setting_up
        except CallError:
            return
        try:
            await self._run("teardown")
        except CallError as error:
            self.teardown_error = error

    async def _await_to_the_end(self, tearing_down: asyncio.Task[None]) -> None:
        """Waits for the task even if this one is cancelled, and passes that on afterwards."""
        cancellation = None
        while not tearing_down.done():
            try:
                await asyncio.shield(tearing_down)
            except asyncio.CancelledError as error:
                cancellation = error
        if self.teardown_error and (attempt := asyncio.current_task()) and attempt.cancelling():
            # An abandoned attempt is not stored, so no report would have this.
            logging.getLogger("vigilo").warning("warning: for case %s, %s", self._turn.case.id, self.teardown_error)
        if cancellation:
            raise cancellation

    async def _run(self, name: str) -> Json:
        """Raises CallError."""
        if (step := self._steps.get(name)) is None:
            return None
        turn = replace(self._turn, meter=Meter(), state={})
        try:
            return (await step.call(turn)).output.raw
        except Exception as error:
            cause = as_call_error(in_step(error, name) if isinstance(error, RequestError) else error, turn.meter)
            raise indirect_failure("environment", f"the `{name}` step failed", cause, turn.meter) from None


def _credentials(setup: Json) -> Iterator[str]:
    for path, value in leaves_with_paths(setup):
        name = next((key for key in reversed(path) if isinstance(key, str)), "")
        if isinstance(value, str) and is_credential(name, value):
            yield value


def in_step(error: RequestError, name: str) -> RequestError:
    """A step's request is built as an agent's is, where its keys would stand under `http` and `config`."""
    return RequestError(("environment", name, *error.place[1:]), error.detail, error.remedy)
