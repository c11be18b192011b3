"""A run as JSON: the lines of an export, and one document with its executions."""

from collections.abc import Iterable, Iterator

from vigilo.model.jsonvalue import dump
from vigilo.model.run import EXPORT_FORMAT_VERSION, RunDocument

# JSON allows these unescaped, but some readers end a line at them.
_LINE_ENDS = {each.encode(): b"\\u%04x" % ord(each) for each in "\x85\u2028\u2029"}


def export_lines(run: RunDocument, executions: Iterable[bytes]) -> Iterator[bytes]:
    """Takes each execution as JSON."""
    yield _line(b'"type":"run","format_version":%d' % EXPORT_FORMAT_VERSION, dump(run).encode())
    for execution in executions:
        yield _line(b'"type":"execution"', execution)


def _line(first_fields: bytes, record: bytes) -> bytes:
    line = b"{%b,%b\n" % (first_fields, record[1:])
    for character, escaped in () if line.isascii() else _LINE_ENDS.items():
        line = line.replace(character, escaped)
    return line


def results_json(run: RunDocument, executions: Iterable[bytes]) -> Iterator[bytes]:
    """Gives the run document with `executions` added, in pieces, since there may be a million."""
    yield f'{dump(run)[:-1]},"executions":['.encode()
    for index, execution in enumerate(executions):
        yield b"%b\n%b" % (b"," if index else b"", execution)
    yield b"\n]}\n"
