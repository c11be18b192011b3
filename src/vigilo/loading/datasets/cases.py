"""A dataset and its cases: as they are written, and as the runner reads them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema
from pydantic_core import to_json

from vigilo.loading.datasets.ids import Claims
from vigilo.loading.documents.document import FILE_KEY, FILE_URL, Doubt, Spelling, checked, file_references, value_at
from vigilo.model.case import Case, CheckedCase, RecordedCase
from vigilo.model.checks import KINDS, WrittenChecks, is_within_check
from vigilo.model.config import ConfigModel, Name, invalid, is_ignored_key, quote
from vigilo.model.errors import KeyPath, Locate, Problem, Problems
from vigilo.model.jsonvalue import Json, JsonObject

_UUID = (
    r"^(?:urn:uuid:)?\{?([0-9a-fA-F]{8})-?([0-9a-fA-F]{4})-?([0-9a-fA-F]{4})-?([0-9a-fA-F]{4})-?([0-9a-fA-F]{12})\}?$"
)
_match_uuid = re.compile(_UUID).fullmatch


def canonical_uuid(text: str) -> str:
    if not (match := _match_uuid(text)):
        raise invalid(f"{quote(text)} is not a UUID", "Write one, such as the output of `uuidgen`.")
    return "-".join(match.groups()).lower()


def _not_blank(text: str) -> str:
    if not text.strip():
        raise invalid("the goal is empty", "Say what the user wants.")
    return text


Uuid = Annotated[str, AfterValidator(canonical_uuid), WithJsonSchema({"type": "string", "pattern": _UUID})]


class UserBrief(ConfigModel):
    """All that a simulated user knows."""

    goal: Annotated[str, AfterValidator(_not_blank)] = Field(
        description="What the user wants, and the facts they have."
    )
    persona: str | None = Field(None, description="Who they are, and how they talk.")


class StreamedCase(BaseModel):
    """A line of JSON Lines, or a row of a table."""

    # Not a `ConfigModel`, whose step in Python would double the cost of a case. `checked_case` does that step's work.
    model_config = ConfigDict(extra="forbid", defer_build=True)

    id: str | None = None
    task_type: Name | None = None
    case_group: Name | None = Field(None, description="The id of the one group to use, whatever its `applies_to`.")
    input: Any = Field(description="What the agent is given.", json_schema_extra={"not": {"type": "null"}})
    expected: Any = Field(None, description="For evaluators only: the agent never sees it.")
    context: Any = None
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None
    checks: WrittenChecks = Field(None, description="What the reply must do, such as `- contains: refunded`.")
    reply: Any = Field(None, description="What the agent answered, for `agent.recorded`. Other runs ignore it.")
    user: UserBrief | None = Field(None, description="For `agent.simulated_user` only: the agent never sees it.")

    def to_case(self, case_id: str, task_type: str) -> Case:
        case = Case(
            id=case_id,
            task_type=task_type,
            input=self.input,
            expected=self.expected,
            context=self.context,
            case_group=self.case_group,
            tags=self.tags or [],
            metadata=self.metadata or {},
            user=self.user.model_dump(exclude_none=True) if self.user else None,
        )
        if self.reply is not None:
            return RecordedCase.of(case, checks=self.checks, reply=self.reply)
        return case if self.checks is None else CheckedCase.of(case, checks=self.checks)


class ListedCase(StreamedCase):
    """A test case."""

    id: Uuid
    task_type: Name


class DatasetFile(ConfigModel):
    """The test cases that a profile is run on."""

    dataset_id: Uuid
    dataset_version: str | None = None
    cases: list[ListedCase] = Field(default_factory=list)


CASE_FIELDS = frozenset(StreamedCase.model_fields)
FREE_FORM_FIELDS = ("input", "expected", "context", "metadata", "reply", "checks", "user")
_Fields = TypeVar("_Fields", bound=StreamedCase)


def checked_case(model: type[_Fields], record: Json, spelling: Spelling, flaws: dict[KeyPath, Problem]) -> _Fields:
    """Raises InputError, with paths within the case."""
    if isinstance(record, dict) and (record.get("input") is None or not record.keys() <= CASE_FIELDS):
        record = _without_ignored_keys(record)
        misplaced = "`{}` is a check, and belongs under `checks`"
        remedy = "Write `checks:`, and below it, indented, `- {}: …`."
        flaws = flaws | {
            (key,): Problem(misplaced.format(key), remedy.format(key), (key,)) for key in record if key in KINDS
        }
    return checked(model, record, spelling, flaws)


def _without_ignored_keys(record: JsonObject) -> JsonObject:
    """An `input` of null goes too, to be reported as missing."""
    return {
        key: value for key, value in record.items() if not is_ignored_key(key) and (key != "input" or value is not None)
    }


def report_doubt(doubt: Doubt, path_in_case: KeyPath, problems: Problems, locate: Locate) -> None:
    """A check that YAML has changed may pass what it was written to fail, so there a warning is not enough."""
    if is_within_check(path_in_case):
        problems.add(doubt.problem, locate)
    else:
        problems.warn_shared(doubt.kind, doubt.problem, locate)


def report_file_references(record: JsonObject, problems: Problems, locate: Locate) -> None:
    values = {key: record[key] for key in FREE_FORM_FIELDS if key in record and key not in ("metadata", "reply")}
    # Searching the JSON is far quicker than a walk through every case.
    written = to_json(values)
    if FILE_URL.encode() not in written and FILE_KEY.encode() not in written:
        return
    remedy = "For a file's text, write `{$file: PATH}`, in a YAML or JSON dataset that is a bare list."
    found = [replace(each, remedy=remedy) for each in file_references(values)]
    # `$file` may be a mapping's key, or part of a text, as in a table's cell.
    with_file_key = (each for each in found if FILE_KEY in value_at(values, each.path))
    # A check that forbids the reference itself would pass every reply.
    if in_check := next((each for each in with_file_key if is_within_check(each.path)), None):
        problems.add(in_check, locate)
    elif found:
        problems.warn_shared(FILE_KEY, found[0], locate)


class Dataset(ABC):
    """What the runner sees of a dataset, whatever its type of file."""

    dataset_id: str
    dataset_version: str | None = None
    name: str
    """The file as the user named it."""

    def cases(self) -> Iterator[tuple[Case, Locate]]:
        """Yields each valid case, with a `Locate` that takes paths within it. It can be read only once.

        An invalid case is left out, and added to the problems that the dataset was opened with.
        """
        return self.cases_among(Claims())

    @abstractmethod
    def cases_among(self, claims: Claims) -> Iterator[tuple[Case, Locate]]:
        """Yields the cases as `cases` does, and refuses those whose ids are among the `claims` already."""
