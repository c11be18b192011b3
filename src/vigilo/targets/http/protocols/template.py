"""`template`: whatever JSON the service takes, written in `config.body`."""

from collections.abc import Iterator

from vigilo.model.case import Case
from vigilo.model.errors import KeyPath, Problem
from vigilo.model.jsonvalue import Json, JsonObject, leaves_with_paths
from vigilo.model.profile import Agent
from vigilo.targets.base import Turn, input_field
from vigilo.targets.http.json_protocol import JsonProtocol
from vigilo.targets.http.wire import HttpRequest
from vigilo.targets.request_templates import TURN_NAMES, PlacedTemplate, template_problems

_BODY = ("config", "body")


class TemplateProtocol(JsonProtocol):
    has_templates = True

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._names: set[str] = set()
        self._body = self._compile(agent.config["body"], _BODY)

    @classmethod
    def problems(cls, agent: Agent) -> Iterator[Problem]:
        if agent.config.get("body") is None:
            remedy = 'Add the JSON that the service takes, such as `body: {question: "{{ input }}"}`.'
            yield Problem("`request_format: template` needs a `body`", remedy, _BODY)
        for place, source in _strings(agent.config.get("body"), _BODY):
            yield from template_problems(source, place, agent.holds_conversations)

    @classmethod
    def warnings(cls, agent: Agent) -> Iterator[Problem]:
        sources = [source for _, source in _strings(agent.config.get("body"), _BODY)]
        if sources and not any("{{" in source or "{%" in source for source in sources):
            yield Problem("the body is the same for every case", 'Use the case in it, as in "{{ input }}".', _BODY)

    def case_problems(self, case: Case) -> Iterator[Problem]:
        if input_field(case, "turns") and self.agent.holds_conversations and not self._names & TURN_NAMES:
            remedy = 'Use "{{ turn }}" or "{{ messages }}" in `config.body`.'
            yield Problem("the request's body has no place for these turns", remedy, ("input", "turns"))

    def encode(self, turn: Turn) -> HttpRequest:
        return HttpRequest(_filled(self._body, turn.variables()))

    def _compile(self, value: Json, place: KeyPath) -> Json:
        if isinstance(value, dict):
            return {key: self._compile(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._compile(item, (*place, index)) for index, item in enumerate(value)]
        if isinstance(value, str):
            value = PlacedTemplate(value, place)
            self._names |= value.names
        return value


def _filled(value: Json, variables: JsonObject) -> Json:
    if isinstance(value, dict):
        return {key: _filled(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, variables) for item in value]
    return value.value(variables) if isinstance(value, PlacedTemplate) else value


def _strings(value: Json, place: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    return ((path, leaf) for path, leaf in leaves_with_paths(value, place) if isinstance(leaf, str))


PROTOCOL = TemplateProtocol
