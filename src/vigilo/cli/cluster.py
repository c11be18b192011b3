"""The commands that put a run on many machines."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from vigilo.cli import common as c
from vigilo.cli.run_starting import request_of
from vigilo.model.options import DEFAULT_CONCURRENCY

if TYPE_CHECKING:
    from vigilo.cli.presenting import Presenter
    from vigilo.model.run import RunDocument

app = c.group()
worker_app = c.group("Execute queued runs.")


@app.command()
def create(
    context: typer.Context,
    profile_file: c.ProfileFile,
    dataset_file: c.DatasetFile,
    label: c.Label = None,
    trials: c.Trials = None,
    baseline: c.Baseline = None,
    overrides: c.Overrides = None,
    tags: c.Tags = None,
    cases: c.Cases = None,
    sample: c.Sample = None,
    mappings: c.Mappings = None,
    encoding: c.Encoding = None,
    database_url: c.DatabaseUrl = None,
    temporal_address: c.TemporalAddress = None,
    as_json: c.AsJson = False,
) -> int | None:
    """Queue a run for workers, and return. Needs PostgreSQL and Temporal."""
    from vigilo.cli.presenting import Presenter
    from vigilo.cluster.settings import require_cluster
    from vigilo.policy.wording import counted

    with c.open_store(database_url) as store:
        address, presenter = require_cluster(store, temporal_address), Presenter(store, as_json)
        from vigilo.cluster import queueing

        run = queueing.create(store, address, request_of(context), presenter.terminal)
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
def watch(
    run: c.RunName,
    timeout: Annotated[
        float | None, Option(metavar="SECS", min=0, help="Exit 3 if the run has not ended by then. It goes on.")
    ] = None,
    junit: c.Junit = None,
    markdown: c.Markdown = None,
    html: c.Html = None,
    database_url: c.DatabaseUrl = None,
    temporal_address: c.TemporalAddress = None,
    as_json: c.AsJson = False,
) -> int:
    """Follow a run to its end, and exit with its gate."""
    from vigilo.cli.presenting import Presenter
    from vigilo.cli.run_control import stored_run

    with c.open_store(database_url) as store:
        presenter, found = Presenter(store, as_json, junit, markdown, html), stored_run(store, run)
        return presenter.exit_with_gate(lambda: _watch(presenter, found, temporal_address, timeout))


def _watch(presenter: "Presenter", run: "RunDocument", address: str | None, timeout: float | None) -> "RunDocument":
    from vigilo.cluster.following import follow
    from vigilo.cluster.settings import require_cluster, written_address
    from vigilo.model.errors import RunError
    from vigilo.runner.commands import watch
    from vigilo.store.engine.ownership import RETAKE_SECS

    store = presenter.store
    if run.finished:
        return run
    if watch.is_queued(store, run.run_id):
        checked = require_cluster(store, address) if written_address(address) else None
        return follow(store, run, checked, presenter.terminal, timeout)

    def require_its_process() -> None:
        if not watch.is_interrupted(store, run.run_id):
            return
        time.sleep(0 if store.file else RETAKE_SECS)
        if watch.is_interrupted(store, run.run_id):
            resume = presenter.commands.spell("run", "resume", run.short_id)
            raise RunError(f"the process that was executing run {run.short_id} is gone. Finish it with: {resume}")

    return watch.watch(store, run, presenter.terminal, timeout, require_its_process)


def hand_back(presenter: "Presenter", run: "RunDocument", address: str | None) -> "RunDocument":
    """`run resume`, for a run that belongs to workers."""
    from vigilo.cluster.following import follow
    from vigilo.cluster.settings import require_cluster
    from vigilo.model.errors import InputError, Problem

    if presenter.start_agent:
        remedy = f"Give it to `vigilo worker start --run {run.short_id}`."
        raise InputError(Problem(f"workers call the agent of run {run.short_id}", remedy, file="--start-agent"))
    return follow(presenter.store, run, require_cluster(presenter.store, address), presenter.terminal, None)


@worker_app.command(short_help="Execute queued chunks.")
def start(
    run: Annotated[str | None, Option("--run", metavar="RUN", help="Execute only this run, and then exit.")] = None,
    concurrency: c.Concurrency = DEFAULT_CONCURRENCY,
    allow_env: Annotated[
        list[str] | None, Option(metavar="NAME", help="Let profiles read this variable as ${NAME}. Repeatable.")
    ] = None,
    evaluator_path: Annotated[
        list[Path] | None, Option(metavar="PATH", help="A Python file or folder of evaluators. Repeatable.")
    ] = None,
    start_agent: Annotated[
        str | None, Option(metavar="COMMAND", help="With --run: start its agent first, and stop it at the end.")
    ] = None,
    database_url: c.DatabaseUrl = None,
    temporal_address: c.TemporalAddress = None,
    as_json: c.AsJson = False,
) -> None:
    """Execute queued chunks until SIGTERM or SIGINT, which drain the worker."""
    from vigilo.cli.presenting import Terminal
    from vigilo.cluster.settings import require_cluster
    from vigilo.runner.prepare.request import Controls

    with c.open_store(database_url) as store:
        address = require_cluster(store, temporal_address)
        from vigilo.cluster.shift import Allowance
        from vigilo.cluster.starting import start_worker

        allowance = Allowance(allow_env or [], [path.absolute() for path in evaluator_path or []])
        controls = Controls(concurrency=concurrency, start_agent=start_agent, observer=Terminal())
        count = start_worker(store, address, allowance, controls, run, _log)
    if as_json:
        c.print_json({"execution_count": count})


def _log(text: str) -> None:
    from vigilo.report.terminal.progress import Progress

    Progress(0, sys.stderr).note(f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())} {text}")
