"""The commands that go on from a stored run."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from vigilo.cli import common as c
from vigilo.model.options import DEFAULT_CONCURRENCY

if TYPE_CHECKING:
    from vigilo.model.run import RunDocument
    from vigilo.store.engine.database import Store

app = c.group()


def stored_run(store: "Store", name: str, *, decides_gate: bool = True) -> "RunDocument":
    from vigilo.store.read import runs

    with store.reading() as db:
        return runs.document(db, name, decides_gate=decides_gate)


def _say_ended(run: "RunDocument") -> None:
    print(f"Run {run.short_id} had ended already ({run.status}).", file=sys.stderr)


@app.command(short_help="Finish an interrupted run.")
def resume(
    run: c.RunName,
    concurrency: c.Concurrency = DEFAULT_CONCURRENCY,
    start_agent: c.StartAgent = None,
    junit: c.Junit = None,
    markdown: c.Markdown = None,
    html: c.Html = None,
    database_url: c.DatabaseUrl = None,
    temporal_address: c.TemporalAddress = None,
    as_json: c.AsJson = False,
) -> int:
    """Finish an interrupted run, or hand a queued one back to the workers, and exit with its gate."""
    from vigilo.cli.cluster import hand_back
    from vigilo.cli.presenting import Presenter
    from vigilo.runner.commands import resume
    from vigilo.runner.commands.watch import is_queued

    with c.open_store(database_url) as store:
        presenter = Presenter(store, as_json, junit, markdown, html, concurrency, start_agent)
        found = stored_run(store, run)
        if found.finished:
            _say_ended(found)
            return presenter.exit_with_gate(lambda: found)
        if is_queued(store, found.run_id):
            return presenter.exit_with_gate(lambda: hand_back(presenter, found, temporal_address))
        return presenter.exit_with_gate(lambda: resume.resume(store, found, presenter.controls))


@app.command()
def retry(
    run: c.RunName,
    label: c.Label = None,
    baseline: c.Baseline = None,
    concurrency: c.Concurrency = DEFAULT_CONCURRENCY,
    start_agent: c.StartAgent = None,
    junit: c.Junit = None,
    markdown: c.Markdown = None,
    html: c.Html = None,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> int:
    """Make a new run that repeats only what errored. A bad answer is never asked for again."""
    from vigilo.cli.presenting import Presenter
    from vigilo.runner.commands import retry

    with c.open_store(database_url) as store:
        presenter = Presenter(store, as_json, junit, markdown, html, concurrency, start_agent)
        return presenter.exit_with_gate(
            lambda: retry.retry(store, run, presenter.controls, label=label, baseline_name=baseline)
        )


@app.command()
def rescore(
    run: c.RunOrExport,
    profile_file: c.ProfileFile,
    overrides: c.Overrides = None,
    label: c.Label = None,
    baseline: c.Baseline = None,
    concurrency: Annotated[
        int, Option(metavar="N", min=1, help="How many judge calls and evaluators to run at once.")
    ] = DEFAULT_CONCURRENCY,
    junit: c.Junit = None,
    markdown: c.Markdown = None,
    html: c.Html = None,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> int:
    """Make a new run that holds a run's replies to another profile. Calls no agent."""
    from vigilo.cli.presenting import Presenter
    from vigilo.runner.commands import rescore

    request = rescore.Rescore(
        source=run, profile=profile_file, overrides=overrides or [], label=label, baseline=baseline
    )
    with c.open_store(database_url) as store:
        presenter = Presenter(store, as_json, junit, markdown, html, concurrency)
        return presenter.exit_with_gate(lambda: rescore.rescore(store, request, presenter.controls))


@app.command()
def cancel(run: c.RunName, database_url: c.DatabaseUrl = None, as_json: c.AsJson = False) -> None:
    """Stop a run, wherever it is executing. Its finished results are kept."""
    from vigilo.runner.engine import finishing

    with c.open_store(database_url) as store:
        before = stored_run(store, run, decides_gate=False)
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
    from vigilo.store.write.deletion import delete_run

    with c.open_store(database_url) as store:
        found = stored_run(store, run, decides_gate=False)
        with store.writing() as db:
            delete_run(db, found)
    if as_json:
        c.print_json({"deleted_run_id": found.run_id})
    else:
        print(f"Deleted run {found.short_id}.")
