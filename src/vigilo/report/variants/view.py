"""The one view of several runs that every format reads."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vigilo.model.run import ExitCode
from vigilo.model.side_by_side import SideBySide
from vigilo.policy.comparison import several
from vigilo.report.files import write_formats
from vigilo.report.view import RunView


@dataclass(frozen=True)
class VariantsView:
    compared: SideBySide
    own: Sequence[RunView]
    """These are the same runs as they were stored, each with the baseline of its own gate."""
    in_sweep: bool
    not_run: Sequence[str] = ()
    """A sweep did not get to these variants."""
    missing_count: int = 0
    """The store lacks this many of a sweep's runs, whose names are not known."""
    cut_short: bool = False
    """The command was interrupted or failed, so nothing was compared."""

    @property
    def exit_code(self) -> ExitCode:
        if self.cut_short or self.missing_count:
            return ExitCode.UNTRUSTWORTHY
        return several.exit_code(self.compared.runs, in_sweep=self.in_sweep)

    @cached_property
    def names(self) -> list[str]:
        """Runs that share a label are told apart by their ids."""
        runs = self.compared.runs
        names = [run.label or run.variant or run.short_id for run in runs]
        uses = Counter(names)
        return [name if uses[name] == 1 else f"{name} {run.short_id}" for name, run in zip(names, runs, strict=True)]

    def write_reports(self, **paths: Path | None) -> None:
        """Takes `markdown` and `html`. Raises RunError if any could not be written, after trying them all."""
        words = ("compare" if len(self.own) > 1 else "report", *(each.address for each in self.own))
        remedy = f"To write these runs' reports again, give the flags to: {self.own[0].commands.spell('run', *words)}"
        write_formats("vigilo.report.variants", self, paths, remedy)
