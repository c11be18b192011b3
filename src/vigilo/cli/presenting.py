"""Shows a run as it goes and when it ends, however it ends."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace

from vigilo.cli.common import NO_REPORTS, Reports, print_json
from vigilo.cli.failures import report_failure
from vigilo.model.errors import InputError, Problem, RunError
from vigilo.model.execution import Verdict
from vigilo.model.limits import DEFAULT_CONCURRENCY
from vigilo.model.run import RunDocument, RunList, Stall
from vigilo.model.side_by_side import SideBySide
from vigilo.report.files import write_reports
from vigilo.report.terminal.problems import print_error, print_warning
from vigilo.report.terminal.progress import Progress
from vigilo.report.terminal.summary import print_comparison, print_summary
from vigilo.report.variants.terminal import print_variants
from vigilo.report.variants.view import VariantsView
from vigilo.report.view import BaselineSources, Commands, ExportedExecutions, LostExecutions, RunView, StoredExecutions
from vigilo.runner.commands.watch import stall_of
from vigilo.runner.prepare.past_runs import PastRun
from vigilo.runner.prepare.request import Controls, Observer
from vigilo.store.engine.database import Store
from vigilo.store.read import runs
from vigilo.support.scrubbing import OUTPUT
from vigilo.targets.http.credentials import mask_command


class Terminal(Observer):
    def __init__(self) -> None:
        self.run: RunDocument | None = None
        self.is_following = False
        self.drawing = ExitStack()
        self._progress: Progress | None = None

    def warned(self, warning: Problem) -> None:
        print_warning(warning, sys.stderr)

    def noted(self, text: str) -> None:
        (self._progress or Progress(0, sys.stderr)).note(text)

    def started(self, run: RunDocument) -> None:
        self.run = run
        self._progress = self.drawing.enter_context(Progress(run.expected_execution_count, sys.stderr))

    def following(self, run: RunDocument) -> None:
        self.is_following = True
        self.started(run)

    def progressed(self, verdicts: dict[Verdict, int]) -> None:
        if self._progress:
            self._progress.update(verdicts["passed"], verdicts["failed"], verdicts["error"])


@dataclass(frozen=True, slots=True)
class Presenter:
    store: Store
    as_json: bool
    reports: Reports = NO_REPORTS
    concurrency: int = DEFAULT_CONCURRENCY
    start_agent: str | None = None
    baseline: str | None = None
    """What the command was given as the baseline, which may be an export."""
    terminal: Terminal = field(default_factory=Terminal)

    @property
    def controls(self) -> Controls:
        return Controls(concurrency=self.concurrency, start_agent=self.start_agent, observer=self.terminal)

    @property
    def commands(self) -> Commands:
        agent_options: tuple[str, ...] = ()
        if self.start_agent:
            agent_options = ("--start-agent", OUTPUT.scrub(mask_command(self.start_agent)))
        if self.concurrency != DEFAULT_CONCURRENCY:
            agent_options += ("--concurrency", str(self.concurrency))
        return Commands(self.store.options, agent_options)

    @property
    def baselines(self) -> BaselineSources:
        return BaselineSources(self.store, self.baseline)

    def view(self, run: RunDocument) -> RunView:
        executions = StoredExecutions(self.store, run.run_id)
        return RunView(run, executions, self.commands, stall=stall_of(self.store, run), baselines=self.baselines)

    def view_past(self, past: PastRun) -> RunView:
        if past.file:
            return RunView(past.document, ExportedExecutions(past.file), self.commands, baselines=self.baselines)
        return self.view(past.document)

    def exit_with_gate(self, work: Callable[[], RunDocument]) -> int:
        """Once a run is stored, it is shown and its reports are written, whatever stops `work`."""
        try:
            with self.terminal.drawing:
                run = work()
        except (Exception, KeyboardInterrupt) as error:
            if self.terminal.run is None:
                raise
            return self._show_cut_short(self.terminal.run, error)
        return self.show(self.view(run), run.exit_code)

    def show(self, view: RunView, exit_code: int = 0) -> int:
        failure = self._write_reports(view)
        if not self.as_json:
            (print_comparison if view.comparison_only else print_summary)(view, sys.stdout)
            sys.stdout.flush()
        if failure:
            return report_failure(failure, as_json=self.as_json, document=view.document)
        if self.as_json:
            print_json(view.document)
        return exit_code

    def show_several(self, compared: SideBySide, pasts: Sequence[PastRun], *, in_sweep: bool) -> int:
        return self._show_variants(VariantsView(compared, [self.view_past(each) for each in pasts], in_sweep))

    def show_sweep_cut_short(self, planned: list[RunDocument], ended_count: int, error: BaseException) -> int:
        """Says which runs were stored and how to go on. If none was, it raises the error again."""
        is_under_way = any(run is self.terminal.run for run in planned[ended_count:])
        own = [self._view_if_readable(run, "unknown") for run in planned[:ended_count]]
        if is_under_way:
            own.append(self._view_if_readable(planned[ended_count], "interrupted"))
        if not own:
            raise error
        compared = SideBySide.uncompared([each.document for each in own])
        not_run = [str(run.variant) for run in planned[len(own) :]]
        return self._show_variants(VariantsView(compared, own, in_sweep=True, not_run=not_run, cut_short=True), error)

    def _show_variants(self, view: VariantsView, error: BaseException | None = None) -> int:
        try:
            view.write_reports(markdown=self.reports.markdown, html=self.reports.html)
        except RunError as failure:
            if error:
                print_error(str(failure), sys.stderr)
            error = error or failure
        if view.cut_short or not self.as_json:
            print_variants(view, sys.stderr if self.as_json else sys.stdout)
            sys.stdout.flush()
        document = RunList(view.compared.runs)
        if error:
            return report_failure(error, as_json=self.as_json, document=document)
        if self.as_json:
            print_json(document)
        return view.exit_code.value

    def _view_if_readable(self, run: RunDocument, stall: Stall) -> RunView:
        """Gives the run as it is stored by now. If the store is out of reach, gives it as it began, with `stall`."""
        view = RunView(run, LostExecutions(), self.commands, stall=stall)
        with suppress(RunError, InputError):
            with self.store.reading() as db:
                view = replace(view, document=runs.document(db, run.run_id))
            view = self.view(view.document)
        return view

    def _show_cut_short(self, run: RunDocument, error: BaseException) -> int:
        view = self._view_if_readable(run, "unknown" if self.terminal.is_following else "interrupted")
        if failure := self._write_reports(view):
            print_error(str(failure), sys.stderr)
        with suppress(RunError):
            print_summary(view, sys.stderr if self.as_json else sys.stdout)
        sys.stdout.flush()
        return report_failure(error, as_json=self.as_json, document=view.document)

    def _write_reports(self, view: RunView) -> RunError | None:
        try:
            write_reports(view, **self.reports._asdict())
        except RunError as error:
            return error
        return None
