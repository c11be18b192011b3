"""A run as one HTML file that opens from disk. What does not fit is left out, passes first, and the file says so."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, TextIO

from jinja2 import Environment
from markupsafe import Markup

from vigilo.model.execution import Execution
from vigilo.model.run import RunDocument
from vigilo.report.html.case_page import CasePage, DisplayLimits
from vigilo.report.html.rendering import HERE, Assets, environment
from vigilo.report.html.tables import (
    IN_FILE,
    CaseRow,
    changed_positions,
    outcome,
    recorded_changes,
    recorded_pairs,
    row_of,
)
from vigilo.report.run_summary import undecided_count
from vigilo.report.view import RunView, faulty_executions
from vigilo.store.read.browsing import SECTIONS, UNFINISHED

TITLE = "HTML"

MAX_BYTES = 9_500_000

_LIMITS = DisplayLimits(chars=12_000, items=100)
# These are for a case so large that it would crowd out many others.
_TIGHT_LIMITS = DisplayLimits(chars=600, items=10)
_LARGE_CASE_BYTES = 200_000
# This much is kept for each newly failing or passing case's row in the comparison.
_PAIR_BYTES = 3_000


class _RenderedCase(NamedTuple):
    row: CaseRow
    row_html: Markup
    page_html: Markup


def write(view: RunView, out: TextIO) -> None:
    templates = _templates()
    assets = Assets.shared_and(HERE / "assets" / "file.css", HERE / "assets" / "file.js")

    def whole(kept: list[_RenderedCase]) -> str:
        executions = {each.row.execution.position: each.row.execution for each in kept}
        comparison = view.document.comparison
        return templates.get_template("file.html").render(
            view=view,
            links=IN_FILE,
            assets=assets,
            kept=kept,
            left_out=_left_out(view.document, kept),
            pairs=list(recorded_pairs(comparison, executions, IN_FILE)) if comparison else [],
        )

    frame = len(whole([]).encode()) + _PAIR_BYTES * len(changed_positions(view.document.comparison))
    out.write(whole(_what_fits(view, templates, MAX_BYTES - frame)))


@cache
def _templates() -> Environment:
    """Compiling them takes longer than rendering a small run, so a process does it once."""
    return environment()


def _what_fits(view: RunView, templates: Environment, room: int) -> list[_RenderedCase]:
    run = view.document
    listing: Any = templates.get_template("listing.html").module
    case: Any = templates.get_template("case.html").module
    changed = recorded_changes(run.comparison)
    kept: dict[int, _RenderedCase] = {}
    for execution in _most_telling_first(view):
        if execution.position in kept:
            continue
        page = case.in_file(CasePage(execution, run, _LIMITS), IN_FILE)
        if len(page.encode()) > _LARGE_CASE_BYTES:
            page = case.in_file(CasePage(execution, run, _TIGHT_LIMITS), IN_FILE)
        row = row_of(execution)
        row_html = listing.row(row, run, IN_FILE, changed, facets=True)
        room -= len(page.encode()) + len(row_html.encode())
        if room < 0:
            break
        kept[execution.position] = _RenderedCase(row, row_html, page)
    order = sorted((SECTIONS.index(outcome(each.row.execution)), position) for position, each in kept.items())
    return [kept[position] for _, position in order]


def _most_telling_first(view: RunView) -> Iterator[Execution]:
    """Examples of every cause and each newly failing case come first, so that one common fault cannot hide them."""
    run, executions = view.document, view.executions
    examples = [position for cause in run.summary.causes for position in cause.positions]
    newly_failing = [case.position for case in run.comparison.newly_failing] if run.comparison else []
    for positions in filter(None, (examples, newly_failing)):
        yield from executions.at(positions).values()
    yield from faulty_executions(view)
    if changed := changed_positions(run.comparison):
        yield from executions.at(changed).values()
    yield from executions.scan("passed")
    if undecided_count(run):
        yield from executions.scan()


def _left_out(run: RunDocument, kept: list[_RenderedCase]) -> dict[str, int]:
    whole = Counter(
        {
            "errored": run.errored_execution_count,
            "failed": run.failed_execution_count,
            "passed": run.passed_execution_count,
            UNFINISHED: undecided_count(run),
        }
    )
    return whole - Counter(outcome(each.row.execution).replace("error", "errored") for each in kept)
