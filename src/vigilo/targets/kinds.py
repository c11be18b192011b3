"""The kinds of target, each under the key that it has in an `agent` block."""

from vigilo.model.profile import Agent
from vigilo.targets.base import Functions, TargetSpec
from vigilo.targets.http.target import HttpSpec
from vigilo.targets.recorded import RecordedSpec

KINDS: dict[str, type[TargetSpec]] = {"http": HttpSpec, "recorded": RecordedSpec}


def target_spec(agent: Agent, functions: Functions | None = None) -> TargetSpec:
    """`functions` are the run's. Only a spec's `problems`, `fingerprint` and `open` need them."""
    if agent.python:
        # Other runs are spared the import of all that starts and watches processes.
        from vigilo.targets.python.target import PythonSpec

        return PythonSpec(agent, functions or Functions())
    return next(kind(agent) for key, kind in KINDS.items() if getattr(agent, key))
