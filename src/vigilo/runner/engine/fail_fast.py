"""`--fail-fast`: the order in which a run's cases start, and the watch on its gate."""

import asyncio
import random
from array import array

from sqlalchemy import Connection

from vigilo.model.comparison import CaseOutcome
from vigilo.model.execution import ExecutionFacts
from vigilo.model.run import RunDocument
from vigilo.policy.gate.early_failure import EarlyFailure, GateForecast
from vigilo.policy.gate.tally import by_case
from vigilo.runner.engine.batch_writer import BatchWriter
from vigilo.runner.engine.finishing import gate_of, known_failures, pair_stored, stored_baseline
from vigilo.store.read import totals


class FailFast:
    """Watches a run's gate. It reads only what is stored, so a resumed run goes on with the same test."""

    def __init__(self, db: Connection, run: RunDocument) -> None:
        self._run_id, self._trials = run.run_id, run.trials
        draw = array("q", range(run.expected_execution_count // run.trials))
        random.Random(run.fail_fast_seed).shuffle(draw)
        self.positions = memoryview(array("q", (position for number in draw for position in self._positions(number))))
        """Executions must start in this order."""
        baseline_passes = {}

        def note(before: CaseOutcome, after: CaseOutcome) -> None:
            baseline_passes[after.position // run.trials] = before.passes

        if baseline := stored_baseline(db, run):
            pair_stored(db, run, baseline, note)
        cases = by_case(totals.facts(db, run.run_id))
        self._forecast = GateForecast(gate_of(run), known_failures(run), run.trials, cases, draw, baseline_passes)
        self._is_counted = bytearray(len(draw))
        self._due: set[int] = set()
        self._reading = asyncio.Lock()
        for case in by_case(totals.facts(db, run.run_id)):
            self._count(case)

    @property
    def failure(self) -> EarlyFailure | None:
        return self._forecast.failure

    async def note_verdict(self, writer: BatchWriter, position: int) -> None:
        """Returns once the stored verdict is counted. One read serves all that were stored before it began."""
        self._due.add(position // self._trials)
        async with self._reading:
            due, self._due = [position for number in self._due for position in self._positions(number)], set()
            facts = await writer.read(lambda db: list(totals.facts(db, self._run_id, positions=due))) if due else []
            for case in by_case(facts):
                self._count(case)

    def _positions(self, number: int) -> range:
        return range(number * self._trials, (number + 1) * self._trials)

    def _count(self, case: list[ExecutionFacts]) -> None:
        number = case[0].position // self._trials
        if all(fact.verdict for fact in case) and not self._is_counted[number]:
            self._is_counted[number] = True
            self._forecast.add(case)
