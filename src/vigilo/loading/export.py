"""Reads back what `vigilo run export` wrote."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any, get_args, get_origin

from msgspec import DecodeError, Raw, ValidationError, defstruct
from msgspec.json import Decoder
from pydantic_core import from_json

from vigilo.loading.documents.json import JsonDocument
from vigilo.loading.documents.text import TextFile
from vigilo.model.attempt import Attempt, Usage
from vigilo.model.config import quote
from vigilo.model.errors import InputError
from vigilo.model.execution import EvaluatorResult, Execution
from vigilo.model.jsonvalue import Json, parse
from vigilo.model.run import EXPORT_FORMAT_VERSION, RunDocument

_MAX_DEPTH = 200
_EXPORT_AGAIN = "Export the run again, without `--json`, and leave the file as it is: `vigilo run export RUN > FILE`."


def read_export(path: Path) -> tuple[RunDocument, Iterator[Execution]]:
    """Raises InputError, and so does the iterator: a file is known to be whole only once it has been read through."""
    return _read(path, Execution)


def skim_export(path: Path, *parsed: str) -> Iterator[Execution]:
    """Checks each field as `read_export` does, in half the time. Its records have fields but no methods.

    Of the `Json` fields, only those named may be read.
    """
    return _read(path, _skimmed(Execution, parsed))[1]


def _read(path: Path, kind: type) -> tuple[RunDocument, Iterator[Execution]]:
    file = TextFile(str(path))
    # An execution holds a case, a reply and evidence, so no limit on one of those bounds its line.
    lines = ((number, line) for number, line in enumerate(file.lines(math.inf), 1) if line and not line.isspace())
    number, first = next(lines, (None, ""))
    _check_format(file, first, number)
    run: RunDocument = _record(Decoder(RunDocument, strict=False), file, first, number)
    return run, _executions(Decoder(kind, strict=False), file, lines, run.expected_execution_count)


def _check_format(file: TextFile, first: str, number: int | None) -> None:
    try:
        head = parse(first)
    except ValueError:
        head = None
    if not isinstance(head, dict) or head.get("type") != "run":
        reason = 'its first line is not a whole `{"type": "run", …}` record' if first else "it is empty"
        raise file.error(f"this is not an export of a run: {reason}", _EXPORT_AGAIN, number)
    version = head.get("format_version")
    if type(version) is not int or version < 1:
        raise file.error(f"{quote(version)} is not a `format_version`", _EXPORT_AGAIN, number)
    if version > EXPORT_FORMAT_VERSION:
        message = f"the export has format_version {version}, and this Vigilo reads up to {EXPORT_FORMAT_VERSION}"
        raise file.error(message, "Upgrade Vigilo.", number)


def _executions(
    decoder: Decoder[Any], file: TextFile, lines: Iterator[tuple[int, str]], expected: int
) -> Iterator[Execution]:
    count, number = 0, 1
    for number, line in lines:
        if count >= expected:
            raise file.error(f"the export goes on after its {expected} executions", _EXPORT_AGAIN, number)
        execution: Execution = _record(decoder, file, line, number)
        if execution.position != count:
            cause = "repeated" if execution.position < count else "missing or out of order"
            message = f"position {execution.position} stands where {count} is due: an execution is {cause}"
            raise file.error(message, _EXPORT_AGAIN, number)
        count += 1
        yield execution
    if count != expected:
        raise file.error(f"the export is truncated: it has {count} of {expected} executions", _EXPORT_AGAIN, number)


def _record(decoder: Decoder[Any], file: TextFile, line: str, number: int | None) -> Any:
    try:
        if decoder.type is Execution and line.count("[") + line.count("{") > _MAX_DEPTH:
            # This parser refuses what is nested too deep to be written again.
            from_json(line, allow_inf_nan=False)
        return decoder.decode(line)
    except ValidationError as error:
        message = f"the line is damaged: {error}"
    except (DecodeError, ValueError, RecursionError):
        message = _why_no_json(line)
    raise file.error(message, _EXPORT_AGAIN, number)


def _why_no_json(line: str) -> str:
    with suppress(InputError):
        for flaw in JsonDocument(line, "").flaws.values():
            return f"the line is damaged: {flaw.message} - at `$.{flaw.key_path}`"
    return "the line is not whole JSON, so the export is truncated or damaged"


def _skimmed(kind: Any, parsed: tuple[str, ...]) -> Any:
    """Gives a type that takes the same JSON as `kind`, and leaves free-form fields unparsed unless they are named."""
    if kind is Json:
        return Raw
    if get_origin(kind) in (list, dict):
        return get_origin(kind)[tuple(_skimmed(each, ()) for each in get_args(kind))]
    if kind not in (Execution, Attempt, EvaluatorResult, Usage):
        return kind
    own: list[Any] = []
    for each in fields(kind):
        default = each.default if each.default_factory is MISSING else each.default_factory()
        field = (each.name, each.type if each.name in parsed else _skimmed(each.type, ()))
        own.append(field if default is MISSING else (*field, default))
    return defstruct(kind.__name__, own, kw_only=True, gc=False)
