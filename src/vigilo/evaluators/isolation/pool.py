"""As many child processes as the work needs. Each runs one evaluation at a time, so a crash costs only that one."""

import asyncio
import os
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass

from vigilo.evaluators.findings import errored, one_line, raised
from vigilo.evaluators.isolation import child as remote
from vigilo.evaluators.isolation.child import Recipe
from vigilo.evaluators.isolation.process import LOAD_TIMEOUT_SECS, Child, ChildGoneError
from vigilo.model.finding import Evaluation

_TICK_SECS = 0.05
_QUICK_SECS = 0.001
"""While evaluations average less than this, another process would cost more than it saves."""
_SLOW_TICKS_TO_GROW = 2
_MAX_CHILDREN = 64
"""Each is a whole interpreter, so a high concurrency must not be taken for leave to fill the memory."""


@dataclass(slots=True)
class _Job:
    recipe: Recipe
    question: bytes
    answer: asyncio.Future[Evaluation]


class ChildPool:
    """Starts with one child, and adds more, up to `limit`, while slow evaluations keep others waiting."""

    def __init__(self, limit: int, timeout: float, spare: Callable[[], Child | None]) -> None:
        self._limit = min(limit, _MAX_CHILDREN)
        self._timeout = timeout
        self._spare = spare
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._workers: list[_Worker] = []
        self._supervisor: asyncio.Task[None] | None = None
        self._recent_secs: list[float] = []

    def submit(self, recipe: Recipe, question: bytes) -> asyncio.Future[Evaluation]:
        """`question` is a pickle of the case, the reply and their ids."""
        loop = asyncio.get_running_loop()
        if self._supervisor is None:
            self._add_worker(self._spare())
            self._supervisor = loop.create_task(self._supervise())
        job = _Job(recipe, question, loop.create_future())
        self._jobs.put(job)
        return job.answer

    async def close(self) -> None:
        if self._supervisor is None:
            return
        self._supervisor.cancel()
        for worker in self._workers:
            worker.stop()
            self._jobs.put(None)
        while any(worker.is_alive() for worker in self._workers):
            await asyncio.sleep(0.005)
            for worker in self._workers:
                worker.stop()

    def _add_worker(self, child: Child | None = None) -> None:
        worker = _Worker(self._jobs, self._timeout, self._deliver, child)
        self._workers.append(worker)
        worker.start()

    def _deliver(self, job: _Job, evaluation: Evaluation, secs: float) -> None:
        self._recent_secs.append(secs)
        if not job.answer.done():
            job.answer.set_result(evaluation)

    async def _supervise(self) -> None:
        slow_ticks = 0
        while True:
            await asyncio.sleep(_TICK_SECS)
            for worker in self._workers:
                if child := worker.child:
                    child.kill_if_overdue()
            slow_ticks = slow_ticks + 1 if self._is_held_up() else 0
            self._recent_secs.clear()
            if slow_ticks >= _SLOW_TICKS_TO_GROW:
                for _ in range(min(self._useful_step(), self._jobs.qsize(), self._limit - len(self._workers))):
                    self._add_worker()
                slow_ticks = 0

    def _useful_step(self) -> int:
        cores = os.cpu_count() or 1
        computing = sum(child.is_computing for worker in self._workers if (child := worker.child))
        if computing * 2 >= len(self._workers):
            # More busy processes than cores would only push each other past the timeout.
            return cores - len(self._workers)
        # In steps, because processes that all start at once all start late.
        return max(len(self._workers), cores)

    def _is_held_up(self) -> bool:
        if self._jobs.empty() or any(worker.state == "loading" for worker in self._workers):
            return False
        if self._recent_secs:
            return sum(self._recent_secs) >= _QUICK_SECS * len(self._recent_secs)
        return all(worker.state == "evaluating" for worker in self._workers)


class _Worker(threading.Thread):
    """Feeds one child, and replaces it when it dies. Being a thread, it never waits on a busy event loop."""

    def __init__(
        self,
        jobs: queue.SimpleQueue[_Job | None],
        timeout: float,
        deliver: Callable[[_Job, Evaluation, float], None],
        child: Child | None,
    ) -> None:
        super().__init__(name="vigilo-evaluator", daemon=True)
        self.child = child
        self.state = "idle"
        self._jobs = jobs
        self._timeout = timeout
        self._deliver = deliver
        self._loop = asyncio.get_running_loop()
        self._stopping = False
        # Holding each recipe keeps its id from being reused.
        self._recipes: dict[int, Recipe] = {}

    def stop(self) -> None:
        self._stopping = True
        if self.state != "idle" and (child := self.child):
            child.kill()

    def run(self) -> None:
        while job := self._jobs.get():
            if self._stopping or job.answer.done():
                continue
            evaluation, secs = self._answer(job)
            self.state = "idle"
            if not self._stopping:
                self._loop.call_soon_threadsafe(self._deliver, job, evaluation, secs)
        if self.child:
            self.child.close()

    def _answer(self, job: _Job) -> tuple[Evaluation, float]:
        try:
            return self._ask(job)
        except ChildGoneError as gone:
            if not gone.timed_out:
                return errored("the evaluator's process died", detail=f"It {gone}."), 0.0
            if self.state == "loading":
                return errored(f"the evaluator took more than {LOAD_TIMEOUT_SECS:g} s to load"), 0.0
            return self._too_slow(), self._timeout
        except OSError as error:
            return errored("the evaluator's process could not be started", detail=one_line(error)), 0.0
        except Exception as error:
            return raised(error), 0.0

    def _ask(self, job: _Job) -> tuple[Evaluation, float]:
        key = id(job.recipe)
        if self.child is None or not self.child.is_alive:
            self.state = "loading"
            self._recipes.clear()
            self.child = Child()
        if key not in self._recipes:
            self.state = "loading"
            if failure := self.child.call(remote.install, key, job.recipe, timeout=LOAD_TIMEOUT_SECS):
                return failure, 0.0
            self._recipes[key] = job.recipe
        self.state = "evaluating"
        evaluation, secs = self.child.call(remote.evaluate, key, job.question, timeout=self._timeout)
        return evaluation if secs <= self._timeout else self._too_slow(), secs

    def _too_slow(self) -> Evaluation:
        remedy = "`defaults.evaluator_timeout_secs` sets the limit."
        return errored(f"the evaluator timed out after {self._timeout:g} s", detail=remedy)
