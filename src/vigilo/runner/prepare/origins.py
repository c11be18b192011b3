"""Keeps a run on the servers that it began with, whatever its `${VARS}` say later."""

from collections.abc import Iterable, Iterator

from vigilo.model.agent import Agent
from vigilo.model.errors import Problem
from vigilo.support.secrets import Secrets, origin_hash


def origins_of(agents: Iterable[Agent], secrets: Secrets) -> dict[str, str]:
    return {agent.http.url: origin_hash(agent, secrets) for agent in agents}


def moved_origins(agents: Iterable[Agent], secrets: Secrets, recorded: dict[str, str]) -> Iterator[Problem]:
    for agent in {agent.http.url: agent for agent in agents}.values():
        if recorded.get(agent.http.url) not in (None, origin_hash(agent, secrets)):
            yield Problem(
                f"the URL of `{agent.name}` now resolves to another origin than when the run began",
                "Set the variables in its `http.url` as they were, or start a new run.",
            )
