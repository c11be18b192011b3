"""`run test`: from two files to a verdict."""

from vigilo.model.run import RunDocument
from vigilo.runner.engine.starting import start
from vigilo.runner.prepare.new_run import prepare_test
from vigilo.runner.prepare.request import Controls, Request
from vigilo.store.engine.database import Store


def run_test(store: Store, request: Request, controls: Controls) -> RunDocument:
    return start(store, prepare_test(store, request, controls.observer), controls)
