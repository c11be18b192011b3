"""A test case, and the identifiers of one try at it."""

from dataclasses import dataclass, field, fields
from typing import Self

from vigilo.model.jsonvalue import Json, JsonObject


@dataclass(slots=True, kw_only=True)
class Case:
    """A case of the dataset. An absent `expected` or `context` is None."""

    id: str
    task_type: str
    input: Json
    expected: Json = None
    context: Json = None
    case_group: str | None = None
    tags: list[str] = field(default_factory=list)
    metadata: JsonObject = field(default_factory=dict)
    name: str | None = None
    """The id as a JSON Lines or CSV file spelt it, when `id` is a UUID derived from that text."""
    user: JsonObject | None = None
    """The `goal`, and perhaps the `persona`, of a simulated user. The agent is never handed it."""


@dataclass(slots=True, kw_only=True)
class CheckedCase(Case):
    """A case with the `checks` that its dataset gives it. No evaluator is handed one, nor any agent."""

    checks: Json = None

    @classmethod
    def of(cls, case: Case, **more: Json) -> Self:
        return cls(**{name: getattr(case, name) for name in _CASE_FIELDS}, **more)


@dataclass(slots=True, kw_only=True)
class RecordedCase(CheckedCase):
    """A case with the `reply` that its dataset gives it. No evaluator is handed one, nor any agent that is called."""

    reply: Json


_CASE_FIELDS = [each.name for each in fields(Case)]


@dataclass(slots=True)
class AttemptIds:
    run_id: str
    execution_id: str
    attempt_id: str
    trial: int
    """Counted from 1."""


NIL_ID = "00000000-0000-0000-0000-000000000000"
NO_IDS = AttemptIds(NIL_ID, NIL_ID, NIL_ID, 1)
"""These stand in where a case is tried outside any run."""


@dataclass(frozen=True, slots=True)
class CaseDigests:
    """Tells which part of a case was edited. Each digest covers the parts before it too, so none can be guessed."""

    asked: str
    """Its `input`, `context` and `user`."""
    expected: str
    read: str
    """Its `tags` and `metadata`, where a binding reads them."""
