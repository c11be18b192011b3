"""What is stored of a run besides its results, in the form that readers and writers share."""

from dataclasses import asdict, dataclass, field, fields
from operator import attrgetter
from typing import Any, NamedTuple, Self

from vigilo.model.case import Case
from vigilo.model.jsonvalue import JsonObject, dump, load
from vigilo.store.engine.bulk import plain
from vigilo.store.engine.tables import case_blobs

SETUP_VERSION = 5
"""The newest `RunSetup` that this program can execute. A new field, or a new key in the profile, needs a higher one."""


BLOB_COLUMNS = [each.label(f"blob_{each.name}") for each in case_blobs.c]
"""These are named apart from the columns of `executions`, which has its own copy of most."""
_blob_of = attrgetter(*(each.name for each in BLOB_COLUMNS))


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
    case_user: str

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
            "null" if case.user is None else dump(case.user),
        )

    @classmethod
    def in_row(cls, row: Any) -> Self:
        """Takes a row that has `BLOB_COLUMNS`."""
        return cls._make(_blob_of(row))

    def to_case(self, case_id: str = "", name: str | None = None) -> Case:
        payload, expected, context, metadata, tags, user = load(f"[{','.join(self[3:])}]")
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
            user=user,
        )


class StoredChecks(NamedTuple):
    """What a case's own checks add to its executions' rows. The last two are JSON."""

    plan_hash: str | None = None
    checks: str | None = None
    check_manifest: str | None = None


class PlannedCase(NamedTuple):
    case_id: str
    case_name: str | None
    blob: CaseBlob
    plan_number: int
    rule_ids: list[str]
    tag_digests: list[str]
    recorded_reply: str | None = None
    """It is JSON, without secrets. Only a run of recorded replies has any."""
    own_checks: StoredChecks = StoredChecks()


@dataclass(slots=True, kw_only=True)
class PlanSnapshot:
    number: int
    plan_hash: str
    group_indexes: tuple[int, ...]
    profile_group_id: str
    evaluator_manifest: list[JsonObject]
    dimension_policies: dict[str, JsonObject]


@dataclass(slots=True, kw_only=True)
class RunSetup:
    """What executing a run takes beyond its document. It is never shown: `profile` may hold a literal credential."""

    profile: JsonObject
    evaluator_paths: list[str]
    origins: dict[str, str] = field(default_factory=dict)
    """These are the fingerprints of the agent and of each judge, by their keys."""
    baseline_run_id: str | None = None
    replies_from: str | None = None
    """For a rescore, the id or the export of the run whose replies it evaluates."""
    reuses_findings: bool = False
    """The rescore keeps the findings of its source's judges."""
    queued: bool = False
    """Workers execute it, and no single process owns it."""
    capped: bool = False
    """Its agent or a judge has a rate cap, so workers take turns at it."""
    function_folders: dict[str, list[str]] = field(default_factory=dict)
    """For each Python function, this has the folder that it was named from and the one that it works in."""
    version: int = 1
    """Every version keeps `queued` and the profile's `case_groups`, which older programs read."""

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Leaves out the fields that a later version added."""
        written = load(text)
        return cls(**{each.name: written[each.name] for each in fields(cls) if each.name in written})

    def to_json(self) -> str:
        """Later fields are written only where used, since the first releases fail on a field that they do not know."""
        unwritten: JsonObject = {"version": 1, "function_folders": {}, "reuses_findings": False}
        return dump({name: value for name, value in asdict(self).items() if (name, value) not in unwritten.items()})
