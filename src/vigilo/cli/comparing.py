"""The `vigilo run` commands that set runs side by side."""

import sys
from typing import Annotated

from typer import Argument

from vigilo.cli import common as c


@c.with_option_groups
def compare(
    base: Annotated[str, Argument(metavar="BASE", help="The baseline: a stored run or an exported file.")],
    run: c.RunOrExport,
    reports: c.Reports = c.NO_REPORTS,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> int:
    """Compare a run with a baseline case by case, and exit 1 on a regression."""
    from dataclasses import replace

    from vigilo.cli.presenting import Presenter
    from vigilo.report.terminal.problems import print_warning
    from vigilo.runner.commands.compare import compare_past_runs, own_gate_warnings
    from vigilo.runner.prepare.past_runs import find_run

    with c.open_store(database_url) as store:
        presenter = Presenter(store, as_json, reports)
        earlier, later = find_run(store, base), find_run(store, run)
        compared = compare_past_runs(earlier, later)
        view = replace(presenter.view_past(later), document=compared, comparison_only=True)
        exit_code = presenter.show(view, compared.exit_code)
    for warning in own_gate_warnings(later.document):
        print_warning(warning, sys.stderr)
    return exit_code
