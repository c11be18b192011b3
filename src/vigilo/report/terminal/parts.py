"""Blocks that several commands print."""

from collections.abc import Iterable

from vigilo.model.execution import Execution
from vigilo.report.brief import Field
from vigilo.report.digest import Notice, Step, headline, identity, next_steps, notices, unpaired_notices
from vigilo.report.narrowing import narrowed_brief
from vigilo.report.terminal.page import Page, Styled
from vigilo.report.text import one_line
from vigilo.report.view import RunView

MAX_NAME = 40
_LABEL_WIDTH = 10
_MAX_VALUES = 10


def name(text: str) -> str:
    """Short enough for a column, and long enough for a UUID."""
    return one_line(text, MAX_NAME)


def print_identity(page: Page, view: RunView) -> None:
    """With whatever must be read before all else."""
    page.table([(Styled(label, "faint"), one_line(value)) for label, value in identity(view.document)], indent=0)
    if first := unpaired_notices(view.document):
        print_notices(page, first)


def print_fields(page: Page, fields: Iterable[Field], *, indent: int, lines: int) -> None:
    """Each value is cut to about so many lines."""
    limit = _room(page, indent, lines)
    for label, text, is_note in fields:
        value = Styled(one_line(text, limit), "faint" if is_note else None)
        page.text(value, indent=indent, lead=[Styled(label.ljust(_LABEL_WIDTH), "faint")])


def _room(page: Page, indent: int, lines: int) -> int:
    # Wrapping leaves some of each line empty.
    return (page.width - indent - _LABEL_WIDTH) * lines - (lines - 1) * 12


def print_brief(page: Page, execution: Execution, *, indent: int, lines: int) -> None:
    print_fields(page, narrowed_brief(execution, _room(page, indent, lines)), indent=indent, lines=lines)


def print_notices(page: Page, found: Iterable[Notice]) -> None:
    page.gap()
    for text, values, is_warning in found:
        shown = [one_line(value, 200) for value in values[:_MAX_VALUES]]
        shown += [f"and {len(values) - _MAX_VALUES:,} more"] if len(values) > _MAX_VALUES else []
        lead = Styled("Warning: ", "error") if is_warning else Styled("Note: ", "strong")
        page.text(" ".join([one_line(text), *shown]), lead=[lead])


def print_verdict(page: Page, view: RunView) -> None:
    print_notices(page, [each for each in notices(view) if each not in unpaired_notices(view.document)])
    tone, word, sentence = headline(view)
    page.gap()
    page.text(one_line(sentence), lead=[Styled(word, tone), "  "])


def print_ending(page: Page, view: RunView, example: Execution | None = None) -> None:
    """The verdict comes last, where the eye lands and where a log's tail starts."""
    print_verdict(page, view)
    print_steps(page, next_steps(view, example))


def print_steps(page: Page, steps: list[Step]) -> None:
    if not steps:
        return
    page.gap()
    label_width = max(len(step.purpose) for step in steps) + 3
    side_by_side = all(label_width + len(step.command) <= page.width for step in steps)
    for purpose, command in steps:
        if side_by_side:
            page.line(f"{purpose}:".ljust(label_width), Styled(command, "code"))
        else:
            page.line(f"{purpose}:")
            page.line(Styled(command, "code"), indent=2)
