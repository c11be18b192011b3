"""Case blobs and dataset versions, which never change once stored."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from sqlalchemy import Connection, select

from vigilo.model.case import Case
from vigilo.model.jsonvalue import dump, load
from vigilo.model.run import DatasetIdentity
from vigilo.store.engine.bulk import batches, insert_rows, plain
from vigilo.store.engine.tables import case_blobs, dataset_version_cases, dataset_versions

# Held to create or delete a run, so that neither counts on a case that the other is adding or removing.
CASES_LOCK = "cases"


class CaseBlob(NamedTuple):
    """A row of `case_blobs`."""

    case_hash: str
    task_type: str | None
    case_group: str | None
    input_payload: str
    expected_output: str
    case_context: str
    case_metadata: str
    tags: str

    @classmethod
    def of(cls, case: Case, case_hash: str) -> Self:
        return cls(
            case_hash,
            plain(case.task_type),
            plain(case.case_group),
            dump(case.input),
            dump(case.expected),
            "null" if case.context is None else dump(case.context),
            dump(case.metadata) if case.metadata else "{}",
            dump(case.tags) if case.tags else "[]",
        )

    def to_case(self, case_id: str = "", name: str | None = None) -> Case:
        payload, expected, context, metadata, tags = load(f"[{','.join(self[3:])}]")
        return Case(
            id=case_id,
            name=name,
            task_type=self.task_type or "",
            case_group=self.case_group,
            input=payload,
            expected=expected,
            context=context,
            metadata=metadata,
            tags=tags,
        )


def add_blobs(db: Connection, blobs: Iterable[CaseBlob]) -> None:
    for batch in batches(blobs):
        insert_rows(db, case_blobs, batch, skip_existing=True)


def reuses_label(db: Connection, dataset: DatasetIdentity) -> bool:
    """This content is new, and its version label already names other content."""
    same_label = select(dataset_versions.c.dataset_hash).where(
        dataset_versions.c.dataset_id == dataset.dataset_id,
        dataset_versions.c.dataset_version == plain(dataset.dataset_version),
    )
    known = db.scalars(same_label).all() if dataset.dataset_version is not None else []
    return bool(known) and dataset.dataset_hash not in known


def add_version(db: Connection, dataset: DatasetIdentity, members: Iterable[tuple[str, CaseBlob]]) -> None:
    """Stores each case, by id, and their order, unless this version is stored already."""
    if db.scalar(select(1).where(dataset_versions.c.dataset_hash == dataset.dataset_hash)):
        return
    version = (dataset.dataset_hash, dataset.dataset_id, plain(dataset.dataset_version), dataset.case_count)
    insert_rows(db, dataset_versions, [version])
    for batch in batches(enumerate(members)):
        add_blobs(db, [blob for _, (_, blob) in batch])
        rows = [(dataset.dataset_hash, position, case_id, blob.case_hash) for position, (case_id, blob) in batch]
        insert_rows(db, dataset_version_cases, rows)
