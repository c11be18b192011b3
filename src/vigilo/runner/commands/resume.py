"""`run resume`: finishes a run whose process died."""

import os
from contextlib import closing

from vigilo.model.run import RunDocument
from vigilo.runner.commands.rescore import replies_again
from vigilo.runner.engine.agent_process import running_agent
from vigilo.runner.engine.local import execute, sole_owner
from vigilo.runner.prepare.bound_profile import reopen
from vigilo.runner.prepare.request import Controls
from vigilo.store.engine.database import Store
from vigilo.store.read import runs
from vigilo.support.secrets import Secrets


def resume(store: Store, run: RunDocument, controls: Controls) -> RunDocument:
    with store.reading() as db:
        setup = runs.setup(db, run.run_id)
    with sole_owner(store, run):
        bound = reopen(store, run.run_id, Secrets(os.environ), calls_agent=setup.replies_from is None)
        with closing(bound.catalog):
            if setup.replies_from:
                return execute(store, run, bound, controls, replies_again(store, run, setup))
            with running_agent(bound, controls):
                return execute(store, run, bound, controls)
