"""The commands that show past runs, and change nothing."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from vigilo.cli import common as c

if TYPE_CHECKING:
    from vigilo.report.view import RunView

app = c.group()


@contextmanager
def _viewing(database_url: str | None, run: str) -> Iterator["RunView"]:
    from vigilo.cli.presenting import Presenter
    from vigilo.runner.prepare.past import find_run

    with c.open_store(database_url) as store:
        past = find_run(store, run, decides_gate=False)
        past.require_whole()
        yield Presenter(store, as_json=False).view_past(past)


@app.command("list")
def list_runs(
    limit: Annotated[int, Option(metavar="N", min=1, max=2**31 - 1, help="How many to show.")] = 20,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> None:
    """List past runs, newest first."""
    from vigilo.report.terminal.listing import print_runs
    from vigilo.runner.commands.watch import is_interrupted
    from vigilo.store.engine.database import NoStoreError
    from vigilo.store.read import runs

    documents = []
    with c.open_store(database_url) as store:
        with suppress(NoStoreError), store.reading() as db:
            documents = runs.newest(db, limit)
        if as_json:
            c.print_json({"runs": documents})
        else:
            interrupted = [run.run_id for run in documents if not run.finished and is_interrupted(store, run.run_id)]
            print_runs(documents, sys.stdout, interrupted)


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
    from vigilo.report.results import executions_of_case, results_json, worth_a_look
    from vigilo.report.terminal.results import print_case, print_results

    with _viewing(database_url, run) as view:
        chosen = None if case is None else executions_of_case(view, case)
        if as_json:
            for piece in results_json(view, chosen or worth_a_look(view)):
                c.write_utf8(piece)
        elif chosen is None:
            print_results(view, sys.stdout)
        else:
            print_case(view, chosen, sys.stdout)


@app.command()
def export(run: c.RunName, database_url: c.DatabaseUrl = None, as_json: c.AsJson = False) -> None:
    """Print a whole run as JSON Lines."""
    from vigilo.report.export import export_lines
    from vigilo.report.results import results_json

    with _viewing(database_url, run) as view:
        for piece in results_json(view, view.executions.scan()) if as_json else export_lines(view):
            c.write_utf8(piece)


@app.command()
def report(
    run: c.RunOrExport,
    junit: c.Junit = None,
    markdown: c.Markdown = None,
    html: c.Html = None,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> None:
    """Write a run's JUnit, Markdown or HTML report."""
    from vigilo.model.errors import InputError, Problem
    from vigilo.report.files import write_reports

    if not (junit or markdown or html):
        raise InputError(Problem("no report was asked for", "Give `--junit FILE`, `--markdown FILE` or `--html FILE`."))
    with _viewing(database_url, run) as view:
        write_reports(view, junit=junit, markdown=markdown, html=html)
    if as_json:
        c.print_json(view.document)
    for path in filter(None, (junit, markdown, html)):
        print(f"Wrote {path}", file=sys.stderr)


@app.command(short_help="Compare a run with a baseline, case by case.")
def compare(
    base: Annotated[str, Argument(metavar="BASE", help="The baseline: a stored run or an exported file.")],
    run: c.RunOrExport,
    junit: c.Junit = None,
    markdown: c.Markdown = None,
    html: c.Html = None,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> int:
    """Compare a run with a baseline case by case, and exit 1 on a regression."""
    from dataclasses import replace

    from vigilo.cli.presenting import Presenter
    from vigilo.report.terminal.problems import print_warning
    from vigilo.runner.commands.compare import compare_past_runs, own_gate_warnings
    from vigilo.runner.prepare.past import find_run

    with c.open_store(database_url) as store:
        presenter = Presenter(store, as_json, junit, markdown, html)
        earlier, later = find_run(store, base), find_run(store, run)
        compared = compare_past_runs(earlier, later)
        view = replace(presenter.view_past(later), document=compared, comparison_only=True)
        exit_code = presenter.show(view, compared.exit_code)
    for warning in own_gate_warnings(later.document):
        print_warning(warning, sys.stderr)
    return exit_code
