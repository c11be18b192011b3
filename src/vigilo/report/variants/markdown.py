"""Several runs as Markdown. It fits in one comment, and says what it left out."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TextIO

from vigilo.policy.wording import counted
from vigilo.report.formats import markdown
from vigilo.report.formats.markdown import BUDGET, NAME, SENTENCE, block, code, header, prose, row
from vigilo.report.text import one_line
from vigilo.report.variants import summary
from vigilo.report.variants.view import VariantsView

TITLE = markdown.TITLE

CASES = 30
# The notes, the runs, the comparisons, the grid and the commands each have this many bytes.
_SHARE = BUDGET // 5


def write(view: VariantsView, out: TextIO) -> None:
    out.write("\n\n".join(filter(None, _paragraphs(view))) + "\n")


def _paragraphs(view: VariantsView) -> Iterator[str]:
    tone, word, sentence = summary.headline(view)
    yield f"## {markdown.ICONS[tone]} Vigilo: {word}"
    yield f"**{prose(sentence, 2 * SENTENCE)}**"
    notes = [markdown.quoted_notice(each) for each in summary.notices(view, with_input_warnings=True)]
    yield from (shown := _fit(notes))
    yield _left_out(len(notes) - len(shown), "note")

    runs = [
        row(
            f"{code(each.name, NAME)} ({each.run.short_id})",
            _marked(each.gate),
            each.pass_rate,
            each.cost,
            each.latency,
        )
        for each in summary.run_rows(view)
    ]
    yield from _table(summary.RUN_TITLES, runs, len(runs), "run")
    if changes := [_change(each) for each in summary.comparison_rows(view)]:
        yield f"### Against {code(view.names[0], NAME)}"
        yield from _table(("Variant", "Verdict", "Difference", "Detail"), changes, len(changes), "comparison")
        yield prose(summary.method(view), SENTENCE)
    if grid := summary.grid(view):
        yield from (f"### {summary.GRID_TITLE}", grid.note)
        cases = [
            row(code(each.title, NAME), *(_marked(cell.mark) for cell in each.cells)) for each in grid.rows[:CASES]
        ]
        yield from _table(("Case", *(code(name, NAME) for name, _ in grid.columns)), cases, grid.total, "case")

    steps = [f"# {one_line(purpose)}\n{one_line(command)}" for purpose, command in summary.next_steps(view)]
    if shown := _fit(steps):
        yield f"With these runs' store:\n\n{block(shown)}"
    yield _left_out(len(steps) - len(shown), "command")


def _change(change: summary.ComparisonRow) -> str:
    details = " ".join(prose(sentence, SENTENCE) for sentence in change.details)
    return row(code(change.name, NAME), _marked(change.verdict), prose(change.difference, SENTENCE), details)


def _marked(mark: summary.Mark) -> str:
    return f"{markdown.ICONS[mark.tone]} {mark.text}" if mark.tone else mark.text


def _table(titles: Sequence[str], rows: list[str], total: int, noun: str) -> Iterator[str]:
    lines = _fit([header(*titles), *rows])
    if shown := lines[1:]:
        yield "\n".join(lines)
    yield _left_out(total - len(shown), noun)


def _fit(items: list[str]) -> list[str]:
    sizes = accumulate(len(item.encode()) + len("\n\n") for item in items)
    return [item for item, size in zip(items, sizes, strict=True) if size <= _SHARE]


def _left_out(count: int, noun: str) -> str:
    return f"_Left out: {counted(count, noun)}._" if count else ""
