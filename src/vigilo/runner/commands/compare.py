"""Compares finished runs with a baseline: one, or several at once."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from vigilo.model.comparison import CaseOutcome, Comparison
from vigilo.model.errors import InputError, Problem
from vigilo.model.run import ExitCode, RunDocument, is_summary_mode
from vigilo.model.side_by_side import SideBySide
from vigilo.policy.comparison.pairing import OnPair, Pairing
from vigilo.policy.comparison.regression import compare
from vigilo.policy.comparison.several import compare_all, doubts
from vigilo.policy.gate.decision import baseline_rule, exit_code
from vigilo.policy.run_warnings import OWN_GATE_NOT_JUDGED, input_warnings, result_warnings
from vigilo.runner.engine.finishing import baseline_policy, known_failures
from vigilo.runner.prepare.baseline import Baseline, identity_of, require_comparable, require_other_replies
from vigilo.runner.prepare.case_grid import CaseGrid
from vigilo.runner.prepare.past_runs import PastRun


def compare_past_runs(base: PastRun, past: PastRun, on_pair: OnPair | None = None) -> RunDocument:
    """The later run's document, with a gate that judges the change. Nothing stored is altered."""
    run, policy = past.document, baseline_policy(past.document)
    _require_distinct([base, past])
    _require_pairable(base, past)

    pairing = _pair(base, past, past.outcomes(base.document.dataset.dataset_hash), on_pair)
    comparison = compare(pairing, baseline_run_id=base.document.run_id, policy=policy)
    # A run that was not fully checked is no more trustworthy for being compared.
    rules = [*doubts(run), baseline_rule(comparison, policy)]
    code = exit_code(rules)
    compared = _with_comparison(run, base.document, comparison)
    return replace(
        compared,
        gate=rules,
        exit_code=code.value,
        gate_status="pass" if code == ExitCode.PASSED else "fail",
        warnings=[*compared.warnings, *own_gate_warnings(run)],
    )


def compare_several(pasts: Sequence[PastRun]) -> SideBySide:
    """Compares each later run with the first, if both were completed. Nothing stored is altered."""
    _require_distinct(pasts)
    base, first = pasts[0], pasts[0].document
    shown = SideBySide.uncompared([each.document for each in pasts])
    later = {index: each for index, each in enumerate(pasts) if index and each.document.status == "completed"}
    if first.status != "completed" or not later:
        return shown
    for past in later.values():
        _require_pairable(base, past)

    # A reply may quote its case, so one run that keeps the cases private hides the replies of all.
    redact = any(map(is_summary_mode, shown.runs))
    grid = CaseGrid(base.outcomes(first.dataset.dataset_hash), redact=redact)
    pairings = []
    for index, past in later.items():
        outcomes = grid.adding(index, past.outcomes(first.dataset.dataset_hash), known_failures(past.document))
        pairings.append((_pair(base, past, outcomes, partial(grid.pair, index)), baseline_policy(past.document)))
    for (index, past), comparison in zip(later.items(), compare_all(pairings, first.run_id), strict=True):
        shown.runs[index] = _with_comparison(past.document, first, comparison)
    return SideBySide(shown.runs, *grid.differing(), is_redacted=redact)


def _require_distinct(pasts: Sequence[PastRun]) -> None:
    ids = [each.document.run_id for each in pasts]
    for index, past in enumerate(pasts):
        if ids[index] in ids[:index]:
            names, remedy = ("both", "Name two different runs.") if len(ids) == 2 else ("two", "Name each run once.")
            raise InputError(Problem(f"{names} names mean run {past.document.short_id}", remedy))


def _require_pairable(base: PastRun, past: PastRun) -> None:
    past.require_completed()
    require_comparable(base, past.document.trials)
    require_other_replies(base, past)


def _pair(base: PastRun, past: PastRun, outcomes: Iterable[CaseOutcome], on_pair: OnPair | None) -> Pairing:
    run = past.document
    return Baseline(identity_of(base.document), base.outcomes(run.dataset.dataset_hash)).pair(
        outcomes,
        run.trials,
        run.filter,
        redact=is_summary_mode(run),
        on_pair=on_pair,
        dataset_keys=past.dataset_keys(),
        known=known_failures(run),
    )


def _with_comparison(run: RunDocument, base: RunDocument, comparison: Comparison) -> RunDocument:
    compared = replace(run, baseline=identity_of(base), comparison=comparison)
    return replace(compared, warnings=[*input_warnings(run), *result_warnings(compared)])


def own_gate_warnings(run: RunDocument) -> list[str]:
    """Names the rules that the run failed, and that a comparison leaves out."""
    failed = [rule.id for rule in run.gate if not (rule.passed or rule.undermines_trust or rule.id == "baseline")]
    message = f"run {run.short_id} fails its own gate on {', '.join(failed)}. {OWN_GATE_NOT_JUDGED}"
    return [message] if failed else []
