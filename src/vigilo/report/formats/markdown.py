"""Markdown for a pull request or a job summary. It fits in one comment, and says what it left out.

A user's text goes through `code`, `prose` or `block`, so that it renders as that text and as nothing else.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from vigilo.model.comparison import ChangedCase, Comparison
from vigilo.policy.run_warnings import input_warnings
from vigilo.policy.wording import UNPAIRED_CAUSES, abridged, counted
from vigilo.report import comparison_summary
from vigilo.report.case_summary import aligned, caption
from vigilo.report.first_difference import narrowed_fields
from vigilo.report.run_summary import (
    Notice,
    comparison_remark,
    count_label,
    dimension_scores,
    excused_failure_count,
    failure_groups,
    figures,
    flaky_cases,
    gate_rules,
    headline,
    identity,
    known_failures,
    next_steps,
    notices,
    unit,
    weakest_tags,
)
from vigilo.report.text import one_line
from vigilo.report.view import RunView

TITLE = "Markdown"

# This is in UTF-8 bytes, so the limit of 65,536 holds however a forge counts characters. The rest is for headings,
# the verdict and the note of what was left out, whose lengths are bounded.
BUDGET = 52_000
NAME, SENTENCE, VALUE = 80, 600, 300
CASES, ROWS, CAUSES, EXAMPLES = 10, 10, 10, 3

ICONS = {"pass": "✅", "fail": "❌", "error": "⚠️", "doubt": "⚠️", "pending": "⏳"}
_BACKTICKS = re.compile("`+")
_OWN_CODE = re.compile(r"`([^`]+)`")
_ACTIVE = re.compile(r"[\\`*\[\]<>&~$]|(?<![^\W_])_|_(?![^\W_])|^[#/]|^[-+](?![0-9])")
# Forges turn these into mentions, references, links and emoji after rendering, so a backslash would not stop them.
_LINKED = re.compile(r"(?<!\w)[@:](?=\w)|[#!](?=\d)|:(?=//)|\bwww(?=\.)")


def write(view: RunView, out: TextIO) -> None:
    out.write("\n\n".join(_MarkdownReport(view).paragraphs()) + "\n")


class _MarkdownReport:
    def __init__(self, view: RunView) -> None:
        self._view, self._run = view, view.document
        self._bytes_left = BUDGET
        self._left_out: list[str] = []
        self._worse: list[ChangedCase] = []

    def paragraphs(self) -> Iterator[str]:
        """Yields the most important first, since they use up the budget in this order."""
        tone, word, sentence = headline(self._view)
        yield f"## {ICONS[tone]} Vigilo: {word}"
        yield f"**{prose(sentence, SENTENCE)}**"
        yield " · ".join(f"{label} {code(value, NAME)}" for label, value in identity(self._run))
        warnings = [Notice("Warning:", (warning,)) for warning in input_warnings(self._run)]
        yield from self._fit([quoted_notice(each) for each in (*notices(self._view), *warnings)], "note")
        yield from self._gate()
        if self._run.comparison:
            yield from self._comparison(self._run.comparison)
        known = [row(code(title, NAME), code(text, VALUE)) for title, text in known_failures(self._run)]
        yield from self._table("### Known failures", ("Case", "Result and reason"), known, "known failure")
        if not self._view.comparison_only:
            yield from self._failures()
            yield from self._figures()
        if steps := [f"# {purpose}\n{one_line(command)}" for purpose, command in next_steps(self._view)]:
            yield from self._fit([f"With this run's store:\n\n{block(steps)}"], "command list")
        if self._left_out:
            yield f"_Left out: {', '.join(self._left_out)}. `vigilo run export` has the whole run._"

    def _gate(self) -> Iterator[str]:
        rules = sorted(gate_rules(self._run), key=lambda rule: rule.passed)
        marks = {True: "✅ ok", False: "❌ **fail**"}
        rows = [row(marks[rule.passed], code(rule.id, NAME), prose(rule.detail, SENTENCE)) for rule in rules]
        yield from self._table("### Gate", ("Result", "Rule", "Observed and required"), rows, "gate rule")

    def _comparison(self, comparison: Comparison) -> Iterator[str]:
        yield f"### Against baseline {code(comparison.baseline_run_id[:8], NAME)}{comparison_remark(comparison)}"
        statement = prose(comparison.statement, SENTENCE)
        yield f"⚠️ **{statement}**" if comparison.regression or comparison_summary.is_drop(comparison) else statement
        if statistics := comparison_summary.statistics(self._run, comparison):
            yield "\n".join(f"- {label.capitalize()}: {prose(value, NAME * 2)}" for label, value in statistics)

        for kind in comparison_summary.worse_cases(comparison, CASES):
            executions = self._view.executions.at([case.position for case in kind.cases])
            blocks = []
            for case in kind.cases:
                lines = aligned(comparison_summary.changed_case_fields(case, executions.get(case.position)), VALUE)
                passed = comparison_summary.trials_passed(case, self._run.trials)
                blocks.append(f"{code(case.case_name or case.case_id, NAME)}{passed}\n\n{block(lines)}")
            if shown := self._fit(blocks, kind.noun, kind.total):
                self._worse += kind.cases[: len(shown)]
                yield from (f"#### {kind.title}", *shown)
        if note := comparison_summary.unlisted_note(self._run):
            yield prose(note, SENTENCE)

        for noun, changes in (
            ("tag", comparison_summary.tag_changes(comparison)),
            ("dimension", comparison_summary.dimension_changes(comparison)),
        ):
            rows = [
                row(code(each.name, NAME), each.before, each.after, each.change + each.unit) for each in changes[:ROWS]
            ]
            titles = (noun.capitalize(), "Baseline", "This run", "Change")
            yield from self._table(f"#### By {noun}", titles, rows, f"changed {noun}", len(changes))
        unpaired = [(case.case_name or case.case_id, UNPAIRED_CAUSES[case.cause]) for case in comparison.unpaired]
        total = sum(comparison.unpaired_counts.values())
        yield from self._listing("#### Not compared", ("Case", "Why"), unpaired, "unpaired case", total)

    def _failures(self) -> Iterator[str]:
        run, shown = self._run, len(self._worse)
        groups = failure_groups(self._view, run.summary.causes[:CAUSES], EXAMPLES, self._worse)
        for index, group in enumerate(groups):
            lines: list[str] = []
            for execution in group.examples:
                lines += ["", caption(execution, run)]
                lines += [f"  {line}" for line in aligned(narrowed_fields(execution, VALUE), VALUE)]
            text = f"**{count_label(group.cause)}** {code(group.cause.cause, VALUE)}" + (
                f"\n\n{block(lines[1:])}" if lines else ""
            )
            if not self._take(text):
                break
            yield from (text,) if index else ("### Failures by cause", text)
            shown += len(group.examples)
        if rest := run.failed_execution_count + run.errored_execution_count - excused_failure_count(run) - shown:
            self._left_out.append(counted(rest, f"failed or errored {unit(run)}"))

    def _figures(self) -> Iterator[str]:
        run = self._run
        flaky = flaky_cases(run)
        flaky_count = (run.summary.flaky_case_count or 0) if flaky else 0
        yield from self._listing("### Flaky cases", ("Case", "Result"), flaky, "flaky case", flaky_count)
        rows = [row(label.capitalize(), prose(value, VALUE)) for label, value in figures(run)]
        rows += [row(f"Dimension {code(name, NAME)}", score) for name, score in dimension_scores(run)]
        yield from self._table("### Figures", ("Figure", "Value"), rows, "figure")
        tags = weakest_tags(run)
        yield from self._listing(
            "### Tags with the lowest pass rate", ("Tag", "Pass rate"), tags, "weak tag", len(tags)
        )

    def _listing(
        self, heading: str, titles: Sequence[str], items: Sequence[tuple[str, str]], noun: str, total: int
    ) -> Iterator[str]:
        rows = [row(code(name, NAME), value) for name, value in items[:ROWS]]
        return self._table(heading, titles, rows, noun, total)

    def _table(self, heading: str, titles: Sequence[str], rows: list[str], noun: str, total: int = 0) -> Iterator[str]:
        if shown := self._fit(rows, noun, total):
            yield heading
            yield "\n".join([header(*titles), *shown])

    def _fit(self, items: Sequence[str], noun: str, total: int = 0) -> list[str]:
        """Takes the first items, up to half the bytes that are left, so that no one list crowds out those after it."""
        floor, shown = self._bytes_left // 2, []
        for item in items:
            if not self._take(item, floor):
                break
            shown.append(item)
        if rest := max(total, len(items)) - len(shown):
            self._left_out.append(counted(rest, noun))
        return shown

    def _take(self, text: str, floor: int = 0) -> bool:
        left = self._bytes_left - len(text.encode()) - len("\n\n")
        if left >= floor:
            self._bytes_left = left
        return left >= floor


def quoted_notice(notice: Notice) -> str:
    values = abridged([code(value, VALUE) for value in notice.values], ROWS, " ")
    return " ".join(filter(None, (">", "⚠️" if notice.is_warning else "", prose(notice.text, SENTENCE), values)))


def code(text: str, limit: int) -> str:
    """Gives inline code. A user's text belongs there, since no forge looks inside it."""
    line = one_line(text, limit) or " "
    ticks = "`" * (_longest_run(line) + 1)
    pad = " " if line.strip(" ") and (line[0] in "` " or line[-1] in "` ") else ""
    return f"{ticks}{pad}{line}{pad}{ticks}"


def prose(text: str, limit: int) -> str:
    """Escapes a sentence of Vigilo's, which may hold names from the profile. Only its `code` is formatted."""
    parts = _OWN_CODE.split(one_line(text, limit))
    return "".join(
        code(part, limit) if index % 2 else _LINKED.sub("\\g<0>\u2060", _ACTIVE.sub(r"\\\g<0>", part))
        for index, part in enumerate(parts)
    )


def block(lines: Iterable[str]) -> str:
    """The lines must already be visible."""
    text = "\n".join(lines)
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}text\n{text}\n{fence}"


def row(*cells: str) -> str:
    """The cells must come from `code` or `prose`. A table splits at a bar even inside code."""
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def header(*titles: str) -> str:
    return f"{row(*titles)}\n{row(*('---' for _ in titles))}"


def _longest_run(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text)), default=0)
