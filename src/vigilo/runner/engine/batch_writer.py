"""The one way from a result to the store. Each is redacted and scrubbed, and one thread commits them in batches."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Self, TypeVar

from sqlalchemy import Connection

from vigilo.model.attempt import Attempt
from vigilo.model.jsonvalue import JsonObject, dump
from vigilo.model.output import preview
from vigilo.policy.redaction import SUMMARY_MARKER
from vigilo.policy.scoring.verdict import Score
from vigilo.store.engine.database import Store, StoreError
from vigilo.store.read import runs
from vigilo.store.read.jobs import Job, pending_jobs
from vigilo.store.write.recording import ExecutionUpdate, record
from vigilo.support.secrets import Secrets
from vigilo.support.timings import TIMINGS

Result = TypeVar("Result")

# A larger one saves little, and frees its slots all at once, so that their replies return together and queue.
MAX_BATCH = 32

_REDACTED = dump(SUMMARY_MARKER)
# Gates look results up by these, which hold only Vigilo's words and the profile's.
_IDENTIFIERS = frozenset(
    {
        "attempt_id",
        "error_kind",
        "cause_kind",
        "empty_paths",
        "verdict",
        "status",
        "binding_id",
        "dimension",
        "dimension_scores",
    }
)


class BatchWriter:
    """Rides out a database outage of up to `patience_secs`, since the results that it holds were paid for."""

    def __init__(self, store: Store, run_id: str, patience_secs: float) -> None:
        self.run_id = run_id
        self._store = store
        self._patience_secs = patience_secs
        self._thread = ThreadPoolExecutor(1, "vigilo-store")
        self._waiting: list[tuple[ExecutionUpdate, asyncio.Future[bool]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        """Whatever was handed in is committed, even if nobody waits for it any more."""
        try:
            if self._writer:
                await asyncio.shield(self._writer)
        finally:
            self._thread.shutdown(wait=False)

    def commit(self, update: ExecutionUpdate) -> asyncio.Future[bool]:
        """Resolves, once the update is on disk, to whether the store took it."""
        done: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((update, done))
        self._writer = self._writer or asyncio.create_task(self._write())
        return done

    async def pending(self, positions: Sequence[int]) -> tuple[list[Job], Sequence[int]]:
        """Gives the first page of these executions that have no verdict, and the positions after it."""
        return await self.read(lambda db: pending_jobs(db, self.run_id, positions))

    async def is_unfinished(self) -> bool:
        return await self.read(lambda db: runs.is_unfinished(db, self.run_id))

    async def read(self, work: Callable[[Connection], Result]) -> Result:
        return await self._persist(self._store.reading, work)

    async def transact(self, work: Callable[[Connection], Result]) -> Result:
        """Does `work` in a transaction, again if an outage cuts that short."""
        return await self._persist(self._store.writing, work)

    async def _write(self) -> None:
        while self._waiting:
            await self._let_ready_work_finish()
            batch = self._waiting[:MAX_BATCH]
            del self._waiting[:MAX_BATCH]
            try:
                taken = await self._record([update for update, _ in batch])
            except Exception as error:
                batch, self._waiting = batch + self._waiting, []
                for _, done in batch:
                    if not done.cancelled():
                        done.set_exception(error)
                break
            for (_, done), was_taken in zip(batch, taken, strict=True):
                if not done.cancelled():
                    done.set_result(was_taken)
        self._writer = None

    async def _let_ready_work_finish(self) -> None:
        """A transaction costs as much as ten results, so replies that have arrived already join this one."""
        count = 0
        while count < len(self._waiting) < MAX_BATCH:
            count = len(self._waiting)
            # A reply takes one turn of the loop to be read, and another to be scored.
            await asyncio.sleep(0)
            await asyncio.sleep(0)

    async def _record(self, updates: list[ExecutionUpdate]) -> list[bool]:
        return await self.transact(lambda db: record(db, self.run_id, updates))

    async def _persist(
        self, connect: Callable[[], AbstractContextManager[Connection]], work: Callable[[Connection], Result]
    ) -> Result:
        def connected() -> Result:
            with connect() as db:
                return work(db)

        deadline = None
        while True:
            try:
                return await asyncio.get_running_loop().run_in_executor(self._thread, connected)
            except StoreError as error:
                deadline = deadline or time.monotonic() + self._patience_secs
                if not error.may_pass or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(TIMINGS.store_retry)


def stored_form(job: Job, score: Score | None, secrets: Secrets, *, redact: bool) -> ExecutionUpdate:
    """Gives the job's progress as it may be stored. Every result passes here."""
    reply = secrets.scrub(job.reply)
    attempts, score = secrets.scrub_records([job.unsaved, score], _IDENTIFIERS)
    actual = shown = None
    if redact:
        actual = _REDACTED if reply else None
        attempts = list(map(_without_bodies, attempts))
    elif reply:
        actual, shown = dump(reply), preview(reply.text, reply.structured, reply.tool_calls)
    return ExecutionUpdate(
        position=job.position,
        earlier_attempt_count=job.attempt_count,
        attempts=attempts,
        usage=job.usage,
        latency_ms=job.latency_ms,
        actual=actual,
        reply_preview=shown,
        score=score,
        judge_usage=job.judge_usage,
        simulated_user_usage=job.simulated_user_usage,
        replaces_results=bool(score and job.earlier_results),
    )


def _without_bodies(attempt: Attempt) -> Attempt:
    names = (name for name in ("error_body", "teardown_error_body") if getattr(attempt, name) is not None)
    markers: JsonObject = dict.fromkeys(names, SUMMARY_MARKER)
    return replace(attempt, **markers)
