"""What every format says of several runs, in the same words. The text is raw, and each format escapes it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from vigilo.model.comparison import Comparison
from vigilo.model.run import ExitCode, RunDocument
from vigilo.model.side_by_side import CaseResult
from vigilo.policy.comparison.regression import is_inconclusive
from vigilo.policy.comparison.several import is_trusted
from vigilo.policy.run_warnings import input_warnings
from vigilo.policy.wording import (
    UNDEFINED,
    abridged,
    counted,
    format_cost,
    format_duration,
    format_interval,
    percent,
    points,
)
from vigilo.report import run_summary
from vigilo.report.comparison_summary import is_drop, p_value_text
from vigilo.report.run_summary import INCONCLUSIVE, Headline, NextStep, Notice, Tone
from vigilo.report.text import one_line
from vigilo.report.variants.view import VariantsView

RUN_TITLES = ("Variant", "Gate", "Pass rate (95% interval)", "Cost", "p95 latency")
GRID_TITLE = "Cases on which they disagree"

_MAX_NAMED = 3
_MAX_NAME = 40


class Mark(NamedTuple):
    tone: Tone | None
    text: str


class RunRow(NamedTuple):
    name: str
    run: RunDocument
    gate: Mark
    pass_rate: str
    cost: str
    latency: str


class ComparisonRow(NamedTuple):
    """A later run against the first."""

    name: str
    run: RunDocument
    verdict: Mark
    difference: str
    """It includes its interval and p, and is empty if no case was compared."""
    details: list[str]
    """These sentences say what changed, or why that is not known."""


class GridCell(NamedTuple):
    mark: Mark
    result: CaseResult | None


class GridRow(NamedTuple):
    title: str
    cells: list[GridCell]


class Grid(NamedTuple):
    columns: list[tuple[str, RunDocument]]
    rows: list[GridRow]
    total: int
    note: str
    """This explains the cells, or says that there are none."""


def headline(view: VariantsView) -> Headline:
    named = list(zip(view.names, view.compared.runs, strict=True))
    compared = [(name, run.comparison) for name, run in named[1:] if run.comparison]
    usable = [(name, each) for name, each in compared if not each.unusable]
    unchecked = [name for name, run in named if not is_trusted(run, in_sweep=view.in_sweep)]
    failing = [name for name, run in named if run.exit_code == ExitCode.GATE_FAILED]
    regressed = [name for name, each in compared if each.regression]
    unusable = [name for name, each in compared if each.unusable]
    doubtful = [name for name, each in usable if is_inconclusive(each)]
    findings = {
        "Not fully checked": unchecked,
        "Not run": view.not_run,
        "Regressed": regressed,
        "Cannot be judged": unusable,
        "Newly failing cases": doubtful,
        "Better": [name for name, each in usable if each.verdict == "better" and not each.regression],
        "Own gate failed": failing,
    }
    sentences = [_scope(view, sum(bool(each.paired_case_count) for _, each in compared))]
    sentences += [f"{finding}: {_listed(names)}." for finding, names in findings.items() if names]
    tone: Tone
    if view.exit_code == ExitCode.UNTRUSTWORTHY:
        tone, word = "error", "NOT FULLY CHECKED"
    elif view.in_sweep:
        tone, word = "doubt" if failing or regressed or unusable or doubtful else "pass", "SWEEP COMPLETE"
        sentences.append("A sweep passes no release.")
    elif regressed:
        tone, word = "fail", "REGRESSION"
    else:
        tone, word = "doubt" if doubtful or failing else "pass", INCONCLUSIVE if doubtful else "NO REGRESSION FOUND"
        sentences.append("The runs' own gates are not judged here.")
    return Headline(tone, word, " ".join(sentences))


def _scope(view: VariantsView, compared_count: int) -> str:
    stored = len(view.own)
    if view.cut_short:
        return f"The sweep ended early, with {stored:,} of its {counted(stored + len(view.not_run), 'run')} stored."
    lacking = f" The store lacks {view.missing_count:,} of the sweep's runs." if view.missing_count else ""
    if stored == 1:
        return f"There is no other run to compare {_listed(view.names)} with.{lacking}"
    share = "" if compared_count == stored - 1 else f"{compared_count:,} of "
    return f"{share}{counted(stored - 1, 'run')} compared with {_listed(view.names[:1])}.{lacking}"


def _listed(names: Sequence[str]) -> str:
    return abridged([one_line(name, _MAX_NAME) for name in names], _MAX_NAMED)


def run_rows(view: VariantsView) -> list[RunRow]:
    """A run that was cut short has no figures, since they would mislead."""
    rows = []
    for name, own in zip(view.names, view.own, strict=True):
        run, figures = own.document, (UNDEFINED, UNDEFINED, UNDEFINED)
        if run.status == "completed":
            summary = run.summary
            figures = (
                f"{percent(summary.pass_rate)} ({format_interval(summary.pass_rate_interval)})",
                format_cost(summary.cost),
                format_duration(summary.latency_ms.p95 if summary.latency_ms else None),
            )
        rows.append(RunRow(name, run, Mark(*run_summary.run_state(run, own.stall)), *figures))
    return rows


def comparison_rows(view: VariantsView) -> list[ComparisonRow]:
    rows = []
    for name, run in zip(view.names[1:], view.compared.runs[1:], strict=True):
        if comparison := run.comparison:
            details = list(_details(comparison, view.names[0]))
            rows.append(ComparisonRow(name, run, _verdict(run, comparison), _difference(run, comparison), details))
        else:
            rows.append(ComparisonRow(name, run, Mark("error", "not compared"), "", [_why_not_compared(view, run)]))
    return rows


def _verdict(run: RunDocument, comparison: Comparison) -> Mark:
    if not comparison.paired_case_count:
        return Mark("error", "not comparable")
    if comparison.unusable:
        return Mark("error", "cannot be judged")
    if not is_trusted(run, in_sweep=False):
        return Mark("error", "not fully checked")
    if comparison.regression:
        return Mark("fail", "worse" if comparison.verdict == "worse" else "regression")
    if comparison.verdict == "better":
        return Mark("pass", "better")
    return Mark("doubt" if is_drop(comparison) or is_inconclusive(comparison) else None, comparison.verdict)


def _difference(run: RunDocument, comparison: Comparison) -> str:
    if comparison.interval is None:
        return ""
    low, high = map(points, comparison.interval)
    text = f"{points(comparison.pass_rate_difference)} points ({low} to {high}), {p_value_text(run, comparison)}"
    is_partial = comparison.paired_case_count < comparison.baseline_case_count
    return f"{text}, over only {counted(comparison.paired_case_count, 'case')}" if is_partial else text


def _details(comparison: Comparison, first: str) -> Iterator[str]:
    if count := comparison.unpaired_counts.get("plan_changed"):
        yield (
            f"Its checks differ from those of {_listed([first])} on {counted(count, 'case')}, which cannot be "
            "compared. The two pass rates do not measure the same thing."
        )
    if comparison.paired_case_count:
        yield comparison.statement
    if comparison.unusable:
        yield comparison.unusable
    figures = {"the agent's cost": comparison.cost, "p95 latency": comparison.p95_latency_ms}
    if moved := [f"{name} {points(each.increase)}%" for name, each in figures.items() if each and each.increase]:
        yield f"On the paired cases: {', '.join(moved)}."


def _why_not_compared(view: VariantsView, run: RunDocument) -> str:
    if run.status != "completed":
        return "It did not run to its end." if run.finished else "It is not finished."
    if view.cut_short:
        return "The sweep ended before its runs were compared."
    return f"The first run, {_listed(view.names[:1])}, did not run to its end."


def method(view: VariantsView) -> str:
    """Says how the differences were tested. It is empty if none was."""
    tested = [run.comparison for run in view.compared.runs[1:] if run.comparison and run.comparison.interval]
    methods = ". ".join(dict.fromkeys(each.method for each in tested))
    return methods and f"Method: {methods}.{' The intervals are not corrected.' if len(tested) > 1 else ''}"


def grid(view: VariantsView) -> Grid | None:
    """Gives None if no case was compared, since an empty grid would read as agreement."""
    runs = view.compared.runs
    if not any(run.comparison and run.comparison.paired_case_count for run in runs[1:]):
        return None
    shown = [index for index, run in enumerate(runs) if not index or run.comparison]
    trials = runs[0].trials
    rows = [
        GridRow(case.case_name or case.case_id, [_cell(case.results.get(index), trials) for index in shown])
        for case in view.compared.differing
    ]
    standings = {result.standing for case in view.compared.differing for result in case.results.values()}
    notes = ["The largest losses come first."] if rows else ["The cases that were compared have the same results."]
    notes += [f"A cell has the passes out of {trials} trials."] if rows and trials > 1 else []
    notes += ["Unpaired and known failures are outside the comparison."] if standings - {"compared"} else []
    columns = [(view.names[index], runs[index]) for index in shown]
    return Grid(columns, rows, view.compared.differing_count, " ".join(notes))


def _cell(result: CaseResult | None, trials: int) -> GridCell:
    if result is None:
        return GridCell(Mark(None, "not run"), None)
    tone: Tone = "error" if result.errored else "pass" if result.passes == trials else "fail"
    text = tone if trials == 1 else f"{result.passes}/{trials}{' error' if result.errored else ''}"
    if result.standing != "compared":
        return GridCell(Mark(None, f"{result.standing.replace('_', ' ')} ({text})"), result)
    return GridCell(Mark("doubt" if tone == "fail" and result.passes else tone, text), result)


def notices(view: VariantsView, *, with_input_warnings: bool = False) -> list[Notice]:
    """Gives each notice once. It starts with the names of its runs, unless it holds for all and needs none."""
    owners: dict[Notice, list[str]] = {}
    always_named: set[Notice] = set()
    for index, (name, own) in enumerate(zip(view.names, view.own, strict=True)):
        # The rows name the variants, and the only baseline here is the first run.
        run = replace(view.compared.runs[index], variant=None)
        run = run if index else replace(run, comparison=None)
        found = run_summary.notices(replace(own, document=run))
        if run.finished and not is_trusted(own.document, in_sweep=view.in_sweep):
            found.insert(0, Notice(run_summary.headline(own).sentence, is_warning=True))
        elif broken := [rule.id for rule in own.document.gate if not rule.passed]:
            found.append(Notice(f"The run's own gate fails on {_listed(broken)}."))
            always_named.add(found[-1])
        if known := run_summary.known_failures(run):
            found.append(Notice("Known failures:", tuple(f"{title} ({text})" for title, text in known)))
        if with_input_warnings:
            found += [Notice("Warning:", (warning,)) for warning in input_warnings(own.document)]
        for notice in found:
            owners.setdefault(notice, []).append(name)
    return [
        notice._replace(text=f"{_listed(names)}: {notice.text}")
        if notice in always_named or len(names) < len(view.own)
        else notice
        for notice, names in owners.items()
    ]


def next_steps(view: VariantsView) -> list[NextStep]:
    """Gives the way to a result that can be trusted, or else to the details of this one."""
    spell, addresses, steps = view.own[0].commands.spell, [own.address for own in view.own], []
    for index, own in enumerate(view.own):
        if not is_trusted(own.document, in_sweep=view.in_sweep) and (remedies := run_summary.remedies(own)):
            steps += [NextStep(f"{purpose} ({_listed([view.names[index]])})", command) for purpose, command in remedies]
            # A resumed run keeps its id, and any other remedy makes a new run.
            addresses[index] = "NEW_RUN" if own.document.finished else addresses[index]
    if view.not_run:
        chosen = [word for name in view.not_run for word in ("--variant", name)]
        steps.append(NextStep("Run the rest, with the same options", spell("run", "sweep", *chosen, calls_agent=True)))
    if (steps or view.cut_short) and len(everything := [*addresses, *view.not_run]) > 1:
        return [
            *steps,
            NextStep("Then compare them" if steps else "Compare them", spell("run", "compare", *everything)),
        ]
    changed = [
        (comparison.pass_rate_difference or 0, index)
        for index, run in enumerate(view.compared.runs)
        if index and (comparison := run.comparison) and comparison.newly_failing_count + comparison.newly_passing_count
    ]
    if changed:
        _, worst = min(changed)
        command = spell("run", "compare", addresses[0], addresses[worst])
        steps.append(NextStep(f"See what {_listed([view.names[worst]])} changed", command))
    return steps
