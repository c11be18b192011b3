"""The one way from a pending execution to a stored verdict, for every command and for workers."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import TypeAlias
from uuid import uuid4

from vigilo.attempt.caller import Caller, open_caller
from vigilo.attempt.run import AttemptResult
from vigilo.evaluators.bound import BoundEvaluator
from vigilo.evaluators.host import EvaluatorHost, PlanEvaluators
from vigilo.model.attempt import Attempt, Usage
from vigilo.model.case import AttemptIds, RecordedCase
from vigilo.model.execution import NEVER_CALLED, Verdict
from vigilo.model.finding import Evaluation
from vigilo.model.output import AgentOutput
from vigilo.policy.identity import judgement_key
from vigilo.policy.retry import is_locked_out, met_spending_cap, root_kind, stands, with_earlier_failures
from vigilo.policy.scoring.plan import Plan
from vigilo.policy.scoring.verdict import Score, Scorer, earlier_findings
from vigilo.policy.stopping import OutageRule, RunTotals, StopRule
from vigilo.runner.engine.batch_writer import BatchWriter, stored_form
from vigilo.runner.engine.capacity import Capacity, Reservation
from vigilo.runner.engine.fail_fast import FailFast
from vigilo.runner.engine.spending_cap import SpendingCap
from vigilo.runner.prepare.bound_profile import BoundProfile, manifest_of
from vigilo.runner.prepare.stored_replies import StoredReply
from vigilo.store.read import runs
from vigilo.store.read.jobs import Job
from vigilo.support.spool import Spool
from vigilo.support.timings import TIMINGS
from vigilo.targets.replies.failures import error_message
from vigilo.targets.replies.stored import restored

# An evaluation that takes longer than this is worth a commit of its own, which lets the next call start.
QUICK_EVALUATION_SECS = 0.05

_Judging: TypeAlias = tuple[list[BoundEvaluator], PlanEvaluators, Scorer]
_Findings: TypeAlias = dict[str, Evaluation]


class Pipeline:
    """Gets each job's reply, evaluates and scores it, and commits the result. Nothing else changes a job."""

    def __init__(
        self,
        bound: BoundProfile,
        writer: BatchWriter,
        host: EvaluatorHost,
        caller: Caller | None,
        replies: Spool[StoredReply] | None,
        capacity: Capacity,
        cap: SpendingCap | None,
        fail_fast: FailFast | None,
    ) -> None:
        """A rescore has `replies`, by position, and every other run has a `caller`."""
        self.verdicts: Counter[Verdict] = Counter()
        """These count what was committed here, to show progress. The gate reads the store."""
        self.stop_reason: str | None = None
        """A stop rule sets this once the whole run should fail."""
        self.on_verdict: Callable[[int], None] = lambda _position: None
        self._writer = writer
        self._caller, self._replies = caller, replies
        self._rescores = replies is not None
        """A crash loses no reply that is stored already, so none needs to wait for a slot."""
        self._is_recorded = bound.profile.agent.recorded
        self._totals = RunTotals()
        self._stop_rules: list[StopRule] = [OutageRule()]
        self._capacity = capacity
        self._cap, self._fail_fast = cap, fail_fast
        self._keeps_slots = bool(cap or fail_fast)
        """Calls that ran ahead of their verdicts would spend what these two are there to save."""
        self._redact = bound.redacts
        self._secrets = bound.secrets
        self._host = host
        self._bound = bound
        self._judging = [self._judging_of(plan.plan, plan.evaluators) for plan in bound.plans]
        self._halted = asyncio.Event()
        self._scopes: set[asyncio.Timeout] = set()
        self._halt_if_capped_or_failed()

    def halt(self, grace_secs: float) -> None:
        """Starts nothing new, and abandons whatever is still under way after the grace."""
        self._halted.set()
        deadline = asyncio.get_running_loop().time() + grace_secs
        for scope in self._scopes:
            if (scope.when() or deadline) >= deadline and not scope.expired():
                scope.reschedule(deadline)

    async def run_pending(self, positions: Sequence[int]) -> bool:
        """Gives whether all of these executions now have a verdict. Several ranges may be run at once."""
        if not await self._writer.is_unfinished():
            return False
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as scope, asyncio.TaskGroup() as background:
                    self._scopes.add(scope)
                    watcher = background.create_task(self._halt_if_run_ends())
                    try:
                        return await self._run_until_done(positions)
                    finally:
                        self._scopes.discard(scope)
                        watcher.cancel()
        except ExceptionGroup as errors:
            raise _first(errors) from None
        return False

    def _halt_if_capped_or_failed(self) -> None:
        """Starts nothing new if the cap or the gate says so. Calls under way are paid for, so they may finish."""
        if self._cap and self._cap.stop:
            self.stop_reason = self.stop_reason or self._cap.stop.reason
            # A rescore goes on to store every reply, which costs nothing, so that a retry can finish it.
            if not self._rescores:
                self._halted.set()
        if self._fail_fast and self._fail_fast.failure:
            self._halted.set()

    async def _halt_if_run_ends(self) -> None:
        while True:
            await asyncio.sleep(TIMINGS.cancel_poll)
            if not await self._writer.is_unfinished():
                self.halt(0)

    async def _run_until_done(self, positions: Sequence[int]) -> bool:
        """A pass can leave some behind: replies that found the backlog full, and updates that another writer beat."""
        while True:
            page, rest = await self._writer.pending(positions)
            if not page or self._halted.is_set() or self.stop_reason:
                return not page
            async with asyncio.TaskGroup() as tasks:
                while page and not self._halted.is_set():
                    next_page = tasks.create_task(self._writer.pending(rest))
                    for job in page:
                        has_reply = job.reply is not None or self._rescores
                        reservation = await self._capacity.admit(needs_slot=self._keeps_slots or not has_reply)
                        if self._halted.is_set():
                            reservation.leave()
                            break
                        tasks.create_task(self._execute(job, reservation)).add_done_callback(reservation.leave)
                    page, rest = await next_page

    async def _execute(self, job: Job, reservation: Reservation) -> None:
        is_ready = job.reply is not None or await self._obtain_reply(job, reservation)
        if score := await self._score(job, reservation) if is_ready else None:
            await self._conclude(job, score)
        self._halt_if_capped_or_failed()

    async def _score(self, job: Job, reservation: Reservation) -> Score | None:
        """Gives None if the job is left for later."""
        if job.reply is None:
            cause = job.unsaved[-1].error if job.unsaved else NEVER_CALLED
            return Score("error", cause, None, {}, [], False, 0, [])
        bound, evaluators, scorer = self._with_own_checks(job) if job.checks else self._judging[job.plan_number]
        ids = AttemptIds(self._writer.run_id, job.execution_id, job.attempt_id, job.trial)
        truncated = job.reply.metadata.get("truncated") is True
        evaluations: list[Evaluation] | None
        if job.earlier_results:
            found = earlier_findings(job.earlier_results, truncated=truncated)
            evaluations = await self._evaluate_rest(job, job.reply, bound, ids, found)
        elif self._replies is not None and evaluators.calls_judge:
            found = _reuse(job, self._replies[job.position], bound)
            evaluations = await self._evaluate_rest(job, job.reply, bound, ids, found)
        # A redacted reply is not stored, so its slot stays taken until the verdict is.
        elif evaluators.inline or self._redact or self._rescores or not job.unsaved:
            evaluations = await evaluators.evaluate(job.case, job.reply, ids)
        else:
            evaluations = await self._evaluate_aside(job, job.reply, reservation, evaluators, ids)
        if evaluations is None:
            return None
        score = scorer.score(evaluations, truncated=truncated)
        job.judge_usage = sum((each.judge_usage for each in evaluations if each.judge_usage), job.judge_usage)
        if not (self._cap and self._cap.stop and evaluators.calls_judge and score.evaluator_error_count):
            return score
        # A judge may have been refused its call, and a verdict without it would stand in a retry.
        if self._redact:
            job.reply, job.latency_ms, job.unsaved = None, None, []
        await self._save(job)
        return None

    def _judging_of(self, plan: Plan, evaluators: list[BoundEvaluator]) -> _Judging:
        scorer = Scorer(plan, [each.required for each in evaluators], self._bound.profile.persistence)
        return evaluators, self._host.for_plan(evaluators), scorer

    def _with_own_checks(self, job: Job) -> _Judging:
        """A case's own checks are bound as they are needed, so that memory does not grow with the dataset."""
        shared = self._bound.plans[job.plan_number]
        own = [evaluator for _, evaluator in self._bound.bind_checks(shared, job.checks)]
        return self._judging_of(shared.plan.with_checks(each.binding for each in own), own + shared.evaluators)

    async def _evaluate_rest(
        self, job: Job, reply: AgentOutput, evaluators: list[BoundEvaluator], ids: AttemptIds, found: _Findings
    ) -> list[Evaluation]:
        """Asks only the evaluators that have not had their say in `found`."""
        earlier = {each: found.get(each.binding.key) or Evaluation([]) for each in evaluators}
        undone = [each for each in evaluators if not stands(earlier[each])]
        redone = await self._host.for_plan(undone).evaluate(job.case, reply, ids)
        for evaluator, evaluation in zip(undone, redone, strict=True):
            earlier[evaluator] = with_earlier_failures(evaluation, earlier[evaluator])
        return list(earlier.values())

    async def _obtain_reply(self, job: Job, reservation: Reservation) -> bool:
        """Gives True once there is a reply or no more hope of one, and False if the job is left for later."""
        if self._halted.is_set():
            return False
        if self._caller is None:
            assert self._replies is not None
            _restore(job, self._replies[job.position])
            return True

        def next_ids() -> AttemptIds:
            return AttemptIds(self._writer.run_id, job.execution_id, str(uuid4()), job.trial)

        if self._is_recorded:
            # A second try would read the same, and a failure that was recorded says nothing about the next case.
            _add_attempt(
                job, await self._caller.attempt(RecordedCase.of(job.case, reply=job.recorded_reply), next_ids())
            )
            return True
        back_off = partial(self._back_off, job, reservation)
        on_idle = None if self._keeps_slots else reservation.await_spans
        if self._cap and not await self._cap.allows_call():
            return False
        last = await self._caller.attempt_with_retries(job.case, next_ids, back_off, job.attempt_count, on_idle)
        if last is None:
            return False
        if met_spending_cap(last.attempt):
            # The case is left for a retry. What its conversation cost so far is kept.
            if last.attempt.usage != Usage():
                _add_attempt(job, last)
                await self._save(job)
            return False
        _add_attempt(job, last)
        self._totals.add(last.attempt)
        for rule in self._stop_rules:
            if not self.stop_reason and (stop := rule.check(self._totals)):
                self.stop_reason = stop.reason + self._refusal_text(last.attempt)
                self.halt(TIMINGS.stop_grace)
        return True

    def _refusal_text(self, attempt: Attempt) -> str:
        """Only the provider can say what is wrong with the account, and a report's example would cut that short."""
        is_refusal = is_locked_out(attempt) or root_kind(attempt) == "rejected"
        said = error_message(attempt.error_body) if is_refusal and not self._redact else ""
        return f". The server said: {said}" if said else ""

    async def _back_off(self, job: Job, reservation: Reservation, failed: AttemptResult, secs: float) -> bool:
        """Stores a failed attempt, and waits without a slot. Gives whether the next attempt should follow."""
        _add_attempt(job, failed)
        if not await self._save(job):
            return False
        reservation.free_slot()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._halted.wait(), secs)
        await reservation.take_slot()
        return not self._halted.is_set()

    async def _evaluate_aside(
        self, job: Job, reply: AgentOutput, reservation: Reservation, evaluators: PlanEvaluators, ids: AttemptIds
    ) -> list[Evaluation] | None:
        """Evaluates without holding up the next call. None if the job is left for a later pass."""
        if not await reservation.join_backlog():
            await self._save(job)
            return None
        saving: list[asyncio.Future[bool]] = []

        def save_reply() -> None:
            saving.append(self._save(job))
            if not self._keeps_slots:
                saving[0].add_done_callback(partial(_end_call, reservation))

        timer = asyncio.get_running_loop().call_later(
            0 if evaluators.calls_judge else QUICK_EVALUATION_SECS, save_reply
        )
        try:
            evaluations = await evaluators.evaluate(job.case, reply, ids)
        except asyncio.CancelledError:
            if not saving:
                save_reply()
            raise
        finally:
            timer.cancel()
        return evaluations if not saving or await saving[0] else None

    def _save(self, job: Job, score: Score | None = None) -> asyncio.Future[bool]:
        update = stored_form(job, score, self._secrets, redact=self._redact)
        job.attempt_count, job.unsaved = job.attempt_count + len(job.unsaved), []
        return self._writer.commit(update)

    async def _conclude(self, job: Job, score: Score) -> None:
        if await self._save(job, score):
            self.verdicts[score.verdict] += 1
        if self._fail_fast:
            await self._fail_fast.note_verdict(self._writer, job.position)
        self.on_verdict(job.position)


@asynccontextmanager
async def open_pipeline(
    bound: BoundProfile,
    writer: BatchWriter,
    capacity: Capacity,
    replies: Spool[StoredReply] | None = None,
    *,
    is_started: bool = False,
    fail_fast: FailFast | None = None,
) -> AsyncIterator[Pipeline]:
    """The profile's agent is called unless `replies` are given, by position. `open_caller` has `is_started`."""
    profile, secrets, concurrency = bound.profile, bound.secrets, capacity.concurrency
    async with AsyncExitStack() as opened:
        await opened.enter_async_context(writer)
        max_spend = await writer.read(lambda db: runs.document(db, writer.run_id).max_spend)
        cap = None if max_spend is None else SpendingCap(writer, max_spend)
        caller = None
        if replies is None:
            opening = open_caller(
                profile.agent,
                profile.defaults,
                secrets,
                concurrency,
                bound.functions,
                is_started=is_started,
                budget=cap,
            )
            caller = await opened.enter_async_context(opening)
        host = EvaluatorHost(bound.catalog, profile.defaults, secrets, concurrency=concurrency, budget=cap)
        yield Pipeline(bound, writer, await opened.enter_async_context(host), caller, replies, capacity, cap, fail_fast)


def _add_attempt(job: Job, result: AttemptResult) -> None:
    attempt, job.reply = result
    job.unsaved.append(attempt)
    job.attempt_id = attempt.attempt_id
    job.usage += attempt.usage
    job.simulated_user_usage += attempt.simulated_user_usage
    if job.reply:
        job.latency_ms = attempt.latency_ms


def _restore(job: Job, stored: StoredReply) -> None:
    actual, job.unsaved, job.usage, job.latency_ms, *_ = stored
    job.simulated_user_usage = sum((each.simulated_user_usage for each in job.unsaved), Usage())
    job.reply = restored(actual, job.case) if actual else None
    job.attempt_id = job.unsaved[-1].attempt_id if job.unsaved else ""


def _reuse(job: Job, stored: StoredReply, evaluators: list[BoundEvaluator]) -> _Findings:
    """Gives the stored judgements that answer these evaluators' questions, and adds their cost to the job."""
    found, unused = {}, stored.judgements
    for binding in manifest_of([each for each in evaluators if each.judge and unused]):
        key = judgement_key(binding, job.case)
        if match := next((each for each in unused if each[0] == key), None):
            unused.remove(match)
            found[binding["id"]] = match[1]
    if found:
        job.judge_usage = stored.judge_usage
    return found


def _end_call(reservation: Reservation, saved: asyncio.Future[bool]) -> None:
    if not saved.cancelled() and not saved.exception():
        reservation.end_call()


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
