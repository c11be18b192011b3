"""Takes a run that was prepared, and carries it through in this process."""

from contextlib import closing, nullcontext

from vigilo.model.run import RunDocument
from vigilo.runner.engine.agent_process import running_agent
from vigilo.runner.engine.baseline_rescoring import with_rescored_baseline
from vigilo.runner.engine.finishing import stop_unpaired
from vigilo.runner.engine.local import execute, sole_owner
from vigilo.runner.prepare.new_run import NewRun
from vigilo.runner.prepare.request import Controls
from vigilo.runner.prepare.stored_replies import StoredReply
from vigilo.store.engine.database import Store
from vigilo.support.spool import Spool


def start(store: Store, new: NewRun, controls: Controls, replies: Spool[StoredReply] | None = None) -> RunDocument:
    """Stores a new run and executes it. Given `replies`, it calls no agent."""
    run = new.document
    agent = nullcontext() if new.unpairable else running_agent(new.bound, controls)
    with closing(new.bound.catalog), agent, sole_owner(store, run):
        # The command that starts the agent may start its judge too.
        new = with_rescored_baseline(new, controls)
        new.save(store)
        if new.unpairable:
            return stop_unpaired(store, run.run_id, new.unpairable)
        return execute(store, run, new.bound, controls, replies)
