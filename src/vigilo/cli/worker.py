"""The `vigilo worker` commands."""

import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Option

from vigilo.cli import common as c
from vigilo.model.limits import DEFAULT_CONCURRENCY

app = c.group("Execute queued runs.")


@app.command(short_help="Execute queued chunks.")
def start(
    run: Annotated[str | None, Option("--run", metavar="RUN", help="Execute only this run, and then exit.")] = None,
    concurrency: c.Concurrency = DEFAULT_CONCURRENCY,
    allow_env: Annotated[
        list[str] | None, Option(metavar="NAME", help="Let profiles read this variable as ${NAME}. Repeatable.")
    ] = None,
    evaluator_path: Annotated[
        list[Path] | None, Option(metavar="PATH", help="A Python file or folder of evaluators. Repeatable.")
    ] = None,
    allow_function: Annotated[
        list[str] | None, Option(metavar="FILE:FUNCTION", help="Let profiles call this Python function. Repeatable.")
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
    from vigilo.cluster.client import require_cluster
    from vigilo.runner.prepare.request import Controls

    with c.open_store(database_url) as store:
        address = require_cluster(store, temporal_address)
        from vigilo.cluster.scheduler import Permissions
        from vigilo.cluster.worker import start_worker

        permissions = Permissions(
            allow_env or [], [path.absolute() for path in evaluator_path or []], allow_function or []
        )
        controls = Controls(concurrency=concurrency, start_agent=start_agent, observer=Terminal())
        count = start_worker(store, address, permissions, controls, run, _log)
    if as_json:
        c.print_json({"execution_count": count})


def _log(text: str) -> None:
    from vigilo.report.terminal.progress import Progress

    Progress(0, sys.stderr).note(f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())} {text}")
