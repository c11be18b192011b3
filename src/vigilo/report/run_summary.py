"""What every format says of a run, in the same words: its verdict, notices, figures and next steps.

`case_summary.py` does the same for one execution, and `comparison_summary.py` for a comparison. All three return raw
text, which each format passes through `text.py` and then escapes in its own way.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from vigilo.model.comparison import ChangedCase, Comparison
from vigilo.model.execution import Execution
from vigilo.model.profile import UNNAMED
from vigilo.model.run import (
    AgentIdentity,
    CaseFilter,
    Cause,
    ExitCode,
    KnownFailureResult,
    ProfileIdentity,
    RuleResult,
    RunDocument,
    Stall,
    is_in_caller,
    is_recorded,
    is_stopped_by_baseline,
    lacks_source_replies,
)
from vigilo.policy.comparison.regression import is_inconclusive
from vigilo.policy.run_warnings import OWN_GATE_NOT_JUDGED, result_warnings
from vigilo.policy.wording import (
    abridged,
    binding_name,
    counted,
    format_cost,
    format_duration,
    format_interval,
    format_score,
    percent,
    points,
)
from vigilo.report.comparison_summary import is_drop
from vigilo.report.review.summary import agreement_sentence, corrected_rate, estimate_remark, is_overstated
from vigilo.report.view import ExportedExecutions, RunView

Tone: TypeAlias = Literal["pass", "fail", "error", "pending", "doubt"]
"""With `doubt` the command exits 0, and the reader should still look."""

INCONCLUSIVE = "INCONCLUSIVE"

_STALL_WORDS: dict[Stall, str] = {"interrupted": "INTERRUPTED", "no_worker": "NO WORKER", "unknown": "UNKNOWN"}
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
    """The user typed these, so they are shown literally, after the text."""
    is_warning: bool = False


class NextStep(NamedTuple):
    purpose: str
    command: str


class FailureGroup(NamedTuple):
    cause: Cause
    examples: list[Execution]


def run_state(run: RunDocument, stall: Stall | None = None) -> tuple[Tone, str]:
    """Gives a run's state in a word. Only a completed run can pass, whatever else its document says."""
    if not run.finished:
        if stall:
            return "error", _STALL_WORDS[stall]
        return "pending", "QUEUED" if run.status == "pending" else "RUNNING"
    if run.early_stop and run.exit_code == ExitCode.GATE_FAILED:
        return "fail", "FAILED EARLY"
    if run.status != "completed":
        return "error", "CANCELLED" if run.status == "cancelled" else "STOPPED"
    if run.passed and run.exit_code == ExitCode.PASSED:
        return "pass", "PASSED"
    return ("fail", "FAILED") if run.exit_code == ExitCode.GATE_FAILED else ("error", "NOT FULLY CHECKED")


def headline(view: RunView) -> Headline:
    run = view.document
    tone, word = run_state(run, view.stall)
    if view.stall == "unknown" and not run.finished:
        return Headline(tone, word, "The store cannot be read. The run may be going on, or may have ended.")
    if is_stopped_by_baseline(run):
        return Headline(tone, word, "The baseline cannot vouch for these cases, so the agent was not called.")
    comparison = run.comparison if run.status == "completed" else None
    if view.comparison_only and comparison:
        word = {"pass": unregressed_word(comparison), "fail": "REGRESSION"}.get(tone, word)
        changed = f"{comparison.newly_failing_count:,} newly failing, {comparison.newly_passing_count:,} newly passing"
        sentences = [f"{counted(comparison.paired_case_count, 'case')} compared: {changed}."]
    else:
        sentences = [counts_sentence(run)]
    if comparison and is_drop(comparison):
        sentences.append(f"The pass rate is {points(comparison.pass_rate_difference)[1:]} points below the baseline's.")
    if comparison and comparison.unpaired_failing_count:
        sentences.append(f"{counted(comparison.unpaired_failing_count, 'case')} that could not be compared broke.")
    if comparison and run.baseline and run.baseline.rescore and (lost := run.baseline.rescore.lost_count):
        sentences.append(f"The edited checks lower the baseline too, in {counted(lost, 'case')}.")
    if tone != "pass":
        sentences.append(_why_not(run, tone))
    elif view.comparison_only:
        sentences.append(OWN_GATE_NOT_JUDGED)
    elif run.passed_execution_count < run.expected_execution_count:
        sentences.append("The gate allows that.")
    if tone == "pass" and (errors := run.summary.evaluator_error_count):
        sentences.append(f"{counted(errors, 'evaluator error')} left some checks undone.")
    if tone == "pass" and view.comparison_only and comparison and is_inconclusive(comparison):
        tone = "doubt"
    return Headline(tone, word, " ".join(sentences).rstrip())


def _why_not(run: RunDocument, tone: Tone) -> str:
    if not run.finished:
        return "The gate is undecided." if tone == "pending" else "Finished results are kept; the gate is undecided."
    if run.status != "completed":
        reason = (run.stop_reason or "").rstrip(".")
        saving = f" That saved {counted(run.early_stop.saved_count, 'call')}." if run.early_stop else ""
        return f"The run ended early{f': {reason}' if reason else ', so it cannot pass'}.{saving}"
    broken = [rule.id for rule in sorted(run.gate, key=lambda rule: not rule.undermines_trust) if not rule.passed]
    return f"The gate fails on {abridged(broken, _MAX_RULES_NAMED)}." if broken else ""


def counts_sentence(run: RunDocument) -> str:
    """Gives a sentence such as `28 of 40 cases passed, 11 failed, 1 errored.`"""
    whole = counted(run.expected_execution_count, f"selected {unit(run)}" if run.filter else unit(run))
    rest = {"failed": run.failed_execution_count, "errored": run.errored_execution_count}
    rest["not checked" if run.finished else "not yet checked"] = undecided_count(run)
    known = {"failed": f" ({excused:,} known)"} if (excused := excused_failure_count(run)) else {}
    parts = [f"{count:,} {what}{known.get(what, '')}" for what, count in rest.items() if count]
    return ", ".join([f"{run.passed_execution_count:,} of {whole} passed", *parts]) + "."


def unregressed_word(comparison: Comparison) -> str:
    return INCONCLUSIVE if is_inconclusive(comparison) else "NO REGRESSION FOUND"


def comparison_remark(comparison: Comparison) -> str:
    """Gives the end of the heading of a comparison that is part of a run's report."""
    return f": {INCONCLUSIVE}" if is_inconclusive(comparison) else ""


def unit(run: RunDocument) -> str:
    """Gives the noun for the run's counts."""
    return "case" if run.trials == 1 else "execution"


def undecided_count(run: RunDocument) -> int:
    decided = run.passed_execution_count + run.failed_execution_count + run.errored_execution_count
    return run.expected_execution_count - decided


def excused_failure_count(run: RunDocument) -> int:
    """Gives how many of the failed executions are known failures."""
    return sum(each.failures for each in run.summary.known_failures if not each.expired)


def gate_rules(run: RunDocument) -> list[RuleResult]:
    """Gives the rules to show. Where the baseline stopped the run, the others had nothing to judge."""
    return [rule for rule in run.gate if rule.id == "baseline"] if is_stopped_by_baseline(run) else run.gate


def identity(run: RunDocument) -> list[tuple[str, str]]:
    """Gives what was tested against what, as labels and values."""
    dataset = run.dataset
    size = counted(dataset.case_count, "case")
    size += f", filtered to {run.expected_execution_count // run.trials:,}" if run.filter else ""
    size += f", {run.trials} trials each" if run.trials > 1 else ""
    return [
        ("Run", f"{run.short_id} ({run.label})" if run.label else run.short_id),
        ("Agent", agent_title(run.agent)),
        *([] if (title := profile_title(run.profile)) is None else [("Profile", title)]),
        ("Dataset", f"version {dataset.dataset_version}, {size}" if dataset.dataset_version else size),
    ]


def agent_title(agent: AgentIdentity) -> str:
    model = f"({agent.model})" if agent.model and agent.model != agent.name else None
    prompt = agent.prompt_config_id and f"with prompt {agent.prompt_config_id} {agent.prompt_config_version or ''}"
    return " ".join(part for part in (agent.name, agent.version, model, prompt) if part).strip()


def profile_title(profile: ProfileIdentity) -> str | None:
    """Gives what the profile says of its id and its version, if anything."""
    given = (profile.profile_id, profile.profile_version)
    return " ".join(part for part, default in zip(given, UNNAMED, strict=True) if part != default) or None


def notices(view: RunView) -> list[Notice]:
    run = view.document
    found = unpaired_notices(run) + selection_notices(
        run.filter, run.overrides, run.expected_execution_count // run.trials, run.dataset.case_count
    )
    if run.source_run_id and run.kind == "rescore":
        found.append(Notice(f"Rescored from the replies of run {run.source_run_id[:8]}. The agent was not called."))
    elif run.source_run_id:
        found.append(Notice(f"A retry of run {run.source_run_id[:8]}, whose passed and failed verdicts were kept."))
    if not run.baseline and (run.profile_snapshot.get("gate") or {}).get("baseline"):
        found.append(Notice("The run has no baseline, so `gate.baseline` was not applied."))
    if run.variant:
        found.append(Notice("The profile's variant is", (run.variant,)))
    # A run that was cut short shows no figures, and this is the one that its cap was about.
    if run.max_spend is not None and run.status != "completed" and run.summary.cost is not None:
        found.append(Notice(f"It cost {format_cost(run.summary.cost, run.max_spend)}."))
    found += _review_notices(view)
    found += _rescore_notices(run) + _known_failure_notices(run) + _attempt_notices(run) + _evaluator_notices(run)
    return found + [Notice(text, is_warning=True) for text in result_warnings(run)]


def unpaired_notices(run: RunDocument) -> list[Notice]:
    """The gate does not hold these cases against the baseline, so they come before all else."""
    if not run.comparison or not (count := run.comparison.unpaired_failing_count):
        return []
    names = tuple(case.case_name or case.case_id for case in run.comparison.unpaired_failing)
    text = f"{counted(count, 'case')} passed in the baseline and not now, but an edit left no pair to compare:"
    return [Notice(text, names, is_warning=True)]


def selection_notices(case_filter: CaseFilter | None, overrides: list[str], selected: int, whole: int) -> list[Notice]:
    found = []
    if case_filter:
        options, failed_in = [f"--tag {tag}" for tag in case_filter.tags], case_filter.failed_in
        options += [f"--failed-in {failed_in[:8]}"] if failed_in else [f"--case {case}" for case in case_filter.cases]
        options += [] if case_filter.sample is None else [f"--sample {case_filter.sample}"]
        text = f"Filtered to {selected:,} of the dataset's {counted(whole, 'case')} by"
        found.append(Notice(text, tuple(options), is_warning=True))
    if overrides:
        found.append(Notice("The profile was changed by", tuple(f"--set {override}" for override in overrides)))
    return found


def _review_notices(view: RunView) -> list[Notice]:
    # A comparison is of verdicts, which labels never change.
    if view.comparison_only or view.document.status != "completed" or not (rate := corrected_rate(view.review)):
        return []
    gap = estimate_remark(view.review, view.document)
    sentences = (f"The pass rate corrected by people's labels is {rate}.", agreement_sentence(view.review), gap)
    return [Notice(" ".join(filter(None, sentences)), is_warning=is_overstated(view.review) or bool(gap))]


def _rescore_notices(run: RunDocument) -> list[Notice]:
    if not (run.baseline and (rescore := run.baseline.rescore)):
        return []
    cost = f", and its judges cost {format_cost(rescore.judge_cost)}" if rescore.judge_cost else ""
    found = [Notice(f"The baseline was held to this run's checks in {counted(rescore.case_count, 'case')}{cost}.")]
    if rescore.lost_count:
        text = f"Under these checks the baseline does worse in {counted(rescore.lost_count, 'case')} than it did"
        found.append(Notice(f"{text}. A case that fails on both sides shows no drop.", is_warning=True))
    if rescore.errored_count:
        text = f"The baseline could not be scored again in {counted(rescore.errored_count, 'case')}"
        found.append(Notice(f"{text}, and keeps its old verdicts there.", is_warning=True))
    return found


def _known_failure_notices(run: RunDocument) -> list[Notice]:
    known = run.summary.known_failures
    kinds: dict[str, Sequence[KnownFailureResult | ChangedCase]] = {
        "passed in the baseline": run.comparison.broken_known_failures if run.comparison else [],
        "are past their date, and count again": [each for each in known if each.expired],
        "pass now, and can be taken off the list": [each for each in known if each.passes == run.trials],
    }
    return [
        Notice(
            f"These known failures {text}:", tuple(each.case_name or each.case_id for each in cases), is_warning=True
        )
        for text, cases in kinds.items()
        if cases
    ]


def known_failures(run: RunDocument) -> list[tuple[str, str]]:
    """Gives each known failure that the run covers, with how it did and its reason."""
    return [(each.case_name or each.case_id, known_failure_text(each, run)) for each in run.summary.known_failures]


def excuse_for(execution: Execution, run: RunDocument) -> str | None:
    """Gives the text of the known failure that excuses this execution. An error is never excused."""
    from bisect import bisect_left

    known, first_trial = run.summary.known_failures, execution.position - execution.trial + 1
    index = bisect_left(known, first_trial, key=lambda each: each.position)
    if execution.verdict not in ("passed", "failed") or index == len(known):
        return None
    entry = known[index]
    return known_failure_text(entry, run) if entry.case_id == execution.case_id and not entry.expired else None


def known_failure_text(known: KnownFailureResult, run: RunDocument) -> str:
    if known.passes + known.failures < run.trials:
        result = "not fully checked"
    elif known.passes and known.failures:
        result = f"passed {known.passes} of {run.trials} trials"
    else:
        result = "passes now" if known.passes else "still fails"
    date = f", {'expired after' if known.expired else 'excused until'} {known.until}" if known.until else ""
    return f"{result}{date}: {known.reason}"


def _attempt_notices(run: RunDocument) -> list[Notice]:
    if not (failed := run.summary.failed_attempts):
        return []
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in failed.items())
    share = f"{sum(failed.values()):,} of {counted(run.summary.attempt_count, 'attempt')}"
    return [Notice(f"{share} failed: {kinds}.", is_warning=True)]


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
    if _an_error_dropped_out(run):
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


def _an_error_dropped_out(run: RunDocument) -> bool:
    """Whether the totals prove that some execution passed or failed despite an evaluator's error."""
    summary, errored_replies = run.summary, run.errored_execution_count
    if summary.attempt_count:
        reply_count = summary.attempt_count - sum(summary.failed_attempts.values())
        errored_replies = min(errored_replies, reply_count - run.passed_execution_count - run.failed_execution_count)
    return any(each.errored > errored_replies for each in summary.evaluators)


def next_steps(view: RunView, example: Execution | None = None) -> list[NextStep]:
    """Gives the commands to type next, the most useful first. `example` is a failure to suggest opening."""
    steps = remedies(view)
    run = view.document
    if example:
        steps.append(case_step(view, example.case_name, example.case_id))
    if run.failed_execution_count or run.errored_execution_count:
        steps.append(NextStep("List every failure", results_command(view)))
    elif run.summary.evaluator_error_count:
        steps.append(NextStep("List the evaluator errors", results_command(view)))
    elif run.summary.has_uncounted_faults:
        steps.append(NextStep("List the failures with no score", results_command(view)))
    return steps


def case_step(view: RunView, case_name: str | None, case_id: str) -> NextStep:
    case = case_name if case_name and _TYPABLE.fullmatch(case_name) else case_id
    return NextStep("See one case in full", results_command(view, "--case", case))


def results_command(view: RunView, *options: str) -> str:
    return view.commands.spell("run", "results", view.address, *options)


def remedies(view: RunView) -> list[NextStep]:
    """Gives the steps that could get a run with no trustworthy result to one. An export can take none."""
    if isinstance(view.executions, ExportedExecutions):
        return []
    run, spell = view.document, view.commands.spell
    # No command can call a function that was given to `run_test`.
    if is_in_caller(run):
        return []
    if view.stall == "no_worker":
        return [NextStep("Start a worker, which takes the run up", spell("worker", "start"))]
    if view.stall == "interrupted":
        return [NextStep("Finish the run", spell("run", "resume", run.short_id, calls_agent=True))]
    if not run.finished:
        return [NextStep("Follow the run", spell("run", "watch", run.short_id))]
    if is_stopped_by_baseline(run) and run.comparison:
        return _other_baselines(view, run.comparison)
    steps = []
    variant = ("--variant", run.variant) if run.variant else ()
    test = spell("run", "test", "--profile-file", "PROFILE", "--dataset-file", "DATASET", *variant, calls_agent=True)
    # A retry reads the stored reply again, in which the calls are still unknown.
    if unmapped := sum(each.lacked_evidence for each in run.summary.evaluators):
        is_traced = run.profile_snapshot["agent"].get("traces") is not None
        remedy = (
            "Have the spans record each tool call" if is_traced else "Map the tool calls in `agent.response.tool_calls`"
        )
        steps.append(NextStep(f"{remedy}, and make a new run", test))
    if unanswered := sum(run.summary.failed_attempts.values()) if is_recorded(run) else 0:
        steps.append(NextStep("Record an answer for each case that has none, and make a new run", test))
    # A retry holds a function's code fixed, so it is no way to try a correction.
    if run.errored_execution_count and "exception" in run.summary.failed_attempts:
        steps.append(NextStep("If the function needs correcting, do that and make a new run", test))
    if lacks_source_replies(run):
        again = spell("run", "rescore", (run.source_run_id or "")[:8], "--profile-file", "PROFILE")
        steps.append(NextStep("Rescore its source again", again))
    elif run.errored_execution_count > unmapped + unanswered or run.status != "completed":
        purpose = "Try the errors again" if run.status == "completed" else "Run what is left"
        steps.append(NextStep(purpose, spell("run", "retry", run.short_id, calls_agent=True)))
    return steps


def _other_baselines(view: RunView, comparison: Comparison) -> list[NextStep]:
    run, spell = view.document, view.commands.spell

    def retry(baseline: str, *options: str) -> str:
        return spell("run", "retry", run.short_id, "--baseline", baseline, *options, calls_agent=True)

    steps = [NextStep("Run it against another baseline", retry("OTHER"))]
    if comparison.unpaired_counts.keys() & {"plan_changed", "case_changed"}:
        purpose = "Rescore the baseline first (name its file, if it is an export)"
        steps.insert(0, NextStep(purpose, retry(comparison.baseline_run_id[:8], "--rescore-baseline")))
    return [*steps, NextStep("Or run it with no check against a baseline", retry("none"))]


def count_label(cause: Cause) -> str:
    return f"{cause.count:,} {'errored' if cause.verdict == 'error' else 'failed'}"


def failure_groups(
    view: RunView, causes: Sequence[Cause], examples_each: int, shown_elsewhere: Sequence[ChangedCase]
) -> list[FailureGroup]:
    """Gives each cause with its examples, in one small read however large the run."""
    seen = {case.position for case in shown_elsewhere}
    wanted = [[each for each in cause.positions if each not in seen][:examples_each] for cause in causes]
    positions = [position for each in wanted for position in each]
    found = view.executions.at(positions) if positions else {}
    return [
        FailureGroup(cause, [found[position] for position in each if position in found])
        for cause, each in zip(causes, wanted, strict=True)
    ]


def figures(run: RunDocument) -> list[tuple[str, str]]:
    """Gives the known figures with their labels. A run that was cut short has none, since they would mislead."""
    summary, rows = run.summary, []
    if run.status != "completed":
        return []
    if summary.pass_rate is not None:
        interval = format_interval(summary.pass_rate_interval)
        rows.append(("pass rate", f"{percent(summary.pass_rate)} (95% interval {interval})"))
    if summary.pass_at_k and summary.pass_all_k:
        k = str(run.trials)
        rows.append((f"pass@{k}", f"{percent(summary.pass_at_k[k])} of cases passed at least one trial"))
        rows.append((f"pass^{k}", f"{percent(summary.pass_all_k[k])} of cases passed every trial"))
    if summary.mean_score is not None:
        rows.append(("mean score", _score(summary.mean_score, run)))
    for label, times in (("latency", summary.latency_ms), ("first token", summary.first_token_ms)):
        if times:
            marks = {"median": times.p50, "p95": times.p95, "slowest": times.max}
            rows.append((label, ", ".join(f"{name} {format_duration(value)}" for name, value in marks.items())))
    tokens = summary.tokens
    for label, used_in, used_out in (
        ("tokens", tokens.input_tokens, tokens.output_tokens),
        ("judge tokens", tokens.judge_input_tokens, tokens.judge_output_tokens),
        ("user tokens", tokens.simulated_user_input_tokens, tokens.simulated_user_output_tokens),
    ):
        if used := [f"{count:,} {way}" for way, count in (("in", used_in), ("out", used_out)) if count is not None]:
            rows.append((label, ", ".join(used)))
    if summary.cost is not None:
        rows.append(("cost", format_cost(summary.cost)))
    return rows


def dimension_scores(run: RunDocument) -> list[tuple[str, str]]:
    scores = run.summary.dimension_scores if run.status == "completed" else {}
    return [(name, _score(score, run)) for name, score in scores.items()]


def weakest_tags(run: RunDocument) -> list[tuple[str, str]]:
    """Gives the tags that do worse than the run as a whole, the worst first."""
    summary = run.summary
    if run.status != "completed" or summary.pass_rate is None:
        return []
    ranked = sorted(summary.tag_scores.items(), key=lambda item: (item[1].pass_rate, -item[1].execution_count))
    return [
        (tag, f"{percent(rate)} ({round(rate * score.execution_count):,} of {score.execution_count:,})")
        for tag, score in ranked
        if (rate := score.pass_rate) < summary.pass_rate
    ]


def flaky_cases(run: RunDocument) -> list[tuple[str, str]]:
    """Gives only the first of them. `summary.flaky_case_count` has the whole count."""
    cases = run.summary.flaky_cases if run.status == "completed" else []
    return [(case.case_name or case.case_id, f"passed {case.passes} of {run.trials} trials") for case in cases]


def _score(value: float, run: RunDocument) -> str:
    return format_score(value, run.profile_snapshot["defaults"]["min_execution_score"])
