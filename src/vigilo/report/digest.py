"""What every format says of a run, in the same words: its verdict, its caveats and what to do next.

`brief.py` does the same for one execution and `change.py` for a comparison. All three return raw text, which each
format passes through `text.py` and then escapes in its own way.
"""

import re
from typing import Literal, NamedTuple, TypeAlias

from vigilo.model.comparison import Comparison
from vigilo.model.execution import Execution
from vigilo.model.run import CaseFilter, ExitCode, RunDocument
from vigilo.policy.comparison.regression import is_inconclusive
from vigilo.policy.run_warnings import result_warnings
from vigilo.policy.wording import binding_name, counted, points
from vigilo.report.change import is_drop
from vigilo.report.view import ExportedExecutions, RunView

Tone: TypeAlias = Literal["pass", "fail", "error", "pending", "doubt"]
"""With `doubt` the command exits 0, and the reader should still look."""

INCONCLUSIVE = "INCONCLUSIVE"

_MAX_RULES_NAMED = 3
_TYPABLE = re.compile(r"\w[\w.:/@+-]{0,39}", re.ASCII)


class Headline(NamedTuple):
    tone: Tone
    word: str
    sentence: str


class Notice(NamedTuple):
    """Something that changes how the verdict should be read."""

    text: str
    values: tuple[str, ...] = ()
    """What the user typed, to be shown literally after the text."""
    is_warning: bool = False


class Step(NamedTuple):
    purpose: str
    command: str


def standing(run: RunDocument, interrupted: bool = False) -> tuple[Tone, str]:
    """A run's state in a word. Only a completed run can pass, whatever else its document says."""
    if not run.finished:
        if interrupted:
            return "error", "INTERRUPTED"
        return "pending", "QUEUED" if run.status == "pending" else "RUNNING"
    if run.status != "completed":
        return "error", "CANCELLED" if run.status == "cancelled" else "STOPPED"
    if run.passed and run.exit_code == ExitCode.PASSED:
        return "pass", "PASSED"
    return ("fail", "FAILED") if run.exit_code == ExitCode.GATE_FAILED else ("error", "NOT FULLY CHECKED")


def headline(view: RunView) -> Headline:
    run = view.document
    tone, word = standing(run, view.interrupted)
    comparison = run.comparison if run.status == "completed" else None
    if view.comparison_only and comparison:
        word = {"pass": unregressed_word(comparison), "fail": "REGRESSION"}.get(tone, word)
        changed = f"{comparison.newly_failing_count:,} newly failing, {comparison.newly_passing_count:,} newly passing"
        sentences = [f"{counted(comparison.paired_case_count, 'case')} compared: {changed}."]
    else:
        sentences = [tally(run)]
    if comparison and is_drop(comparison):
        sentences.append(f"The pass rate is {points(comparison.pass_rate_difference)[1:]} points below the baseline's.")
    if comparison and comparison.unpaired_failing_count:
        sentences.append(f"{counted(comparison.unpaired_failing_count, 'case')} that could not be compared broke.")
    if tone != "pass":
        sentences.append(_why_not(run, tone))
    elif view.comparison_only:
        sentences.append("The run's own gate is not judged here.")
    elif run.passed_execution_count < run.expected_execution_count:
        sentences.append("The gate allows that.")
    if tone == "pass" and (errors := run.summary.evaluator_error_count):
        sentences.append(f"{counted(errors, 'evaluator error')} left some checks undone.")
    return Headline("doubt" if word == INCONCLUSIVE else tone, word, " ".join(sentences).rstrip())


def unregressed_word(comparison: Comparison) -> str:
    return INCONCLUSIVE if is_inconclusive(comparison) else "NO REGRESSION FOUND"


def comparison_remark(comparison: Comparison) -> str:
    """Ends the heading of a comparison that is part of a run's report."""
    return f": {INCONCLUSIVE}" if is_inconclusive(comparison) else ""


def unit(run: RunDocument) -> str:
    """What the run's counts are of."""
    return "case" if run.trials == 1 else "execution"


def undecided_count(run: RunDocument) -> int:
    decided = run.passed_execution_count + run.failed_execution_count + run.errored_execution_count
    return run.expected_execution_count - decided


def tally(run: RunDocument) -> str:
    """`28 of 40 cases passed, 11 failed, 1 errored.`"""
    whole = counted(run.expected_execution_count, f"selected {unit(run)}" if run.filter else unit(run))
    rest = {"failed": run.failed_execution_count, "errored": run.errored_execution_count}
    rest["not checked" if run.finished else "not yet checked"] = undecided_count(run)
    parts = [f"{count:,} {what}" for what, count in rest.items() if count]
    return ", ".join([f"{run.passed_execution_count:,} of {whole} passed", *parts]) + "."


def _why_not(run: RunDocument, tone: Tone) -> str:
    if not run.finished:
        return "The gate is undecided." if tone == "pending" else "Finished results are kept; the gate is undecided."
    if run.status != "completed":
        reason = (run.stop_reason or "").rstrip(".")
        return f"The run ended early{f': {reason}' if reason else ', so it cannot pass'}."
    broken = [rule.id for rule in sorted(run.gate, key=lambda rule: not rule.undermines_trust) if not rule.passed]
    more = f" and {len(broken) - _MAX_RULES_NAMED:,} more" if len(broken) > _MAX_RULES_NAMED else ""
    return f"The gate fails on {', '.join(broken[:_MAX_RULES_NAMED])}{more}." if broken else ""


def identity(run: RunDocument) -> list[tuple[str, str]]:
    """What was tested against what, as labels and values."""
    agent, dataset = run.agent, run.dataset
    model = f"({agent.model})" if agent.model and agent.model != agent.name else None
    prompt = agent.prompt_config_id and f"with prompt {agent.prompt_config_id} {agent.prompt_config_version or ''}"
    size = counted(dataset.case_count, "case")
    size += f", filtered to {run.expected_execution_count // run.trials:,}" if run.filter else ""
    size += f", {run.trials} trials each" if run.trials > 1 else ""
    return [
        ("Run", f"{run.short_id} ({run.label})" if run.label else run.short_id),
        ("Agent", " ".join(part for part in (agent.name, agent.version, model, prompt) if part).strip()),
        ("Profile", f"{run.profile.profile_id} {run.profile.profile_version}"),
        ("Dataset", f"version {dataset.dataset_version}, {size}" if dataset.dataset_version else size),
    ]


def notices(view: RunView) -> list[Notice]:
    run = view.document
    found = unpaired_notices(run) + selection_notices(
        run.filter, run.overrides, run.expected_execution_count // run.trials, run.dataset.case_count
    )
    if run.source_run_id and run.kind == "rescore":
        found.append(Notice(f"Rescored from the replies of run {run.source_run_id[:8]}. The agent was not called."))
    elif run.source_run_id:
        found.append(Notice(f"A retry of run {run.source_run_id[:8]}, whose passed and failed verdicts were kept."))
    found += _attempt_notices(run) + _evaluator_notices(run)
    return found + [Notice(text, is_warning=True) for text in result_warnings(run)]


def unpaired_notices(run: RunDocument) -> list[Notice]:
    """The gate does not hold these cases against the baseline, so they come before all else."""
    if not run.comparison or not (count := run.comparison.unpaired_failing_count):
        return []
    names = tuple(case.case_name or case.case_id for case in run.comparison.unpaired_failing)
    text = f"{counted(count, 'case')} passed in the baseline and not now, but an edit left no pair to compare:"
    return [Notice(text, names, is_warning=True)]


def _attempt_notices(run: RunDocument) -> list[Notice]:
    if not (failed := run.summary.failed_attempts):
        return []
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in failed.items())
    share = f"{sum(failed.values()):,} of {counted(run.summary.attempt_count, 'attempt')}"
    return [Notice(f"{share} failed before a reply came: {kinds}.", is_warning=True)]


def selection_notices(case_filter: CaseFilter | None, overrides: list[str], selected: int, whole: int) -> list[Notice]:
    found = []
    if case_filter:
        options = [*(f"--tag {tag}" for tag in case_filter.tags), *(f"--case {case}" for case in case_filter.cases)]
        options += [] if case_filter.sample is None else [f"--sample {case_filter.sample}"]
        text = f"Filtered to {selected:,} of the dataset's {counted(whole, 'case')} by"
        found.append(Notice(text, tuple(options), is_warning=True))
    if overrides:
        found.append(Notice("The profile was changed by", tuple(f"--set {override}" for override in overrides)))
    return found


def _evaluator_notices(run: RunDocument) -> list[Notice]:
    found = [
        Notice(
            f"Evaluator {binding_name(each.binding_id)} errored on {counted(each.errored, unit(run))}: "
            f"{each.scored:,} of {each.evaluated:,} scored.",
            is_warning=True,
        )
        for each in run.summary.evaluators
        if each.errored
    ]
    if found and run.passed_execution_count + run.failed_execution_count:
        text = "Unless its binding is blocking or has `required: true`, an evaluator's error drops out of the score"
        found.append(Notice(f"{text}, and the {unit(run)} can still pass."))
    return found + [
        Notice(
            f"Evaluator {binding_name(each.binding_id)} failed {counted(each.failed_without_score, unit(run))} that "
            "passed all the same: a failure with no score counts only if it is blocking.",
            is_warning=True,
        )
        for each in run.summary.evaluators
        if each.failed_without_score
    ]


def next_steps(view: RunView, example: Execution | None = None) -> list[Step]:
    """The most useful first. `example` is a failure to suggest opening."""
    steps = [] if isinstance(view.executions, ExportedExecutions) else _remedies(view)
    run = view.document
    if example:
        case = example.title if _TYPABLE.fullmatch(example.title) else example.case_id
        steps.append(Step("See one case in full", results_command(view, "--case", case)))
    if run.failed_execution_count or run.errored_execution_count:
        steps.append(Step("List every failure", results_command(view)))
    elif run.summary.evaluator_error_count:
        steps.append(Step("List the evaluator errors", results_command(view)))
    elif run.summary.has_uncounted_faults:
        steps.append(Step("List the failures with no score", results_command(view)))
    return steps


def results_command(view: RunView, *options: str) -> str:
    source = view.executions
    name = str(source.path) if isinstance(source, ExportedExecutions) else view.document.short_id
    return view.commands.spell("run", "results", name, *options)


def _remedies(view: RunView) -> list[Step]:
    run, spell = view.document, view.commands.spell
    if not run.finished and view.interrupted:
        return [Step("Finish the run", spell("run", "resume", run.short_id, calls_agent=True))]
    if not run.finished:
        return [Step("Follow the run", spell("run", "watch", run.short_id))]
    if run.status != "completed" and run.comparison:
        retry = spell("run", "retry", run.short_id, "--baseline", "none", calls_agent=True)
        return [Step("Run it with no baseline", retry)]
    if run.errored_execution_count or run.status != "completed":
        purpose = "Try the errors again" if run.status == "completed" else "Run what is left"
        return [Step(purpose, spell("run", "retry", run.short_id, calls_agent=True))]
    return []
