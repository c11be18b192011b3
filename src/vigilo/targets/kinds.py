"""The kinds of target, each under the key that it has in an `agent` block."""

from vigilo.model.profile import Agent
from vigilo.targets.base import TargetSpec
from vigilo.targets.http.target import HttpSpec
from vigilo.targets.recorded import RecordedSpec

KINDS: dict[str, type[TargetSpec]] = {"http": HttpSpec, "recorded": RecordedSpec}


def target_spec(agent: Agent) -> TargetSpec:
    return next(kind(agent) for key, kind in KINDS.items() if getattr(agent, key))
