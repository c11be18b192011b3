"""`template`: whatever JSON the service takes, written in `config.body`."""

from collections.abc import Iterator

from vigilo.model.case import Case
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import leaves_with_paths
from vigilo.model.profile import Agent
from vigilo.targets.base import Turn, has_later_turns
from vigilo.targets.http.endpoint import is_templated, url_template
from vigilo.targets.http.json_protocol import JsonProtocol
from vigilo.targets.http.wire import HttpRequest
from vigilo.targets.request_templates import BODY_PLACE, TURN_NAMES, JsonTemplate, json_template_problems


class TemplateProtocol(JsonProtocol):
    has_templates = True

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._body = JsonTemplate(agent.config.get("body"), BODY_PLACE)
        url = agent.http and url_template(agent.http)
        self._names = self._body.names | (url.names if url else set())

    @classmethod
    def problems(cls, agent: Agent) -> Iterator[Problem]:
        if agent.config.get("body") is None and not _url_is_templated(agent):
            remedy = 'Add the JSON that the service takes, such as `body: {question: "{{ input }}"}`.'
            yield Problem("`request_format: template` needs a `body`", remedy, BODY_PLACE)
        yield from json_template_problems(agent.config.get("body"), BODY_PLACE, agent.holds_conversations)

    @classmethod
    def warnings(cls, agent: Agent) -> Iterator[Problem]:
        sources = [leaf for _, leaf in leaves_with_paths(agent.config.get("body")) if isinstance(leaf, str)]
        if sources and not (_url_is_templated(agent) or any("{{" in source or "{%" in source for source in sources)):
            yield Problem("the body is the same for every case", 'Use the case in it, as in "{{ input }}".', BODY_PLACE)

    def case_problems(self, case: Case) -> Iterator[Problem]:
        if has_later_turns(case) and self.agent.holds_conversations and not self._names & TURN_NAMES:
            remedy = 'Use "{{ turn }}" or "{{ messages }}" in `config.body`.'
            yield Problem("the request's body has no place for these turns", remedy, ("input", "turns"))

    def encode(self, turn: Turn) -> HttpRequest:
        return HttpRequest(self._body.value(turn.variables()))


def _url_is_templated(agent: Agent) -> bool:
    return agent.http is not None and is_templated(agent.http)


PROTOCOL = TemplateProtocol
