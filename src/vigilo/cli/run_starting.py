"""The commands that read a profile and a dataset."""

import sys
from typing import TYPE_CHECKING, Any

import typer

from vigilo.cli import common as c
from vigilo.model.options import DEFAULT_CONCURRENCY

if TYPE_CHECKING:
    from vigilo.runner.prepare.request import Request

app = c.group()


def request_of(context: typer.Context) -> "Request":
    from vigilo.runner.prepare.request import Request

    given = context.params
    repeated: dict[str, Any] = {name: given[name] or () for name in ("overrides", "tags", "cases", "mappings")}
    single = {name: given[name] for name in ("label", "trials", "baseline", "sample", "encoding")}
    return Request(profile=given["profile_file"], dataset=given["dataset_file"], **repeated, **single)


@app.command("test")
def run_test(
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
    concurrency: c.Concurrency = DEFAULT_CONCURRENCY,
    start_agent: c.StartAgent = None,
    junit: c.Junit = None,
    markdown: c.Markdown = None,
    html: c.Html = None,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> int:
    """Call the agent, evaluate its replies, and exit with the gate."""
    from vigilo.cli.presenting import Presenter
    from vigilo.runner.commands import test

    with c.open_store(database_url) as store:
        presenter = Presenter(store, as_json, junit, markdown, html, concurrency, start_agent)
        return presenter.exit_with_gate(lambda: test.run_test(store, request_of(context), presenter.controls))


@app.command()
def validate(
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
    as_json: c.AsJson = False,
) -> None:
    """Check the files, and show what applies to how many cases. Calls nothing and stores nothing."""
    from vigilo.report.terminal.listing import print_coverage
    from vigilo.report.terminal.problems import print_warning
    from vigilo.runner.commands.validate import check_coverage

    with c.open_store(database_url) as store:
        coverage = check_coverage(store, request_of(context))
    for warning in coverage.warnings:
        print_warning(warning, sys.stderr)
    if as_json:
        c.print_json(coverage)
    else:
        print_coverage(coverage, sys.stdout)
