"""Earlier runs, in the store or exported, as a baseline, a comparison or a rescore reads them."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import merge
from itertools import pairwise, repeat
from pathlib import Path

from vigilo.loading.export import read_export, skim_export
from vigilo.model.case import Case, CaseDigests
from vigilo.model.comparison import CaseOutcome
from vigilo.model.errors import InputError, Problem
from vigilo.model.execution import Execution, ExecutionFacts
from vigilo.model.jsonvalue import dump
from vigilo.model.output import preview
from vigilo.model.run import RunDocument, is_stopped_by_baseline, is_summary_mode, lacks_source_replies
from vigilo.policy.comparison.regression import case_outcomes
from vigilo.policy.identity import case_digests, labels_read
from vigilo.policy.redaction import is_redacted
from vigilo.store.engine.database import Store
from vigilo.store.read import records, runs, totals
from vigilo.support.spool import Spool

_EXPORT_SUFFIXES = (".jsonl", ".ndjson", ".json")


@dataclass(frozen=True, slots=True)
class PastRun:
    document: RunDocument
    store: Store
    file: Path | None = None

    @property
    def address(self) -> str:
        """What finds this same run again, from any folder."""
        return str(self.file.absolute()) if self.file else self.document.run_id

    def executions(self) -> Iterator[Execution]:
        return read_export(self.file)[1] if self.file else records.scan(self.store, self.document.run_id)

    def executions_json(self) -> Iterator[bytes]:
        if self.file:
            return (dump(each).encode() for each in self.executions())
        return records.scan_json(self.store, self.document.run_id)

    def outcomes(self, other_dataset_hash: str | None) -> Iterable[CaseOutcome]:
        """In order of case id, to be read once, for pairing with a run of the given dataset."""
        if self.file:
            return self.copy_outcomes(other_dataset_hash)
        return case_outcomes(self._facts(other_dataset_hash), self.document.trials)

    def copy_outcomes(self, other_dataset_hash: str | None) -> Spool[CaseOutcome]:
        """In order of case id. An export is read to its end here, so a truncated one is refused before any use."""
        outcomes = Spool(CaseOutcome)
        for outcome in case_outcomes(self._facts(other_dataset_hash), self.document.trials):
            outcomes[outcome.case_id] = outcome
        return outcomes

    def dataset_keys(self) -> Iterator[str]:
        """Gives what `totals.dataset_keys` does. An export lacks the cases outside its filter, so it gives nothing."""
        if not self.file:
            with self.store.reading() as db:
                yield from totals.dataset_keys(db, self.document.dataset.dataset_hash)

    def shares_replies_with(self, other: "PastRun") -> bool:
        """A reply keeps its attempt's id in every retry, rescore and export, whatever was deleted or edited."""
        one, another = self.document, other.document
        if one.run_id == another.run_id:
            return True
        if one.kind == another.kind == "test":
            return False
        return any(
            left == right for left, right in pairwise(merge(self._sorted_reply_ids(), other._sorted_reply_ids()))
        )

    def _sorted_reply_ids(self) -> Spool[str]:
        ids = Spool(str)
        for each in self._reply_ids():
            ids[each] = each
        return ids

    def _reply_ids(self) -> Iterator[str]:
        if self.file:
            yield from filter(None, (each.reply_id for each in self.executions()))
            return
        with self.store.reading() as db:
            yield from totals.reply_ids(db, self.document.run_id)

    def _facts(self, other_dataset_hash: str | None) -> Iterator[ExecutionFacts]:
        # Within one dataset no case differs, so the cost of telling how is spared.
        with_digests = other_dataset_hash != self.document.dataset.dataset_hash
        if self.file:
            executions = self.executions() if with_digests else skim_export(self.file, "actual", "tags")
            yield from map(_facts_of, executions, repeat(with_digests))
            return
        with self.store.reading() as db:
            yield from totals.facts(db, self.document.run_id, by_case_id=True, with_digests=with_digests)

    def require_whole(self) -> None:
        """An export's first line can say "pass" although the rest of it is missing."""
        if self.file:
            deque(skim_export(self.file), maxlen=0)

    def require_finished(self) -> None:
        run = self.document
        if not run.finished:
            remedy = f"Finish it with `vigilo run resume {run.short_id}`{' and export it again' if self.file else ''}."
            raise InputError(Problem(f"run {run.short_id} is not finished", remedy, file=self._file_name))

    def require_completed(self) -> None:
        self.require_finished()
        run = self.document
        if run.status != "completed":
            message = f"run {run.short_id} was cut short ({run.status}), so it cannot be compared"
            retry = f"vigilo run retry {run.short_id}{' --baseline none' if is_stopped_by_baseline(run) else ''}"
            remedy = f"Complete it with `{retry}`, and use the new run."
            raise InputError(Problem(message, remedy, file=self._file_name))

    def require_all_replies(self) -> None:
        """Finished, and holding every reply that was given. Asking for one again would re-roll the answer."""
        self.require_finished()
        run = self.document
        if lacks_source_replies(run):
            remedy = f"Rescore run {run.source_run_id} again. That calls no agent."
            raise InputError(Problem(f"run {run.short_id} is a rescore that was cut short", remedy))

    def require_unredacted(self, remedy: str) -> None:
        run = self.document
        if is_summary_mode(run):
            message = f"run {run.short_id} has no replies to rescore: `persistence.mode: summary` redacted them"
            raise InputError(Problem(message, remedy))

    def require_recorded_replies(self) -> None:
        """A stored run of recorded replies must still hold those that it did not read, if they are to be read now."""
        with self.store.reading() as db:
            if records.lacks_recorded_replies(db, self.document.run_id):
                message = f"run {self.document.short_id} has not kept the recorded replies that it did not get to"
                remedy = "Run the dataset again with `vigilo run test`. Summary mode and rescores keep no unread reply."
                raise InputError(Problem(message, remedy))

    @property
    def _file_name(self) -> str | None:
        return str(self.file) if self.file else None


def find_run(store: Store, name: str, *, decides_gate: bool = True) -> PastRun:
    """`name` is an export's path, or anything that names a stored run."""
    path = Path(name)
    looks_like_file = path.suffix.lower() in _EXPORT_SUFFIXES
    exists = os.path.exists(name)  # `Path` would raise for a label that is too long to be a file's name.
    if exists and path.is_fifo():
        raise InputError(Problem("this is a pipe, and an export is read twice", "Save it to a file first.", file=name))
    is_file = exists and path.is_file()
    if not (looks_like_file and is_file):
        try:
            with store.reading() as db:
                return PastRun(runs.document(db, name, decides_gate=decides_gate), store)
        except InputError:
            if not (looks_like_file or is_file):
                raise
    return PastRun(read_export(path)[0], store, path)


def case_of(execution: Execution) -> Case:
    """The execution must not be redacted."""
    return Case(
        id=execution.case_id,
        name=execution.case_name,
        task_type=execution.task_type,
        case_group=execution.case_group,
        input=execution.input_payload,
        expected=execution.expected_output,
        context=execution.case_context,
        tags=execution.tags,
        metadata=execution.case_metadata,
        user=execution.case_user,
    )


def _digests_of(execution: Execution) -> CaseDigests | None:
    if is_redacted(execution.tags):
        return execution.case_digests
    return case_digests(case_of(execution), labels_read(each["config"] for each in execution.evaluator_manifest))


def _facts_of(execution: Execution, with_digests: bool) -> ExecutionFacts:
    actual, attempts, shown = execution.actual, execution.attempts, None
    if isinstance(actual, dict) and not is_redacted(actual):
        shown = preview(actual.get("text"), actual.get("structured"), actual.get("tool_calls"))
    failed_count = 0
    for attempt in attempts:
        failed_count += (attempt.status == "failed") + attempt.restart_count
    return ExecutionFacts(
        execution.position,
        execution.case_id,
        execution.case_name,
        execution.case_hash,
        execution.plan_hash,
        execution.verdict,
        execution.cause,
        execution.aggregate_score,
        execution.dimension_scores,
        tuple(execution.dimension_policies),
        execution.failed_by_blocking,
        execution.evaluator_error_count,
        execution.rule_ids,
        execution.tags if isinstance(execution.tags, list) else [],
        execution.tag_digests,
        shown,
        actual is not None,
        execution.latency_ms,
        execution.usage,
        execution.judge_usage,
        failed_count,
        _digests_of(execution) if with_digests else None,
        attempts[-1].first_token_ms if attempts else None,
        execution.simulated_user_usage,
    )
