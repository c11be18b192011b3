"""Reports as files. A reader sees a whole report of this run, or none."""

import os
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Protocol, TextIO, TypeVar, cast

from vigilo.model.errors import RunError
from vigilo.report.view import RunView

View_contra = TypeVar("View_contra", contravariant=True)


class ReportFormat(Protocol[View_contra]):
    """A module that writes one kind of report. Its name is that of its command-line option."""

    TITLE: str
    """Messages call the format by this name."""

    def write(self, view: View_contra, out: TextIO) -> None:
        """Writes the whole report. Whatever it raises is told to the user, and the file is removed."""


def write_reports(view: RunView, **paths: Path | None) -> None:
    """Writes a report for each format that is given a path, as in `write_reports(view, junit=path)`.

    Raises RunError if any could not be written, after trying them all.
    """
    again = view.commands.spell("run", "report", view.document.short_id)
    write_formats(
        "vigilo.report.formats", view, paths, f"To write a stored run's reports again, give the flags to: {again}"
    )


def write_formats(package: str, view: object, paths: Mapping[str, Path | None], remedy: str) -> None:
    """Does the work of `write_reports` for any package of formats, and the view that they take."""
    failures = []
    written: dict[Path, str] = {}
    for name, path in paths.items():
        if path is None:
            continue
        report_format = cast(ReportFormat[object], import_module(f"{package}.{name}"))
        try:
            if path.is_file() and (other := written.get(path.resolve())):
                raise RunError(f"the {other} report is there")
            _write(view, path, report_format)
            written[path.resolve()] = report_format.TITLE
        except Exception as error:
            failures.append(f"the {report_format.TITLE} report was not written to {path}: {_why(error)}")
    if failures:
        raise RunError("\n".join([*failures, remedy]))


def _write(view: object, path: Path, report_format: ReportFormat[object]) -> None:
    # Replacing a pipe, or a link such as /dev/stdout, would destroy it.
    if path.is_symlink() or (path.exists() and not path.is_file()):
        with path.open("w", encoding="utf-8", newline="\n") as out:
            report_format.write(view, out)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".vigilo-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="\n") as out:
            report_format.write(view, out)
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
