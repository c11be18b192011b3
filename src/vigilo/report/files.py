"""Reports as files. A reader sees a whole report of this run, or none."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TextIO, TypeAlias

from vigilo.model.errors import RunError
from vigilo.report.view import RunView

Writer: TypeAlias = Callable[[RunView, TextIO], None]


def write_reports(
    view: RunView, *, junit: Path | None = None, markdown: Path | None = None, html: Path | None = None
) -> None:
    """Raises RunError if any could not be written, after trying them all."""
    wanted: list[tuple[str, Path, Writer]] = []
    if junit:
        from vigilo.report.junit import write_junit

        wanted.append(("JUnit", junit, write_junit))
    if markdown:
        from vigilo.report.markdown import write_markdown

        wanted.append(("Markdown", markdown, write_markdown))
    if html:
        from vigilo.report.html.standalone import write_html

        wanted.append(("HTML", html, write_html))

    failures = []
    written: dict[Path, str] = {}
    for kind, path, writer in wanted:
        try:
            if path.is_file() and (other := written.get(path.resolve())):
                raise RunError(f"the {other} report is there")
            _write(view, path, writer)
            written[path.resolve()] = kind
        except Exception as error:
            failures.append(f"the {kind} report was not written to {path}: {_why(error)}")
    if failures:
        again = view.commands.spell("run", "report", view.document.short_id)
        raise RunError("\n".join([*failures, f"To write a stored run's reports again, give the flags to: {again}"]))


def _write(view: RunView, path: Path, writer: Writer) -> None:
    # Replacing a pipe, or a link such as /dev/stdout, would destroy it.
    if path.is_symlink() or (path.exists() and not path.is_file()):
        with path.open("w", encoding="utf-8", newline="\n") as out:
            writer(view, out)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".vigilo-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="\n") as out:
            writer(view, out)
        draft.replace(path)
    except BaseException:
        # An earlier run's report must not be taken for this one's.
        for leftover in (draft, path):
            with suppress(OSError):
                leftover.unlink()
        raise


def _why(error: Exception) -> str:
    if isinstance(error, FileExistsError | NotADirectoryError):
        return "a part of that path is a file, not a folder"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return str(error) if isinstance(error, RunError) else f"{type(error).__name__}: {error}"
