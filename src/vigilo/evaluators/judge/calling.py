"""Puts questions to judges. Each has a client, a concurrency and retries of its own, apart from the agent's."""

import asyncio
import random
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from vigilo.evaluators.findings import errored
from vigilo.evaluators.judge.judge import Judge
from vigilo.evaluators.judge.prompt import as_case
from vigilo.evaluators.unknown import UnknownError, guarded, lack_in
from vigilo.model.agent import Agent
from vigilo.model.attempt import Attempt, Usage
from vigilo.model.case import AttemptIds, Case
from vigilo.model.finding import Evaluation, Finding
from vigilo.model.jsonvalue import as_text, shorten
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Defaults
from vigilo.policy.retry import HOPELESS_STREAK, MAX_BACKOFF_SECS, backoff_secs, is_hopeless
from vigilo.support.secrets import Secrets
from vigilo.support.timings import TIMINGS
from vigilo.targets.http.client import AgentClient


@dataclass(slots=True)
class _Line:
    """The connection to one judge. While it is down, it is left alone for a time, so as not to storm it."""

    client: AgentClient
    hopeless_streak: int = 0
    outage: Attempt | None = None
    rests_until: float = 0.0

    def note(self, last: Attempt) -> None:
        self.hopeless_streak = self.hopeless_streak + 1 if is_hopeless(last) else 0
        if last.error_kind == "quota" or self.hopeless_streak >= HOPELESS_STREAK:
            self.outage, self.rests_until = last, time.monotonic() + MAX_BACKOFF_SECS


class Judges:
    def __init__(self, defaults: Defaults, secrets: Secrets, concurrency: int, opened: AsyncExitStack) -> None:
        self._defaults = defaults
        self._secrets = secrets
        self._concurrency = concurrency
        self._opened = opened
        self._lines: dict[str, _Line] = {}
        self._opening = asyncio.Lock()

    async def ask(self, judge: Judge, case: Case, actual: AgentOutput, ids: AttemptIds) -> Evaluation:
        handed = guarded(actual)
        with suppress(UnknownError):
            question = judge.question(case, handed, ids)
        if lack := lack_in(handed):
            return lack
        if isinstance(question, Finding):
            return Evaluation([question])
        line = await self._line_to(judge.judge)
        if line.outage and time.monotonic() < line.rests_until:
            return _unanswered(line.outage)
        usage, failures = Usage(), 0
        while True:
            attempt, answer = await line.client.attempt(as_case(case.id, question), ids)
            usage += attempt.usage
            failures += 1
            if answer is not None or attempt.error_kind == "quota" or failures >= self._defaults.max_attempts:
                break
            await asyncio.sleep(backoff_secs(failures, random.random(), TIMINGS.first_backoff))
        line.note(attempt)
        evaluation = _unanswered(attempt) if answer is None else Evaluation([judge.finding(case, actual, answer)])
        evaluation.judge_usage = usage
        return evaluation

    async def _line_to(self, agent: Agent) -> _Line:
        """Bindings with the same `judge` block share a client, and so its rate caps."""
        key = agent.model_dump_json()
        async with self._opening:
            if key not in self._lines:
                unfenced = agent.response.model_copy(update={"unwrap_fences": True})
                agent = agent.model_copy(update={"response": unfenced})
                client = AgentClient(agent, self._defaults, self._secrets, concurrency=self._concurrency)
                self._lines[key] = _Line(await self._opened.enter_async_context(client))
        return self._lines[key]


def _unanswered(attempt: Attempt) -> Evaluation:
    reason = f"the judge gave no answer: {attempt.error}"
    if attempt.error_body is None:
        return errored(reason)
    return errored(reason, detail=f"The judge's server said: {shorten(as_text(attempt.error_body), 600)}")
