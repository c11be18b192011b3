"""A thread that takes jobs to one child process, and brings back the answers."""

import asyncio
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

from vigilo.evaluators.findings import errored, one_line, raised
from vigilo.isolation import child as remote
from vigilo.isolation.child import Recipe
from vigilo.isolation.process import LOAD_TIMEOUT_SECS, Child, ChildGoneError
from vigilo.model.finding import Evaluation

_MAX_BATCH = 32
_STREAK_TO_BATCH = 64
"""Jobs behind a slow one in its batch must wait for it, so an evaluator that is often slow gets no batches."""


@dataclass(slots=True)
class Job:
    recipe: Recipe
    question: bytes
    answer: asyncio.Future[Evaluation]


Timed: TypeAlias = tuple[Evaluation, float]


class Feeder(threading.Thread):
    """Replaces its child when that dies. Being a thread, it never waits on a busy event loop."""

    def __init__(
        self,
        jobs: queue.SimpleQueue[Job | None],
        timeout: float,
        answered: deque[tuple[Job, Timed]],
        deliver: Callable[[], None],
        child: Child | None,
    ) -> None:
        super().__init__(name="vigilo-evaluator", daemon=True)
        self.child = child
        self.state = "idle"
        self._jobs = jobs
        self._timeout = timeout
        self._answered = answered
        self._deliver = deliver
        self._loop = asyncio.get_running_loop()
        self._stopping = False
        self._quick_streak = 0
        # Holding each recipe keeps its id from being reused.
        self._recipes: dict[int, Recipe] = {}

    def stop(self) -> None:
        self._stopping = True
        if self.state != "idle" and (child := self.child):
            child.kill()

    def run(self) -> None:
        while first := self._jobs.get():
            if self._stopping or first.answer.done():
                continue
            batch = self._batch(first)
            unanswered = iter(batch)
            for answer in self._answers(batch):
                self._answered.append((next(unanswered), answer))
            self.state = "idle"
            for job in unanswered:
                self._jobs.put(job)
            if not self._stopping:
                self._loop.call_soon_threadsafe(self._deliver)
        if self.child:
            self.child.close()

    def _batch(self, first: Job) -> list[Job]:
        """Waking the child costs more than a quick evaluation, so while all are quick they travel together."""
        batch = [first]
        with suppress(queue.Empty):
            while self._quick_streak >= _STREAK_TO_BATCH and len(batch) < _MAX_BATCH:
                job = self._jobs.get_nowait()
                if job is None or id(job.recipe) not in self._recipes:
                    self._jobs.put(job)
                    break
                batch.append(job)
        return batch

    def _answers(self, batch: list[Job]) -> Iterator[Timed]:
        """To the first job, and to those after it until one is slow or ends the child."""
        try:
            yield from self._ask(batch)
        except Exception as error:
            self._quick_streak = 0
            yield self._explain(error)

    def _ask(self, batch: list[Job]) -> Iterator[Timed]:
        if self.child is None or not self.child.is_alive:
            self.state = "loading"
            self._recipes.clear()
            self.child = Child()
            batch = batch[:1]
        if id(recipe := batch[0].recipe) not in self._recipes:
            self.state = "loading"
            if failure := self.child.call(remote.install, id(recipe), recipe, timeout=LOAD_TIMEOUT_SECS):
                yield failure, 0.0
                return
            self._recipes[id(recipe)] = recipe
        self.state = "evaluating"
        questions = [(id(job.recipe), job.question) for job in batch]
        answers = self.child.stream(remote.evaluate, questions, timeout=self._timeout)
        for _ in batch:
            evaluation, secs = next(answers)
            yield evaluation if secs <= self._timeout else self._too_slow(), secs
            if secs >= remote.SLOW_SECS:
                self._quick_streak = 0
                return
            self._quick_streak += 1

    def _explain(self, error: Exception) -> Timed:
        if isinstance(error, OSError):
            return errored("the evaluator's process could not be started", detail=one_line(error)), 0.0
        if not isinstance(error, ChildGoneError):
            # Answers may be left in the pipe, and must not be taken for those to the next cases.
            if self.child:
                self.child.close()
            return raised(error), 0.0
        if not error.timed_out:
            return errored("the evaluator's process died", detail=f"It {error}."), 0.0
        if self.state == "loading":
            return errored(f"the evaluator took more than {LOAD_TIMEOUT_SECS:g} s to load"), 0.0
        return self._too_slow(), self._timeout

    def _too_slow(self) -> Evaluation:
        remedy = "`defaults.evaluator_timeout_secs` sets the limit."
        return errored(f"the evaluator timed out after {self._timeout:g} s", detail=remedy)
