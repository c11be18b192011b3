"""The field of a case that a column's header, or the left side of a `--map`, names."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import combinations

from vigilo.loading.datasets.cases import CASE_FIELDS, FREE_FORM_FIELDS
from vigilo.loading.documents.document import TOO_DEEP, is_within, value_at
from vigilo.loading.documents.json import parse_fragment
from vigilo.model.checks import KINDS
from vigilo.model.errors import InputError, KeyPath, Problem, spell_key_path
from vigilo.model.jsonvalue import Json, JsonObject, NestingError, repaired, well_formed
from vigilo.model.limits import MAX_NESTING

_LABELS = ("id", "task_type", "case_group")
_CALLS = ("reply", "tool_calls")
_JSON_SUFFIX = re.compile(r":\s*json\s*$", re.IGNORECASE)
_INDEXES = re.compile(r"(?:\[[0-9]{1,9}\])+")


@dataclass(frozen=True, slots=True)
class CaseField:
    """A field of a case, or a key or a list's item within one. `is_json` says that text put there is parsed as JSON."""

    path: tuple[str, *tuple[str | int, ...]]
    is_json: bool = False

    @classmethod
    def named(cls, name: str) -> "CaseField":
        """`Task Type` is `task_type` and `Input.User Message` is `input.user_message`; `input.userName` stays."""
        name, is_json = _JSON_SUFFIX.subn("", unicodedata.normalize("NFC", name).replace("\ufeff", ""))
        field, *keys = ("_".join(part.split()) for part in name.split("."))
        if not field.islower():
            keys = [key.lower() if key.isupper() or key.istitle() or key == key.capitalize() else key for key in keys]
        first, *steps = (step for part in (field, *keys) for step in _indexed(part))
        return cls((str(first).lower().replace("-", "_"), *steps), bool(is_json))

    def __str__(self) -> str:
        return spell_key_path(self.path)

    @property
    def is_known(self) -> bool:
        field, *keys = self.path
        if field == "tags" and len(keys) == 1:
            return isinstance(keys[0], int)
        return field in (FREE_FORM_FIELDS if keys else CASE_FIELDS) and "" not in keys and len(keys) < MAX_NESTING

    @property
    def nearest_known(self) -> str | None:
        field, *keys = self.path
        if field in KINDS:
            return f"checks.{self}"
        nearest = get_close_matches(field, FREE_FORM_FIELDS if keys else CASE_FIELDS, n=1, cutoff=0.7)
        if not nearest and field.startswith("expected_"):
            nearest = ["expected"]
        return spell_key_path((*nearest, *keys)) if nearest and nearest != [field] else None

    def put(self, record: JsonObject, value: Json) -> None:
        """Sets the field from a cell, or from a value of a foreign record. Raises InputError for broken JSON.

        A list is a mapping by index until `close_lists` is called.
        """
        if isinstance(value, str) and (value := self._from_text(value)) is None:
            return
        path: KeyPath = self.path
        parent: Json = record
        for key in path[:-1]:
            parent = parent.setdefault(key, {})
        parent[path[-1]] = value

    def _from_text(self, text: str) -> Json:
        # As text, a list of calls would be taken for the name of one tool, and pass a check that forbids them.
        if self.is_json or self.path == _CALLS:
            return self._parsed(text) if text.strip() else None
        if self.path[0] == "checks":
            return self._check_from(text.strip())
        if self.path[0] in _LABELS or (self.path[0] == "tags" and len(self.path) > 1):
            return _label(text) or None
        return _tags(text) if self.path[0] == "tags" else text

    def _check_from(self, text: str) -> Json:
        name = next((key for key in self.path[1:] if isinstance(key, str)), None)
        takes_data = name is None or (name in KINDS and KINDS[name].takes_data)
        return self._parsed(text) if takes_data and text.startswith(("[", "{")) else text or None

    def _parsed(self, text: str) -> Json:
        if text in ("TRUE", "FALSE", "True", "False"):  # As a spreadsheet or pandas saves them.
            text = text.lower()
        try:
            value = parse_fragment(text)
            return repaired(value, len(self.path) + 1) if len(text) + len(self.path) > MAX_NESTING else value
        except NestingError:
            raise InputError(TOO_DEEP.under(*self.path)) from None
        except InputError as error:
            raise InputError(*(problem.under(*self.path) for problem in error.problems)) from None


def _indexed(part: str) -> KeyPath:
    """`turns[0]` is the key `turns` and the index 0."""
    key, bracket, rest = part.partition("[")
    return (key, *map(int, re.findall("[0-9]+", rest))) if _INDEXES.fullmatch(bracket + rest) else (part,)


def list_paths(targets: Iterable[CaseField]) -> list[KeyPath]:
    """The places of the lists that these fields are items of, the innermost first."""
    paths = {each.path[:place]: None for each in targets for place, key in enumerate(each.path) if isinstance(key, int)}
    return sorted(paths, key=len, reverse=True)


def close_lists(record: JsonObject, paths: Sequence[KeyPath]) -> None:
    """Makes a list of the items that were put at each path. Raises InputError for a gap, which would shift them."""
    for path in paths:
        try:
            items = value_at(record, path)
        except KeyError:
            continue
        if (gap := next((index for index in range(len(items)) if index not in items), None)) is not None:
            message = f"this item is empty, but `{spell_key_path((*path, max(items)))}` is not"
            raise InputError(Problem(message, "Fill it in, or move the later items up.", (*path, gap)))
        value_at(record, path[:-1])[path[-1]] = [items[index] for index in range(len(items))]


def _label(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _tags(text: str) -> list[str]:
    text = _label(text)
    # A list as pandas or a person writes it: ['a', 'b'] or [a, b].
    is_list = text.startswith("[") and text.endswith("]")
    tags = (tag.strip() for tag in re.split(r"[,;|\n]", text[1:-1] if is_list else text))
    return [tag.strip("'\"") if is_list else tag for tag in tags if tag]


def overlaps(targets: Sequence[CaseField]) -> Iterator[Problem]:
    for one, other in combinations(targets, 2):
        if one.path == other.path:
            yield Problem(f"`{one}` is given twice", "Keep one.")
        elif is_within(one.path, other.path) or is_within(other.path, one.path):
            yield Problem(f"`{one}` and `{other}` overlap", "Give the field either whole or in parts.")
        elif _part_ways_by_type(one.path, other.path):
            yield Problem(f"`{one}` and `{other}` make both a list and a mapping of one field", "Rename one.")
    starts = {each.path[:end] for each in targets for end in range(1, len(each.path) + 1)}
    for each in targets:
        for place, key in enumerate(each.path):
            if isinstance(key, int) and key and (before := (*each.path[:place], key - 1)) not in starts:
                yield Problem(
                    f"there is `{each}`, but no `{spell_key_path(before)}`",
                    "Number a list's items from 0, with no gap.",
                )


def _part_ways_by_type(one: KeyPath, other: KeyPath) -> bool:
    return next(type(key) is not type(its) for key, its in zip(one, other, strict=False) if key != its)


@dataclass(frozen=True, slots=True)
class FieldMap:
    """One `--map TARGET=SOURCE`."""

    target: CaseField
    source: str


def parse_mappings(mappings: Sequence[str]) -> list[FieldMap]:
    maps, problems = [], []
    for mapping in map(well_formed, mappings):
        name, _, source = (part.strip() for part in mapping.partition("="))
        target = CaseField.named(name)
        if not name or not source:
            problems.append(Problem(f"`{mapping}` lacks a side", "Write FIELD=COLUMN, as in `input.prompt=question`."))
        elif target.is_known:
            maps.append(FieldMap(target, source))
        else:
            remedy = (
                f"The case's field comes first, then the file's column. The fields: {', '.join(sorted(CASE_FIELDS))}."
            )
            nearest = target.nearest_known
            problems.append(Problem(f"a case has no `{name}`", f"Did you mean `{nearest}`?" if nearest else remedy))
    problems += overlaps([each.target for each in maps])
    if maps and not problems and all(each.target.path[0] != "input" for each in maps):
        problems.append(
            Problem("nothing is mapped to `input`", "Other columns are ignored, so add `--map input=COLUMN`.")
        )
    if problems:
        raise InputError(*(Problem(problem.message, problem.remedy, file="--map") for problem in problems))
    return maps


def unmapped_fields(names: Sequence[str], maps: Sequence[FieldMap]) -> Iterator[Problem]:
    """Warnings of columns that look like a case's own. Lost tags, above all, would silently skip a group's checks."""
    for name in names:
        target = CaseField.named(name)
        if target.path in (_CALLS, _CALLS[1:]) and _reads_reply_without(target, maps):
            remedy = f"If it has the reply's calls, add `--map reply.tool_calls={name}`, with the text in `reply.text`."
        elif target.is_known and target.path != ("user",) and not _is_accounted_for(target, maps):
            remedy = f"To read it, add `--map {target}={name}`."
        else:
            continue
        yield Problem(f"`{name}` is ignored, since no --map names it", remedy)


def _is_accounted_for(column: CaseField, maps: Sequence[FieldMap]) -> bool:
    """A field that is mapped from elsewhere was meant to be replaced. Checks add up, so none stands in for another."""
    field, sources = column.path[0], [CaseField.named(each.source).path for each in maps]
    if field == "checks":
        return any(is_within(source, column.path) for source in sources)
    return field in ("reply", *(each.target.path[0] for each in maps), *(source[0] for source in sources))


def _reads_reply_without(column: CaseField, maps: Sequence[FieldMap]) -> bool:
    """Whether the maps take a reply from the file, but neither this column nor any tool calls."""
    is_read = any(each.target.path == _CALLS or CaseField.named(each.source).path == column.path for each in maps)
    return not is_read and any(each.target.path[0] == "reply" for each in maps)
