"""Drawing executions for people to label, and storing a file of their labels."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from vigilo.evaluators.builtins.common.text import composed
from vigilo.loading.datasets.ids import id_and_name
from vigilo.loading.labels import LabelRow
from vigilo.model.config import quote
from vigilo.model.errors import InputError, Problem, Problems
from vigilo.model.execution import Execution
from vigilo.model.jsonvalue import dump
from vigilo.model.review import Label, label_by
from vigilo.model.run import RunDocument
from vigilo.policy.redaction import is_redacted
from vigilo.policy.review import first_drawn
from vigilo.runner.prepare.past_runs import PastRun
from vigilo.store import reviews
from vigilo.store.engine.database import Store
from vigilo.store.read import records
from vigilo.store.reviews import ReplyPlace
from vigilo.support.secrets import Secrets
from vigilo.support.spreadsheets import may_be_retyped, unescaped
from vigilo.support.timings import now

# A spreadsheet may change line ends, quotes and whatever is not ASCII.
_UNRELIABLE = re.compile("[^A-Za-z0-9]+")
# These are the letters beyond the Latin alphabet. A spreadsheet keeps them all, or none.
_OTHER_SCRIPTS = re.compile(r"[^\W\x00-\u036f]")

_Places: TypeAlias = Mapping[tuple[str, int], ReplyPlace]
"""A run's executions, by their case's id and their trial."""


@dataclass(frozen=True, slots=True)
class Imported:
    """What `review import --json` prints."""

    run_id: str
    imported_count: int
    changed_count: int
    """These took the place of the opposite label by the same reviewer."""


def draw(store: Store, run: RunDocument, size: int) -> list[int]:
    """Remembers a random draw, and gives its positions in order."""
    PastRun(run, store).require_finished()
    with store.reading() as db:
        drawn = first_drawn(reviews.candidates(db, run.run_id), size)
    if not drawn:
        message = f"run {run.short_id} has no case that passed or failed, so there is nothing to review"
        raise InputError(Problem(message, f"See why with `vigilo run status {run.short_id}`."))
    with store.writing() as db:
        reviews.mark_drawn(db, (each.reply_id for each in drawn))
    return [each.position for each in drawn]


def secrets_of(run: RunDocument) -> Secrets:
    """Knows the variables that the run's profile names and this process has, since a note may quote a server's log."""
    secrets = Secrets(os.environ)
    secrets.resolve_if_possible(dump(run.profile_snapshot))
    return secrets


def import_labels(
    store: Store,
    run: RunDocument,
    rows: Iterable[LabelRow],
    problems: Problems,
    *,
    reviewer: str | None,
    shown_reply: Callable[[Execution], str],
) -> Imported:
    """Stores every label or, if there is any problem, none. `reviewer` is for the rows that name none."""
    with store.reading() as db:
        places = {(each.case_id, each.trial): each for each in reviews.reply_places(db, run.run_id)}
    given: dict[tuple[str, str | None], LabelRow] = {}
    seen: list[tuple[int, LabelRow]] = []
    for row in rows:
        try:
            place = _place_of(row, run, places)
        except InputError as error:
            problems.extend(error.problems, row.locate)
            continue
        if place.reply_id is None:
            message = f"case {quote(row.case)} has no reply in run {run.short_id}, so its label is left out"
            problems.warn_shared("no reply", Problem(message, "Label it in a run that has one."), row.locate)
            continue
        key = (place.reply_id, row.reviewer or reviewer)
        if key in given and given[key].label != row.label:
            message = f"an earlier row gives case {quote(row.case)} the other label"
            problems.add(Problem(message, "Delete one, or name their reviewers in a `reviewer` column."), row.locate)
        given[key] = row
        if row.shown_reply is not None:
            seen.append((place.position, row))
    shown = records.scan_at(store, run.run_id, [position for position, _ in seen])
    for (_, row), execution in zip(seen, shown, strict=True):
        if _differ(row.shown_reply or "", shown_reply(execution)):
            _note_other_reply(row, run, problems, is_kept=not is_redacted(execution.actual))
    problems.raise_if_any()

    created_at, secrets = now(), secrets_of(run)
    labels, changed_count = [], 0
    with store.writing() as db:
        earlier = reviews.labels_of(db, {reply_id for reply_id, _ in given})
        for (reply_id, by), row in given.items():
            old = label_by(earlier.get(reply_id, ()), by)
            changed_count += old is not None and old.label != row.label
            # A new sample has no notes, and confirming a label must not erase its reason.
            note = secrets.scrub(row.note) or (old.note if old and old.label == row.label else None)
            labels.append((reply_id, Label(label=row.label, note=note, reviewer=by, created_at=created_at)))
        reviews.add_labels(db, labels)
    return Imported(run.run_id, len(labels), changed_count)


def _note_other_reply(row: LabelRow, run: RunDocument, problems: Problems, *, is_kept: bool) -> None:
    """A sample has a `trial`, and spells a reply as Vigilo does. Any other file may only spell it differently."""
    what = f"the reply that case {quote(row.case)} got in run {run.short_id}"
    remedy = "Import the file into the run that it was drawn from. If the cell was edited, delete its column."
    if row.trial is None or not is_kept:
        problems.warn_shared("other reply", Problem(f"this may not be {what}", remedy, ("reply",)), row.locate)
    else:
        problems.add(Problem(f"this is not {what}", remedy, ("reply",)), row.locate)


def _place_of(row: LabelRow, run: RunDocument, places: _Places) -> ReplyPlace:
    case_ids = (id_and_name(text)[0] for text in (unescaped(row.case), row.case, row.case.strip()))
    if not (case_id := next((each for each in case_ids if (each, 1) in places), None)):
        remedy = "Give its id as the dataset spells it, and name the run that has it."
        raise InputError(Problem(f"run {run.short_id} has no case {quote(row.case)}", remedy, ("case",)))
    trial = 1 if row.trial is None and run.trials == 1 else row.trial
    if trial is None or (case_id, trial) not in places:
        message = "the row does not say which trial it labels" if trial is None else f"there is no trial {trial}"
        remedy = f"Give a number from 1 to {run.trials}." if run.trials > 1 else "The run has one trial of each case."
        raise InputError(Problem(message, remedy, ("trial",)))
    return places[case_id, trial]


def _differ(returned: str, written: str) -> bool:
    """Whether a cell holds another reply, and not the same one as a spreadsheet saves it."""
    if may_be_retyped(written):
        return False
    letters, own_letters = (_OTHER_SCRIPTS.findall(composed(each)) for each in (returned, written))
    return _UNRELIABLE.sub("", returned) != _UNRELIABLE.sub("", written) or letters not in ([], own_letters)
