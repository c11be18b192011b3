"""The one way from a pending execution to a stored verdict, for every command and for workers."""

import asyncio
import random
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from vigilo.evaluators.host import EvaluatorHost, Panel
from vigilo.model.case import AttemptIds
from vigilo.model.execution import Verdict
from vigilo.model.finding import Evaluation
from vigilo.model.output import AgentOutput
from vigilo.policy.retry import backoff_secs, stands, with_earlier_failures
from vigilo.policy.scoring.verdict import Score, Scorer, earlier_findings
from vigilo.runner.engine import batch_writer
from vigilo.runner.engine.batch_writer import BatchWriter
from vigilo.runner.engine.capacity import Capacity, Reservation
from vigilo.runner.engine.replies import AgentReplies, Replies
from vigilo.runner.prepare.bound_profile import BoundProfile
from vigilo.store.read.records import Job
from vigilo.support.timings import TIMINGS
from vigilo.targets.http.client import AgentClient

# An evaluation that takes longer than this is worth a commit of its own, which lets the next call start.
QUICK_EVALUATION_SECS = 0.05


class Pipeline:
    def __init__(
        self, bound: BoundProfile, writer: BatchWriter, host: EvaluatorHost, replies: Replies, capacity: Capacity
    ) -> None:
        self.verdicts: Counter[Verdict] = Counter()
        """Those committed here, for showing progress. The gate reads the store."""
        self.on_verdict: Callable[[int], None] = lambda _position: None
        self._writer = writer
        self._replies = replies
        self._capacity = capacity
        self._redact = bound.redacts
        self._secrets = bound.secrets
        self._host = host
        self._plans = bound.plans
        self._judging = [
            (
                host.panel(plan.evaluators),
                Scorer(plan.plan, [each.required for each in plan.evaluators], bound.profile.persistence),
            )
            for plan in bound.plans
        ]
        self._halted = asyncio.Event()
        self._scopes: set[asyncio.Timeout] = set()

    @property
    def stop_reason(self) -> str | None:
        """Why the whole run should fail now."""
        return self._replies.stop_reason

    def halt(self, grace_secs: float) -> None:
        """Starts nothing new, and abandons whatever is still under way after the grace."""
        self._halted.set()
        deadline = asyncio.get_running_loop().time() + grace_secs
        for scope in self._scopes:
            if (scope.when() or deadline) >= deadline and not scope.expired():
                scope.reschedule(deadline)

    async def run_pending(self, positions: range) -> bool:
        """Whether all of these executions now have a verdict. Several ranges may be worked off at once."""
        if not await self._writer.is_unfinished():
            return False
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as scope, asyncio.TaskGroup() as background:
                    self._scopes.add(scope)
                    watcher = background.create_task(self._halt_if_run_ends())
                    try:
                        return await self._sweep_until_clear(positions)
                    finally:
                        self._scopes.discard(scope)
                        watcher.cancel()
        except ExceptionGroup as errors:
            raise _first(errors) from None
        return False

    async def _halt_if_run_ends(self) -> None:
        while True:
            await asyncio.sleep(TIMINGS.cancel_poll)
            if not await self._writer.is_unfinished():
                self.halt(0)

    async def _sweep_until_clear(self, positions: range) -> bool:
        """A sweep can leave some behind: replies that found the backlog full, and steps that another writer beat."""
        while page := await self._writer.pending(positions):
            if self._halted.is_set():
                return False
            async with asyncio.TaskGroup() as tasks:
                while page and not self._halted.is_set():
                    next_page = tasks.create_task(self._writer.pending(range(page[-1].position + 1, positions.stop)))
                    for job in page:
                        reservation = await self._capacity.admit(
                            has_reply=job.reply is not None or self._replies.are_stored
                        )
                        if self._halted.is_set():
                            reservation.leave()
                            break
                        tasks.create_task(self._execute(job, reservation)).add_done_callback(reservation.leave)
                    page = await next_page
        return True

    async def _execute(self, job: Job, reservation: Reservation) -> None:
        if job.reply is None and not await self._obtain_reply(job, reservation):
            return
        if job.reply is None:
            await self._conclude(job, batch_writer.no_reply(job.unsaved))
            return
        panel, scorer = self._judging[job.plan_number]
        ids = AttemptIds(self._writer.run_id, job.execution_id, job.attempt_id, job.trial)
        evaluations: list[Evaluation] | None
        if job.earlier_results:
            evaluations = await self._redo_errors(job, job.reply, ids)
        # A redacted reply is not stored, so its slot stays taken until the verdict is.
        elif panel.inline or self._redact or self._replies.are_stored or not job.unsaved:
            evaluations = await panel.evaluate(job.case, job.reply, ids)
        else:
            evaluations = await self._evaluate_aside(job, job.reply, reservation, panel, ids)
        if evaluations is not None:
            score = scorer.score(evaluations, truncated=job.reply.metadata.get("truncated") is True)
            job.judge_usage = sum((each.judge_usage for each in evaluations if each.judge_usage), job.judge_usage)
            await self._conclude(job, score)

    async def _redo_errors(self, job: Job, reply: AgentOutput, ids: AttemptIds) -> list[Evaluation]:
        evaluators, found = self._plans[job.plan_number].evaluators, earlier_findings(job.earlier_results)
        undone = [each for each in evaluators if not stands(found[each.binding.key])]
        for evaluator, redone in zip(
            undone, await self._host.panel(undone).evaluate(job.case, reply, ids), strict=True
        ):
            found[evaluator.binding.key] = with_earlier_failures(redone, found[evaluator.binding.key])
        return [found[each.binding.key] for each in evaluators]

    async def _obtain_reply(self, job: Job, reservation: Reservation) -> bool:
        """True once there is a reply or no more hope of one. False if the job is left for later, or for another."""
        while not self._halted.is_set():
            settled = await self._replies.fetch(job)
            if self._replies.stop_reason:
                self.halt(TIMINGS.stop_grace)
            if settled:
                return True
            if not await self._save(job):
                return False
            reservation.free_slot()
            with suppress(TimeoutError):
                await asyncio.wait_for(
                    self._halted.wait(), backoff_secs(job.attempt_count, random.random(), TIMINGS.first_backoff)
                )
            await reservation.take_slot()
        return False

    async def _evaluate_aside(
        self, job: Job, reply: AgentOutput, reservation: Reservation, panel: Panel, ids: AttemptIds
    ) -> list[Evaluation] | None:
        """Evaluates without holding up the next call. None if the job is left for a later sweep."""
        if not await reservation.join_backlog():
            await self._save(job)
            return None
        saving: list[asyncio.Future[bool]] = []

        def save_reply() -> None:
            saving.append(self._save(job))
            saving[0].add_done_callback(partial(_end_call, reservation))

        timer = asyncio.get_running_loop().call_later(0 if panel.calls_judge else QUICK_EVALUATION_SECS, save_reply)
        try:
            evaluations = await panel.evaluate(job.case, reply, ids)
        except asyncio.CancelledError:
            if not saving:
                save_reply()
            raise
        finally:
            timer.cancel()
        return evaluations if not saving or await saving[0] else None

    def _save(self, job: Job, score: Score | None = None) -> asyncio.Future[bool]:
        return self._writer.commit(batch_writer.step(job, score, self._secrets, redact=self._redact))

    async def _conclude(self, job: Job, score: Score) -> None:
        if await self._save(job, score):
            self.verdicts[score.verdict] += 1
        self.on_verdict(job.position)


@asynccontextmanager
async def open_pipeline(
    bound: BoundProfile, writer: BatchWriter, capacity: Capacity, replies: Replies | None = None
) -> AsyncIterator[Pipeline]:
    """Replies come from the profile's agent unless given."""
    profile, secrets, concurrency = bound.profile, bound.secrets, capacity.concurrency
    async with AsyncExitStack() as opened:
        await opened.enter_async_context(writer)
        if replies is None:
            client = AgentClient(profile.agent, profile.defaults, secrets, concurrency=concurrency)
            await opened.enter_async_context(client)
            replies = AgentReplies(client, writer.run_id, profile.defaults.max_attempts)
        host = EvaluatorHost(bound.catalog, profile.defaults, secrets, concurrency=concurrency)
        yield Pipeline(bound, writer, await opened.enter_async_context(host), replies, capacity)


def _end_call(reservation: Reservation, saved: asyncio.Future[bool]) -> None:
    if not saved.cancelled() and not saved.exception():
        reservation.end_call()


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
