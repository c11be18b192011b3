"""The copy of its baseline that a run carries."""

from collections.abc import Iterable, Iterator

from sqlalchemy import Connection, select

from vigilo.model.case import CaseDigests
from vigilo.model.comparison import CaseOutcome
from vigilo.model.jsonvalue import dump, load
from vigilo.store.engine.bulk import BATCH_SIZE, batches, insert_rows
from vigilo.store.engine.tables import baseline_cases


def add_baseline(db: Connection, run_id: str, outcomes: Iterable[CaseOutcome]) -> None:
    for batch in batches(outcomes):
        insert_rows(db, baseline_cases, [(run_id, outcome.case_id, dump(outcome._asdict())) for outcome in batch])


def baseline_of(db: Connection, run_id: str) -> Iterator[CaseOutcome]:
    """In order of case id."""
    query = select(baseline_cases.c.outcome).where(baseline_cases.c.run_id == run_id).order_by(baseline_cases.c.case_id)
    for outcome in db.scalars(query.execution_options(yield_per=BATCH_SIZE)):
        fields = load(outcome)
        digests = fields.pop("digests", None)
        yield CaseOutcome(**fields, digests=digests and CaseDigests(**digests))
