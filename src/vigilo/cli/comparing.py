"""The `vigilo run` commands that set runs side by side."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from vigilo.cli import common as c
from vigilo.model.limits import DEFAULT_CONCURRENCY

if TYPE_CHECKING:
    from vigilo.cli.presenting import Presenter
    from vigilo.runner.prepare.past_runs import PastRun


@c.with_option_groups
def compare(
    base: Annotated[str, Argument(metavar="BASE", help="The baseline: a stored run or an exported file.")],
    runs: Annotated[
        list[str], Argument(metavar="RUN", help="A stored run (id, label or `latest`) or an exported file. Repeatable.")
    ],
    reports: c.Reports = c.NO_REPORTS,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> int:
    """Compare one run or several with a baseline case by case, and exit 1 on a regression."""
    from vigilo.cli.presenting import Presenter
    from vigilo.model.errors import InputError, Problem
    from vigilo.runner.commands.compare import compare_several
    from vigilo.runner.prepare.past_runs import find_run

    if reports.junit and len(runs) > 1:
        remedy = "Compare one run at a time, or use `--markdown` or `--html`."
        raise InputError(Problem("a JUnit report holds one run, and several were named", remedy, file="--junit"))
    with c.open_store(database_url) as store:
        presenter = Presenter(store, as_json, reports, baseline=base)
        pasts = [find_run(store, name) for name in (base, *runs)]
        if len(runs) == 1:
            return _compare_two(presenter, *pasts)
        return presenter.show_several(compare_several(pasts), pasts, in_sweep=False)


def _compare_two(presenter: "Presenter", earlier: "PastRun", later: "PastRun") -> int:
    from dataclasses import replace

    from vigilo.report.terminal.problems import print_warning
    from vigilo.runner.commands.compare import compare_past_runs, own_gate_warnings

    compared = compare_past_runs(earlier, later)
    view = replace(presenter.view_past(later), document=compared, comparison_only=True)
    exit_code = presenter.show(view, compared.exit_code)
    for warning in own_gate_warnings(later.document):
        print_warning(warning, sys.stderr)
    return exit_code


@c.with_option_groups
def sweep(
    suite: c.Suite,
    variants: Annotated[
        list[str] | None, Option("--variant", metavar="NAME", help="Only this variant, in this order. Repeatable.")
    ] = None,
    concurrency: c.Concurrency = DEFAULT_CONCURRENCY,
    start_agent: c.StartAgent = None,
    markdown: c.Markdown = None,
    html: c.Html = None,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> int:
    """Run each of the profile's variants, and compare them with the first. Exit 0 if all were fully checked."""
    from vigilo.cli.presenting import Presenter
    from vigilo.runner.commands.compare import compare_several
    from vigilo.runner.commands.sweep import prepared_sweep, start_variant
    from vigilo.runner.prepare.past_runs import PastRun

    with c.open_store(database_url) as store:
        presenter = Presenter(store, as_json, c.Reports(markdown=markdown, html=html), concurrency, start_agent)
        terminal, ended = presenter.terminal, []
        with prepared_sweep(store, suite.request(), variants or (), terminal) as planned:
            try:
                for number, new in enumerate(planned, 1):
                    terminal.noted(f"Variant {number} of {len(planned)}: {new.document.variant}")
                    with terminal.drawing:
                        ended.append(PastRun(start_variant(store, new, presenter.controls), store))
                compared = compare_several(ended)
            except (Exception, KeyboardInterrupt) as error:
                return presenter.show_sweep_cut_short([new.document for new in planned], len(ended), error)
        return presenter.show_several(compared, ended, in_sweep=True)
