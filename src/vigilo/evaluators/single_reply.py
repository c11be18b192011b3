"""One evaluator on one reply, outside any run."""

import asyncio
import os

from vigilo.evaluators.catalog import Catalog
from vigilo.evaluators.host import EvaluatorHost
from vigilo.model.case import NO_IDS, Case
from vigilo.model.errors import InputError, Problem
from vigilo.model.finding import Evaluation
from vigilo.model.jsonvalue import Json, JsonObject, as_text
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Agent, Binding, Defaults, EnvironmentSteps, ResponseMapping, Step
from vigilo.support.secrets import Secrets
from vigilo.targets.base import CallError
from vigilo.targets.http.json_protocol import body_reader
from vigilo.targets.replies.failures import refuse_stream

_NEVER_CALLED = Agent.model_construct(
    provider="none",
    name="none",
    recorded=True,
    environment=EnvironmentSteps.model_construct(inspect=Step.model_construct()),
)


def read_reply(body: Json) -> AgentOutput:
    """What a run would make of an agent that sent `body`. With no environment to inspect, its `state` stands in."""
    text = None if isinstance(body, dict | list) else as_text(body)
    try:
        refuse_stream(text or "")
        output = body_reader(ResponseMapping()).read(body, text).output
    except CallError as error:
        raise InputError(
            Problem(str(error), "A run would count it as a failed attempt, and not evaluate it.")
        ) from None
    output.state = body.get("state") if isinstance(body, dict) else None
    return output


def try_evaluator(catalog: Catalog, ref: str, config: JsonObject, case: Case, actual: AgentOutput) -> Evaluation:
    """Raises InputError for whatever validation would refuse."""
    secrets = Secrets(os.environ)
    binding = Binding.model_construct(ref=ref, dimension="trial", config=config)
    evaluator = catalog.bind(binding, _NEVER_CALLED, secrets)
    if problems := list(evaluator.check_case(case)):
        raise InputError(*problems)

    async def evaluate() -> list[Evaluation]:
        async with EvaluatorHost(catalog, Defaults(), secrets, concurrency=1) as host:
            return await host.for_plan([evaluator]).evaluate(case, actual, NO_IDS)

    evaluation: Evaluation = secrets.scrub_records(asyncio.run(evaluate()))[0]
    return evaluation
