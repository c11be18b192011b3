"""Several runs in a terminal: the evidence first, then the verdict and the next command."""

from collections.abc import Iterable, Iterator
from typing import TextIO

from vigilo.report.terminal.page import Page, Styled, width_of
from vigilo.report.terminal.summary import name, print_headline, print_notices, print_steps
from vigilo.report.text import one_line
from vigilo.report.variants import summary
from vigilo.report.variants.view import VariantsView

CASES = 20
_MAX_VARIANT = 20
_GAP = 2


def print_variants(view: VariantsView, out: TextIO) -> None:
    page = Page(out)
    _print_runs(page, view)
    _print_changes(page, view)
    if grid := summary.grid(view):
        _print_grid(page, grid)
    print_notices(page, summary.notices(view))
    print_headline(page, summary.headline(view))
    print_steps(page, summary.next_steps(view))


def _print_runs(page: Page, view: VariantsView) -> None:
    rows = [[Styled(title, "faint") for title in (*summary.RUN_TITLES, "Run")]]
    for row in summary.run_rows(view):
        figures = map(Styled, (row.pass_rate, row.cost, row.latency, row.run.short_id))
        rows.append([Styled(name(row.name)), _styled(row.gate), *figures])
    # The ids give way on a narrow page, since a label finds a run too.
    fits = sum(map(_width, zip(*rows, strict=True))) - _GAP <= page.width
    page.table([row if fits else row[:-1] for row in rows], indent=0, wraps=False)


def _print_changes(page: Page, view: VariantsView) -> None:
    if not (rows := summary.comparison_rows(view)):
        return
    page.heading(f"Against {name(view.names[0])}")
    for row in rows:
        page.line(Styled(name(row.name), "strong"), "  ", _styled(row.verdict), "  ", row.difference, indent=2)
        page.text(one_line(" ".join(row.details)), indent=4)
    if method := summary.method(view):
        page.text(Styled(method, "faint"), indent=2)


def _print_grid(page: Page, grid: summary.Grid) -> None:
    page.heading(summary.GRID_TITLE)
    page.text(Styled(grid.note, "faint"), indent=2)
    if not (rows := grid.rows[:CASES]):
        return
    titles = [Styled("Case", "faint"), *(Styled(name(row.title)) for row in rows)]
    first, *later = (
        [Styled(one_line(variant, _MAX_VARIANT), "faint"), *(_styled(row.cells[index].mark) for row in rows)]
        for index, (variant, _) in enumerate(grid.columns)
    )
    for group in _column_groups(later, page.width - _width(titles) - _width(first)):
        page.gap()
        page.table(zip(titles, first, *group, strict=True), wraps=False)
    page.more(grid.total - len(rows))


def _column_groups(columns: list[list[Styled]], room: int) -> Iterator[list[list[Styled]]]:
    """Columns that do not fit beside one another go to a further table, since a wrapped grid cannot be read."""
    group: list[list[Styled]] = []
    for column in columns:
        if group and sum(map(_width, [*group, column])) > room:
            yield group
            group = []
        group.append(column)
    yield group


def _width(column: Iterable[Styled]) -> int:
    return _GAP + max(width_of(cell.text) for cell in column)


def _styled(mark: summary.Mark) -> Styled:
    return Styled(mark.text, mark.tone)
