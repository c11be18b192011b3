"""Where an execution's reply comes from: the agent, or a run that already has it."""

from typing import NamedTuple, Protocol
from uuid import uuid4

from vigilo.model.attempt import Attempt, Usage
from vigilo.model.case import AttemptIds
from vigilo.model.jsonvalue import JsonObject
from vigilo.policy.retry import HOPELESS_STREAK, is_hopeless
from vigilo.store.read.records import Job
from vigilo.support.spool import Spool
from vigilo.targets.http.client import AgentClient
from vigilo.targets.replies.reply import restored


class Replies(Protocol):
    stop_reason: str | None
    """Why asking for more is useless."""
    are_stored: bool
    """Then a crash loses none of them, so they need not wait for a slot."""

    async def fetch(self, job: Job) -> bool:
        """Adds attempts, and any reply, to the job. False if no reply came and it should be asked for again."""


class AgentReplies:
    are_stored = False

    def __init__(self, client: AgentClient, run_id: str, max_attempts: int) -> None:
        self.stop_reason: str | None = None
        self._client = client
        self._run_id = run_id
        self._max_attempts = max_attempts
        self._hopeless_streak = 0

    async def fetch(self, job: Job) -> bool:
        job.attempt_id = str(uuid4())
        ids = AttemptIds(self._run_id, job.execution_id, job.attempt_id, job.trial)
        attempt, job.reply = await self._client.attempt(job.case, ids)
        attempt.number = job.attempt_count + 1
        job.unsaved.append(attempt)
        job.usage += attempt.usage
        if job.reply:
            job.latency_ms, self._hopeless_streak = attempt.latency_ms, 0
        elif attempt.error_kind == "quota":
            self.stop_reason = attempt.error
        elif attempt.number < self._max_attempts:
            return False
        else:
            self._hopeless_streak = self._hopeless_streak + 1 if is_hopeless(attempt) else 0
            if self._hopeless_streak == HOPELESS_STREAK:
                self.stop_reason = f"{HOPELESS_STREAK} executions in a row got no reply: {attempt.error}"
        return True


class StoredReply(NamedTuple):
    actual: JsonObject | None
    attempts: list[Attempt]
    usage: Usage
    latency_ms: float | None


class StoredReplies:
    stop_reason: str | None = None
    are_stored = True

    def __init__(self, by_position: Spool[StoredReply]) -> None:
        self._by_position = by_position

    async def fetch(self, job: Job) -> bool:
        actual, job.unsaved, job.usage, job.latency_ms = self._by_position[job.position]
        job.reply = restored(actual, job.case) if actual else None
        job.attempt_id = job.unsaved[-1].attempt_id if job.unsaved else ""
        return True
