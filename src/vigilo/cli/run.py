"""The `vigilo run` commands."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

from typer import Option

from vigilo.cli import common as c
from vigilo.cli import comparing
from vigilo.model.limits import DEFAULT_CONCURRENCY, DEFAULT_PROFILE

if TYPE_CHECKING:
    from vigilo.cli.presenting import Presenter
    from vigilo.model.run import RunDocument
    from vigilo.report.view import RunView


app = c.group("Test an agent, and work with past runs.")


@app.command("test")
@c.with_option_groups
def run_test(
    suite: c.Suite,
    label: c.Label = None,
    variant: c.Variant = None,
    fail_fast: Annotated[
        bool, Option("--fail-fast", help="Run in a random order, and stop once the gate is 99% sure to fail.")
    ] = False,
    concurrency: c.Concurrency = DEFAULT_CONCURRENCY,
    start_agent: c.StartAgent = None,
    reports: c.Reports = c.NO_REPORTS,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> int:
    """Call the agent, evaluate its replies, and exit with the gate."""
    from vigilo.cli.presenting import Presenter
    from vigilo.runner.commands import test

    request = suite.request(label=label, variant=variant, fail_fast=fail_fast)
    with c.open_store(database_url) as store:
        presenter = Presenter(store, as_json, reports, concurrency, start_agent, baseline=suite.baseline)
        return presenter.exit_with_gate(lambda: test.run_test(store, request, presenter.controls))


@app.command()
@c.with_option_groups
def validate(
    suite: c.Suite,
    label: c.Label = None,
    variant: c.Variant = None,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> None:
    """Check the files, and show what applies to how many cases. Calls nothing and stores nothing."""
    from vigilo.report.terminal.listing import print_coverage
    from vigilo.report.terminal.problems import print_warning
    from vigilo.runner.commands.validate import check_coverage

    with c.open_store(database_url) as store:
        coverage = check_coverage(store, suite.request(label=label, variant=variant))
    for warning in coverage.warnings:
        print_warning(warning, sys.stderr)
    if as_json:
        c.print_json(coverage)
    else:
        print_coverage(coverage, sys.stdout)


@app.command("list")
def list_runs(
    limit: Annotated[int, Option(metavar="N", min=1, max=2**31 - 1, help="How many to show.")] = 20,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> None:
    """List past runs, newest first."""
    from vigilo.model.run import RunList
    from vigilo.report.terminal.listing import print_runs
    from vigilo.runner.commands.watch import stall_of
    from vigilo.store.engine.database import NoStoreError
    from vigilo.store.read import runs

    documents = []
    with c.open_store(database_url) as store:
        with suppress(NoStoreError), store.reading() as db:
            documents = runs.newest(db, limit)
        if as_json:
            c.print_json(RunList(documents))
        else:
            print_runs(documents, sys.stdout, {run.run_id: stall_of(store, run) for run in documents})


@app.command()
def status(run: c.RunOrExport, database_url: c.DatabaseUrl = None, as_json: c.AsJson = False) -> None:
    """Show one run's state and summary."""
    from vigilo.report.terminal.summary import print_summary

    with _viewing(database_url, run) as view:
        if as_json:
            c.print_json(view.document)
        else:
            print_summary(view, sys.stdout)


@app.command()
def results(
    run: c.RunOrExport,
    case: Annotated[
        str | None, Option(metavar="ID", help="Show this case in full: its id, or either end of it.")
    ] = None,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> None:
    """Show a run's failures, or one case in full."""
    from vigilo.model.jsonvalue import dump
    from vigilo.report.export import results_json
    from vigilo.report.terminal.results import print_case, print_results
    from vigilo.report.view import executions_of_case, faulty_executions

    with _viewing(database_url, run) as view:
        chosen = None if case is None else executions_of_case(view, case)
        if as_json:
            executions = (dump(each).encode() for each in chosen or faulty_executions(view))
            sys.stdout.buffer.writelines(results_json(view.document, executions))
        elif chosen is None:
            print_results(view, sys.stdout)
        else:
            print_case(view, chosen, sys.stdout)


@app.command()
def export(run: c.RunName, database_url: c.DatabaseUrl = None, as_json: c.AsJson = False) -> None:
    """Print a whole run as JSON Lines."""
    from vigilo.report.export import export_lines, results_json
    from vigilo.runner.prepare.past_runs import find_run
    from vigilo.store.engine.bulk import batches

    with c.open_store(database_url) as store:
        past = find_run(store, run, decides_gate=False)
        past.require_whole()
        # With the usual buffer, nearly every line would be a write of its own.
        for pieces in batches((results_json if as_json else export_lines)(past.document, past.executions_json()), len):
            sys.stdout.buffer.write(b"".join(pieces))


@app.command()
@c.with_option_groups
def report(
    run: c.RunOrExport, reports: c.Reports = c.NO_REPORTS, database_url: c.DatabaseUrl = None, as_json: c.AsJson = False
) -> None:
    """Write a run's JUnit, Markdown or HTML report."""
    from vigilo.model.errors import InputError, Problem
    from vigilo.report.files import write_reports

    if not any(reports):
        raise InputError(Problem("no report was asked for", "Give `--junit FILE`, `--markdown FILE` or `--html FILE`."))
    with _viewing(database_url, run) as view:
        write_reports(view, **reports._asdict())
    if as_json:
        c.print_json(view.document)
    for path in filter(None, reports):
        print(f"Wrote {path}", file=sys.stderr)


app.command(short_help="Compare a run with a baseline, case by case.")(comparing.compare)
app.command(short_help="Run each variant of the profile, and compare them.")(comparing.sweep)


@app.command(short_help="Finish an interrupted run.")
@c.with_option_groups
def resume(
    run: c.RunName,
    concurrency: c.Concurrency = DEFAULT_CONCURRENCY,
    start_agent: c.StartAgent = None,
    reports: c.Reports = c.NO_REPORTS,
    database_url: c.DatabaseUrl = None,
    temporal_address: c.TemporalAddress = None,
    as_json: c.AsJson = False,
) -> int:
    """Finish an interrupted run, or hand a queued one back to the workers, and exit with its gate."""
    from vigilo.cli.presenting import Presenter
    from vigilo.runner.commands import resume
    from vigilo.runner.commands.watch import is_queued

    with c.open_store(database_url) as store:
        presenter = Presenter(store, as_json, reports, concurrency, start_agent)
        found = c.stored_run(store, run)
        if found.finished:
            _say_ended(found)
            return presenter.exit_with_gate(lambda: found)
        if is_queued(store, found.run_id):
            return presenter.exit_with_gate(lambda: _hand_back(presenter, found, temporal_address))
        return presenter.exit_with_gate(lambda: resume.resume(store, found, presenter.controls))


@app.command()
@c.with_option_groups
def retry(
    run: c.RunName,
    label: c.Label = None,
    baseline: c.Baseline = None,
    rescore_baseline: c.RescoreBaseline = False,
    max_spend: c.MaxSpend = None,
    concurrency: c.Concurrency = DEFAULT_CONCURRENCY,
    start_agent: c.StartAgent = None,
    reports: c.Reports = c.NO_REPORTS,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> int:
    """Make a new run that repeats only what errored. A bad answer is never asked for again."""
    from vigilo.cli.presenting import Presenter
    from vigilo.runner.commands import retry

    with c.open_store(database_url) as store:
        presenter = Presenter(store, as_json, reports, concurrency, start_agent, baseline=baseline)
        return presenter.exit_with_gate(
            lambda: retry.retry(
                store,
                run,
                presenter.controls,
                label=label,
                baseline_name=baseline,
                rescore_baseline=rescore_baseline,
                max_spend=max_spend,
            )
        )


@app.command()
@c.with_option_groups
def rescore(
    run: c.RunOrExport,
    profile_file: c.ProfileFile = DEFAULT_PROFILE,
    dataset_file: Annotated[
        list[str] | None, Option(metavar="FILE", help="Take expected values, tags and checks from here. Repeatable.")
    ] = None,
    reuse: Annotated[bool, Option("--reuse", help="Keep each judge's finding whose question is unchanged.")] = False,
    overrides: c.Overrides = None,
    label: c.Label = None,
    baseline: c.Baseline = None,
    rescore_baseline: c.RescoreBaseline = False,
    mappings: c.Mappings = None,
    encoding: c.Encoding = None,
    sheet: c.Sheet = None,
    no_header: c.NoHeader = False,
    max_spend: c.MaxSpend = None,
    concurrency: Annotated[
        int, Option(metavar="N", min=1, help="How many judge calls and evaluators to run at once.")
    ] = DEFAULT_CONCURRENCY,
    reports: c.Reports = c.NO_REPORTS,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> int:
    """Score a run's replies under another profile, as a new run. Calls no agent."""
    from vigilo.cli.presenting import Presenter
    from vigilo.runner.commands import rescore
    from vigilo.runner.prepare.rescored_cases import Rescore

    suite = c.Suite(
        profile_file=profile_file,
        dataset_file=dataset_file or [],
        baseline=baseline,
        rescore_baseline=rescore_baseline,
        overrides=overrides,
        mappings=mappings,
        encoding=encoding,
        sheet=sheet,
        no_header=no_header,
        max_spend=max_spend,
    )
    request = Rescore(source=run, request=suite.request(label=label), reuse=reuse)
    with c.open_store(database_url) as store:
        presenter = Presenter(store, as_json, reports, concurrency, baseline=baseline)
        return presenter.exit_with_gate(lambda: rescore.rescore(store, request, presenter.controls))


@app.command()
def cancel(run: c.RunName, database_url: c.DatabaseUrl = None, as_json: c.AsJson = False) -> None:
    """Stop a run, wherever it is executing. Its finished results are kept."""
    from vigilo.runner.engine import finishing

    with c.open_store(database_url) as store:
        before = c.stored_run(store, run, decides_gate=False)
        after = finishing.cancel(store, before.run_id)
    if as_json:
        c.print_json(after)
    if before.finished or after.status != "cancelled":
        _say_ended(after)
    elif not as_json:
        print(f"Cancelled run {after.short_id}.")


@app.command()
def delete(run: c.RunName, database_url: c.DatabaseUrl = None, as_json: c.AsJson = False) -> None:
    """Remove a finished run, and whatever only it used."""
    from vigilo.policy.wording import counted
    from vigilo.store.write.deletion import delete_run

    with c.open_store(database_url) as store:
        found = c.stored_run(store, run, decides_gate=False)
        with store.writing() as db:
            label_count = delete_run(db, found)
    if as_json:
        c.print_json({"deleted_run_id": found.run_id})
    else:
        labels = f", and {counted(label_count, 'label')} on its replies" if label_count else ""
        print(f"Deleted run {found.short_id}{labels}.")


@app.command()
@c.with_option_groups
def create(
    suite: c.Suite,
    label: c.Label = None,
    variant: c.Variant = None,
    database_url: c.DatabaseUrl = None,
    temporal_address: c.TemporalAddress = None,
    as_json: c.AsJson = False,
) -> int | None:
    """Queue a run for workers, and return. Needs PostgreSQL and Temporal."""
    from vigilo.cli.presenting import Presenter
    from vigilo.cluster import client
    from vigilo.policy.wording import counted

    with c.open_store(database_url) as store:
        address, presenter = client.require_cluster(store, temporal_address), Presenter(store, as_json)
        run = client.create(store, address, suite.request(label=label, variant=variant), presenter.terminal)
        if run.finished:
            return presenter.show(presenter.view(run), run.exit_code)
    if as_json:
        c.print_json(run)
    else:
        given = ("--temporal-address", address) if temporal_address else ()
        print(f"Queued run {run.run_id}: {counted(run.expected_execution_count, 'execution')}.")
        print("Follow it with:", presenter.commands.spell("run", "watch", run.short_id, *given))
    return None


@app.command()
@c.with_option_groups
def watch(
    run: c.RunName,
    timeout: Annotated[
        float | None, Option(metavar="SECS", min=0, help="Exit 3 if the run has not ended by then. It goes on.")
    ] = None,
    reports: c.Reports = c.NO_REPORTS,
    database_url: c.DatabaseUrl = None,
    temporal_address: c.TemporalAddress = None,
    as_json: c.AsJson = False,
) -> int:
    """Follow a run to its end, and exit with its gate."""
    from vigilo.cli.presenting import Presenter

    with c.open_store(database_url) as store:
        if timeout is not None:
            store.patience.end_in(timeout)
        presenter, found = Presenter(store, as_json, reports), c.stored_run(store, run)
        return presenter.exit_with_gate(lambda: _watch(presenter, found, temporal_address, timeout))


@contextmanager
def _viewing(database_url: str | None, run: str) -> Iterator["RunView"]:
    from vigilo.cli.presenting import Presenter
    from vigilo.runner.prepare.past_runs import find_run

    with c.open_store(database_url) as store:
        past = find_run(store, run, decides_gate=False)
        past.require_whole()
        yield Presenter(store, as_json=False).view_past(past)


def _say_ended(run: "RunDocument") -> None:
    print(f"Run {run.short_id} had ended already ({run.status}).", file=sys.stderr)


def _watch(presenter: "Presenter", run: "RunDocument", address: str | None, timeout: float | None) -> "RunDocument":
    from vigilo.cluster.client import follow, require_cluster, written_address
    from vigilo.model.errors import RunError
    from vigilo.runner.commands import watch
    from vigilo.support.timings import TIMINGS

    store = presenter.store
    if run.finished:
        return run
    if watch.is_queued(store, run.run_id):
        checked = require_cluster(store, address) if written_address(address) else None
        return follow(store, run, checked, presenter.terminal, timeout)

    def require_its_process() -> None:
        if not watch.is_interrupted(store, run.run_id):
            return
        time.sleep(0 if store.file else TIMINGS.owner_retake)
        if watch.is_interrupted(store, run.run_id):
            resume = presenter.commands.spell("run", "resume", run.short_id)
            raise RunError(f"the process that was executing run {run.short_id} is gone. Finish it with: {resume}")

    return watch.watch(store, run, presenter.terminal, timeout, require_its_process)


def _hand_back(presenter: "Presenter", run: "RunDocument", address: str | None) -> "RunDocument":
    """Resumes a run that belongs to workers."""
    from vigilo.cluster.client import follow, require_cluster
    from vigilo.model.errors import InputError, Problem
    from vigilo.store.read import runs

    with presenter.store.reading() as db:
        # This refuses a run that a newer Vigilo created.
        runs.setup(db, run.run_id)
    if presenter.start_agent:
        remedy = f"Give it to `vigilo worker start --run {run.short_id}`."
        raise InputError(Problem(f"workers call the agent of run {run.short_id}", remedy, file="--start-agent"))
    return follow(presenter.store, run, require_cluster(presenter.store, address), presenter.terminal, None)
