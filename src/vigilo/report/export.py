"""A run as JSON: the lines of an export, and one document with its executions."""

from collections.abc import Iterable, Iterator

from vigilo.model.execution import Execution
from vigilo.model.jsonvalue import dump
from vigilo.model.run import EXPORT_FORMAT_VERSION
from vigilo.report.view import RunView


def export_lines(view: RunView) -> Iterator[str]:
    yield _line(f'"type":"run","format_version":{EXPORT_FORMAT_VERSION}', view.document)
    for execution in view.executions.scan():
        yield _line('"type":"execution"', execution)


def _line(first_fields: str, record: object) -> str:
    line = f"{{{first_fields},{dump(record)[1:]}\n"
    if line.isascii():
        return line
    # JSON allows these unescaped, but some readers end a line at them.
    return line.replace("\x85", "\\u0085").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def results_json(view: RunView, executions: Iterable[Execution]) -> Iterator[str]:
    """The run document with `executions` added, in pieces, since there may be a million."""
    yield f'{dump(view.document)[:-1]},"executions":['
    for index, execution in enumerate(executions):
        yield f"{',' if index else ''}\n{dump(execution)}"
    yield "\n]}\n"
