"""Reads back what `vigilo run export` wrote."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from vigilo.loading.documents.text import TextFile
from vigilo.model.config import quote
from vigilo.model.errors import InputError, Problem
from vigilo.model.execution import Execution
from vigilo.model.jsonvalue import parse
from vigilo.model.run import EXPORT_FORMAT_VERSION, RunDocument

_EXPORT_AGAIN = "Export the run again, without `--json`, and leave the file as it is: `vigilo run export RUN > FILE`."


def read_export(path: Path) -> tuple[RunDocument, Iterator[Execution]]:
    """Raises InputError, and so does the iterator: a file is known to be whole only once it has been read through."""
    file = TextFile(str(path))
    # An execution holds a case, a reply and evidence, so no limit on one of those bounds its line.
    lines = ((number, line) for number, line in enumerate(file.lines(math.inf), 1) if line and not line.isspace())
    number, first = next(lines, (None, ""))
    _check_format(file, first, number)
    run: RunDocument = _record(RunDocument, file, first, number)
    return run, _executions(file, lines, run.expected_execution_count)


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


def _executions(file: TextFile, lines: Iterator[tuple[int, str]], expected: int) -> Iterator[Execution]:
    count, number = 0, 1
    for number, line in lines:
        if count >= expected:
            raise file.error(f"the export goes on after its {expected} executions", _EXPORT_AGAIN, number)
        execution: Execution = _record(Execution, file, line, number)
        if execution.position != count:
            cause = "repeated" if execution.position < count else "missing or out of order"
            message = f"position {execution.position} stands where {count} is due: an execution is {cause}"
            raise file.error(message, _EXPORT_AGAIN, number)
        count += 1
        yield execution
    if count != expected:
        raise file.error(f"the export is truncated: it has {count} of {expected} executions", _EXPORT_AGAIN, number)


def _record(kind: type, file: TextFile, line: str, number: int | None) -> Any:
    try:
        return _adapter(kind).validate_json(f"[{line}]")[0]
    except ValidationError as error:
        detail = error.errors(include_url=False)[0]
    problem = Problem(f"the line is damaged: {detail['msg']}", _EXPORT_AGAIN, detail["loc"][1:], file.name, number)
    if detail["type"] == "json_invalid":
        problem = replace(problem, message="the line is not whole JSON, so the export is truncated or damaged")
    raise InputError(problem)


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    # pydantic takes no configuration for a dataclass itself, but hands down that of a tuple around it.
    wrapped: Any = tuple.__class_getitem__(kind)
    return TypeAdapter(wrapped, config=ConfigDict(allow_inf_nan=False))
