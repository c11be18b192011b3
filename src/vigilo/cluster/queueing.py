"""`run create`: stores a run for workers to execute."""

import asyncio
from typing import Any

from vigilo.cluster.temporal import Temporal, TemporalError
from vigilo.cluster.workflow import WorkflowInput
from vigilo.model.run import RunDocument
from vigilo.runner.engine.finishing import stop_unpaired
from vigilo.runner.prepare.new_run import prepare_test
from vigilo.runner.prepare.request import Observer, Request
from vigilo.store.engine.database import Store
from vigilo.store.write.creation import CHUNK_SIZE


def create(
    store: Store, address: str, request: Request, observer: Observer, *, chunk_size: int = CHUNK_SIZE, **tuning: Any
) -> RunDocument:
    """Stores the run, starts its workflow and returns its document. `tuning` sets fields of `WorkflowInput`."""
    new = prepare_test(store, request, observer, chunk_size)
    if new.unpairable:
        new.save(store)
        return stop_unpaired(store, new.document.run_id, new.unpairable)
    with asyncio.Runner() as loop:
        # It connects first, so that a wrong address leaves no run behind.
        temporal = loop.run(Temporal.connect(address, store.identity()))
        run = new.document
        run.status, new.setup.queued = "pending", True
        new.save(store)
        try:
            loop.run(temporal.ensure_workflow(WorkflowInput(run.run_id, **tuning)))
        except TemporalError as error:
            remedy = f"Run {run.short_id} is stored, and workers will start it once they reach Temporal."
            raise TemporalError(f"{error}\n{remedy}") from error
    return run
