"""A step of an environment that is an HTTP call. Its body is data, and is not searched for an answer."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from vigilo.model.errors import Problem
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Agent, Http, Step
from vigilo.support.secrets import Secrets
from vigilo.targets.base import Reply, Turn
from vigilo.targets.http.bodies import parse_body
from vigilo.targets.http.target import HttpSpec
from vigilo.targets.http.wire import HttpRequest, HttpResponse, WireProtocol
from vigilo.targets.request_templates import BODY_PLACE, JsonTemplate, json_template_problems


class StepProtocol(WireProtocol):
    has_templates = True
    sends_traceparent = False

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._body = JsonTemplate(agent.config["body"], BODY_PLACE)
        self._is_teardown = self.takes_202 = agent.name == "teardown"

    def encode(self, turn: Turn) -> HttpRequest:
        return HttpRequest(self._body.value(turn.variables()))

    async def decode(self, response: HttpResponse) -> Reply:
        if self._is_teardown or not response.text.strip():
            return Reply(AgentOutput())
        # Secrets stay in it, since later steps may need them.
        return Reply(AgentOutput(raw=parse_body(response.text, response.content_type)[0]))


class HttpStepSpec(HttpSpec):
    """A step is checked and called as an agent is, whose `http` and `config` hold the step's keys."""

    def __init__(self, name: str, step: Step) -> None:
        http = Http(**step.model_dump(exclude={"python", "body"}))
        super().__init__(Agent(name=name, http=http, config={"request_format": "template", "body": step.body}))

    def problems(self, secrets: Secrets | None) -> Iterator[Problem]:
        return map(_in_step, super().problems(secrets))

    def warnings(self) -> Iterator[Problem]:
        return map(_in_step, super().warnings())

    def _protocol_warnings(self) -> Iterable[Problem]:
        return ()

    @cached_property
    def _protocol(self) -> WireProtocol:
        return StepProtocol(self.agent)

    def _protocol_problems(self) -> Iterable[Problem]:
        return json_template_problems(self.agent.config["body"], BODY_PLACE, in_conversation=False)


def _in_step(problem: Problem) -> Problem:
    return replace(problem, path=problem.path[1:])
