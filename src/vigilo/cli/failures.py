"""What a command prints, and exits with, when it cannot do its job."""

import os
import sys
import traceback
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import typer

from vigilo.cli.common import print_json
from vigilo.cli.process import SignalInterrupt
from vigilo.model.errors import InputError, Problem, RunError
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.run import ExitCode, RunDocument, RunList
from vigilo.report.terminal.problems import print_error, print_problems
from vigilo.support.scrubbing import OUTPUT


def report_failure(error: BaseException, *, as_json: bool, document: RunDocument | RunList | None = None) -> int:
    """Reports the error, and returns the exit code. Any JSON is the `document` with an `error` added."""
    # With a broken pipe the reader left, as `head` does, and there is nobody to tell.
    if not isinstance(error, BrokenPipeError):
        with suppress(OSError):
            code = _print_failure(error, as_json, document)
            sys.stdout.flush()
            return code
    # Output cannot be written. Python would complain of it once more as it flushes at exit, and change the exit code.
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return ExitCode.UNTRUSTWORTHY.value


def _print_failure(error: BaseException, as_json: bool, document: RunDocument | RunList | None) -> int:
    code, message = _explain(error)
    if document and code == ExitCode.BAD_INPUT:
        code = ExitCode.UNTRUSTWORTHY.value
    if as_json:
        problems = [_problem_json(each) for each in error.problems] if isinstance(error, InputError) else []
        explained = OUTPUT.scrub({"message": message, "problems": problems}, may_be_cut=True)
        print_json({**(asdict(document) if document else {}), "exit_code": code, "error": explained})
    return code


def _explain(error: BaseException) -> tuple[int, str]:
    """Prints the error for people, and gives its exit code and message."""
    if isinstance(error, InputError):
        print_problems(error, sys.stderr)
        return ExitCode.BAD_INPUT.value, str(error)
    if isinstance(error, typer.TyperException):
        _place_option(error)
        error.show(sys.stderr)  # type: ignore[attr-defined]
        return ExitCode.BAD_INPUT.value, error.format_message()
    code = ExitCode.UNTRUSTWORTHY.value
    if isinstance(error, KeyboardInterrupt):
        code, message = (
            error.exit_code if isinstance(error, SignalInterrupt) else 130,
            f"interrupted by {error or 'SIGINT'}",
        )
    elif isinstance(error, RunError | OSError):
        message = str(error)
    else:
        traceback.print_exception(error)
        message = f"an internal error, which is a fault in Vigilo: {error!r}"
    print_error(message, sys.stderr)
    return code, message


def _place_option(error: Any) -> None:
    """An option that a group refuses is most likely its command's, given too early."""
    if hasattr(error, "option_name") and hasattr(error.ctx.command, "commands"):
        error.message += f". Options follow the command, as in `{error.ctx.command_path} COMMAND {error.option_name}`."


def _problem_json(problem: Problem) -> JsonObject:
    return {
        "file": problem.file,
        "line": problem.line,
        "path": problem.key_path,
        "message": problem.message,
        "remedy": problem.remedy,
    }
