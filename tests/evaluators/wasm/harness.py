"""Runs a component as a run does: from a store, through the catalogue, in a child."""

import asyncio

from vigilo.evaluators.catalog import Catalog
from vigilo.evaluators.host import EvaluatorHost
from vigilo.model.case import AttemptIds, Case
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Agent, Binding, Defaults
from vigilo.policy.identity import digest
from vigilo.support.secrets import Secrets

AGENT = Agent.model_validate({"provider": "test", "name": "agent", "http": {"url": "http://127.0.0.1/"}})
CASE = Case(id="case-1", task_type="qa", input="question")
IDS = AttemptIds("run-1", "execution-1", "attempt-1", 1)


class Bench:
    """One host for many components, since starting a child costs more than any one test."""

    def __init__(self, registry, **defaults):
        self._registry = registry
        self._catalog = Catalog(components=registry)
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._host = EvaluatorHost(self._catalog, Defaults(**defaults), Secrets({}), concurrency=1)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._runner.run(self._host.__aexit__(*error))
        self._runner.close()

    def bind(self, content, config=None):
        ref = f"test/{digest(content)[:16]}:1"
        self._registry.publish(ref, content)
        return self._catalog.bind(Binding(ref=ref, dimension="quality", config=config or {}), AGENT, Secrets({}))

    def ask(self, bound, actual="an answer", case=CASE):
        actual = AgentOutput(text=actual) if isinstance(actual, str) else actual
        (evaluation,) = self._runner.run(self._host.for_plan([bound]).evaluate(case, actual, IDS))
        return evaluation

    def evaluate(self, content, config=None, **question):
        return self.ask(self.bind(content, config), **question)


def the_error(evaluation):
    (finding,) = evaluation.findings
    assert (finding.status, finding.score) == ("error", None)
    return finding
