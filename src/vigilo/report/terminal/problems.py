"""Errors and warnings. They are not wrapped, so that a log can be searched for them and a path clicked."""

from typing import TextIO

from vigilo.model.errors import InputError, Problem
from vigilo.report.terminal.page import Page, Styled


def print_problems(error: InputError, out: TextIO) -> None:
    page = Page(out)
    for problem in error.problems:
        page.gap()
        _print(page, Styled("error: ", "fail"), problem)
    if (count := len(error.problems) + error.omitted) > 1:
        page.gap()
        page.line(f"{count:,} problems" + (f", of which {error.omitted:,} are not shown." if error.omitted else "."))


def print_warning(warning: Problem | str, out: TextIO) -> None:
    _print(Page(out), Styled("warning: ", "error"), warning)


def print_error(message: str, out: TextIO) -> None:
    _print(Page(out), Styled("error: ", "fail"), message)


def _print(page: Page, label: Styled, problem: Problem | str) -> None:
    first, *rest = str(problem).expandtabs(4).replace("\r\n", "\n").split("\n")
    page.line(label, first)
    for line in rest:
        page.line(line.removeprefix("  "), indent=2)
