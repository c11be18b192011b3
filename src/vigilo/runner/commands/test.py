"""`run test`: from two files to a verdict."""

from contextlib import nullcontext

from vigilo.model.run import RunDocument
from vigilo.runner.engine.agent_process import running_agent
from vigilo.runner.engine.finishing import stop_unpaired
from vigilo.runner.engine.local import execute, sole_owner
from vigilo.runner.prepare.new_run import prepare
from vigilo.runner.prepare.request import Controls, Request
from vigilo.store.engine.database import Store


def run_test(store: Store, request: Request, controls: Controls) -> RunDocument:
    new = prepare(store, request, controls.observer)
    bound = new.validated.bound
    with nullcontext() if new.unpairable else running_agent(bound, controls), sole_owner(store, new.document):
        new.save(store, controls.observer, queued=False)
        if new.unpairable:
            return stop_unpaired(store, new.document.run_id, new.unpairable)
        return execute(store, new.document, bound, controls)
