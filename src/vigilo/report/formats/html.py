"""A run as one HTML file that opens from disk. What does not fit is left out, passes first, and the file says so."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple, TextIO

from jinja2 import Environment
from markupsafe import Markup

from vigilo.model.execution import Execution
from vigilo.model.run import RunDocument
from vigilo.report.html.baseline import ChosenBaseline, Counterpart
from vigilo.report.html.case_page import CasePage
from vigilo.report.html.listing import IN_FILE, ListPage, case_titles
from vigilo.report.html.rendering import HERE, Assets, environment
from vigilo.report.html.tables import OUTCOME_WORDS, CaseRow, outcome, row_of
from vigilo.report.html.values import DisplayLimits
from vigilo.report.run_summary import undecided_count
from vigilo.report.view import RunView, faulty_executions
from vigilo.store.read.browsing import SECTIONS, UNFINISHED

TITLE = "HTML"

MAX_BYTES = 9_500_000

_LIMITS = DisplayLimits(chars=12_000, items=100)
# These are for a case so large that it would crowd out many others.
_TIGHT_LIMITS = DisplayLimits(chars=600, items=10)
_LARGE_CASE_BYTES = 200_000
# This much is kept for each changed case's row in the comparison.
_PAIR_BYTES = 3_000


class _RenderedCase(NamedTuple):
    row: CaseRow
    page_html: Markup


def write(view: RunView, out: TextIO) -> None:
    templates = _templates()
    assets = Assets.shared_and(HERE / "assets" / "file.css", HERE / "assets" / "file.js")
    baseline = ChosenBaseline.recorded(view)
    pairs = baseline.listed() if baseline else []
    counterparts = baseline.counterparts(pairs) if baseline else {}

    def whole(kept: list[_RenderedCase]) -> str:
        executions = {each.row.execution.position: each.row.execution for each in kept}
        return templates.get_template("file.html").render(
            view=view,
            links=IN_FILE,
            assets=assets,
            kept=kept,
            titles=case_titles(executions.values()),
            list_page=ListPage(len(kept)),
            left_out=_left_out(view.document, kept),
            baseline=baseline,
            pairs=baseline.rows(pairs, counterparts, executions, IN_FILE) if baseline else [],
            pairs_page=ListPage(len(pairs)),
        )

    frame = len(whole([]).encode()) + _PAIR_BYTES * len(pairs)
    out.write(whole(_what_fits(view, baseline, counterparts, MAX_BYTES - frame)))


@cache
def _templates() -> Environment:
    """Compiling them takes longer than rendering a small run, so a process does it once."""
    return environment()


def _what_fits(
    view: RunView, baseline: ChosenBaseline | None, counterparts: Mapping[int, Counterpart], bytes_left: int
) -> list[_RenderedCase]:
    run = view.document
    listing: Any = _templates().get_template("listing.html").module
    case: Any = _templates().get_template("case.html").module
    kept: dict[int, _RenderedCase] = {}
    for execution in _by_priority(view, baseline):
        if execution.position in kept:
            continue
        pair = baseline.pair_of(execution) if baseline else None
        counterpart = counterparts[pair.position] if pair else None
        page = case.in_file(CasePage(execution, run, _LIMITS, counterpart), IN_FILE)
        if len(page.encode()) > _LARGE_CASE_BYTES:
            page = case.in_file(CasePage(execution, run, _TIGHT_LIMITS, counterpart), IN_FILE)
        row = row_of(execution)
        # The row is rendered only to be measured, since its title depends on which others are kept.
        row_html = listing.row(row, case_titles([execution]), run, IN_FILE, baseline, facets=True)
        bytes_left -= len(page.encode()) + len(row_html.encode())
        if bytes_left < 0:
            break
        kept[execution.position] = _RenderedCase(row, page)
    order = sorted((SECTIONS.index(outcome(each.row.execution)), position) for position, each in kept.items())
    return [kept[position] for _, position in order]


def _by_priority(view: RunView, baseline: ChosenBaseline | None) -> Iterator[Execution]:
    """Examples of every cause and each case that did worse come first, so that one common fault cannot hide them."""
    run, executions = view.document, view.executions
    examples = [position for cause in run.summary.causes for position in cause.positions]
    pairs = baseline.listed() if baseline else []
    worse = [pair.position for pair in pairs if pair.passes < pair.baseline_passes]
    for positions in filter(None, (examples, worse)):
        yield from executions.at(positions).values()
    yield from faulty_executions(view)
    if changed := [pair.position for pair in pairs]:
        yield from executions.at(changed).values()
    yield from executions.scan("passed")
    if undecided_count(run):
        yield from executions.scan()


def _left_out(run: RunDocument, kept: list[_RenderedCase]) -> dict[str, int]:
    whole = Counter(
        {
            "error": run.errored_execution_count,
            "failed": run.failed_execution_count,
            "passed": run.passed_execution_count,
            UNFINISHED: undecided_count(run),
        }
    )
    left_out = whole - Counter(outcome(each.row.execution) for each in kept)
    return {OUTCOME_WORDS[section]: count for section, count in left_out.items()}
