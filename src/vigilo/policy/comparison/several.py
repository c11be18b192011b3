"""The decisions about several runs that are compared with one baseline."""

from collections.abc import Sequence

from vigilo.model.comparison import Comparison
from vigilo.model.profile import BaselinePolicy
from vigilo.model.run import ExitCode, RuleResult, RunDocument
from vigilo.policy.comparison.pairing import Pairing
from vigilo.policy.comparison.regression import compare, uncorrected_p


def compare_all(pairings: Sequence[tuple[Pairing, BaselinePolicy]], baseline_run_id: str) -> list[Comparison]:
    """Holm's correction is over the runs that have a pair, since the others make no test."""
    tested = {index: uncorrected_p(each.pairs, each.trials) for index, (each, _) in enumerate(pairings) if each.pairs}
    return [
        compare(
            pairing,
            baseline_run_id=baseline_run_id,
            policy=policy,
            others=[p_value for other, p_value in tested.items() if other != index],
        )
        for index, (pairing, policy) in enumerate(pairings)
    ]


def doubts(run: RunDocument) -> list[RuleResult]:
    """Gives the rules by which a run was not fully checked, whatever it is compared with."""
    return [rule for rule in run.gate if rule.undermines_trust and rule.id != "baseline"]


def is_trusted(run: RunDocument, *, in_sweep: bool) -> bool:
    """A sweep made the run, and so answers for its own baseline too. A comparison puts another in its place."""
    if run.status != "completed":
        return False
    return run.exit_code in (ExitCode.PASSED, ExitCode.GATE_FAILED) if in_sweep else not doubts(run)


def exit_code(runs: Sequence[RunDocument], *, in_sweep: bool) -> ExitCode:
    """`runs` are those of a `SideBySide`. A sweep explores, so neither a failed gate nor a regression fails it."""
    if not all(is_trusted(run, in_sweep=in_sweep) for run in runs):
        return ExitCode.UNTRUSTWORTHY
    if in_sweep:
        return ExitCode.PASSED
    usable = [run.comparison for run in runs[1:] if run.comparison and not run.comparison.unusable]
    if len(usable) < len(runs) - 1:
        return ExitCode.UNTRUSTWORTHY
    return ExitCode.GATE_FAILED if any(each.regression for each in usable) else ExitCode.PASSED
