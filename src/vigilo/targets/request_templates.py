"""Templates in a request, with errors that say where in the `agent` block they stand."""

from collections.abc import Iterator

from vigilo.model.errors import KeyPath, Problem, nearest_name, spell_key_path, suggest
from vigilo.model.jsonvalue import Json, JsonObject, as_text, leaves_with_paths
from vigilo.support.templates import Template, TemplateError

CASE_NAMES = frozenset(
    {"input", "context", "metadata", "tags", "id", "trial", "run_id", "execution_id", "attempt_id", "previous", "setup"}
)
TURN_NAMES = frozenset({"turn", "messages"})

BODY_PLACE = ("config", "body")

NOT_YET_SENT = object()
"""This is `previous`, or `setup`, in a rehearsal. No template that reads a reply can be tried before there is one."""


class RequestError(Exception):
    """This case cannot be made into a request. `detail` may quote the case, and the message does not."""

    def __init__(self, place: KeyPath, detail: str, remedy: str) -> None:
        super().__init__(f"`{spell_key_path(place)}` cannot be filled in from this case")
        self.place = place
        self.detail = detail
        self.remedy = remedy


class PlacedTemplate:
    """A template that knows where in the agent block it was written."""

    def __init__(self, source: str, place: KeyPath, *, in_url: bool = False) -> None:
        self._template = Template(source, in_url=in_url)
        self.place = place
        self.names = self._template.names
        self._awaited = self.names & {"previous", "setup"}

    def text(self, variables: JsonObject) -> str:
        return as_text(self.value(variables))

    def value(self, variables: JsonObject) -> Json:
        if any(variables[name] is NOT_YET_SENT for name in self._awaited):
            return ""
        try:
            return self._template.evaluate(variables)
        except TemplateError as error:
            remedy = "Correct the template or the case. To make a field optional, add a fallback: `| default('')`."
            if "previous" in self.names and variables["previous"] is None:
                remedy += " `previous` is null in the first call: write `{{ previous.KEY if previous else none }}`."
            if "setup" in self.names and variables["setup"] is None:
                remedy += " `setup` is null unless `agent.environment.setup` has returned something."
            raise RequestError(self.place, str(error), remedy) from None


class JsonTemplate:
    """JSON whose strings are templates."""

    def __init__(self, source: Json, place: KeyPath) -> None:
        self.names: set[str] = set()
        self._compiled = self._compile(source, place)

    def value(self, variables: JsonObject) -> Json:
        return _filled(self._compiled, variables)

    def _compile(self, value: Json, place: KeyPath) -> Json:
        if isinstance(value, dict):
            return {key: self._compile(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._compile(item, (*place, index)) for index, item in enumerate(value)]
        if isinstance(value, str):
            value = PlacedTemplate(value, place)
            self.names |= value.names
        return value


def _filled(value: Json, variables: JsonObject) -> Json:
    if isinstance(value, dict):
        return {key: _filled(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, variables) for item in value]
    return value.value(variables) if isinstance(value, PlacedTemplate) else value


def json_template_problems(source: Json, place: KeyPath, in_conversation: bool) -> Iterator[Problem]:
    for path, leaf in leaves_with_paths(source, place):
        if isinstance(leaf, str):
            yield from template_problems(leaf, path, in_conversation)


def template_problems(source: str, place: KeyPath, in_conversation: bool) -> Iterator[Problem]:
    try:
        names = Template(source).names
    except TemplateError as error:
        remedy = "Correct it. For literal braces, write `{% raw %}…{% endraw %}`."
        yield Problem(f"the template is not valid: {error}", remedy, place)
        return
    known = CASE_NAMES | TURN_NAMES if in_conversation else CASE_NAMES
    for name in sorted(names - known):
        if name == "expected":
            remedy = "The agent is never shown the expected answer. Put what it may see in `input` or `context`."
        elif name in TURN_NAMES:
            remedy = "It exists only in a conversation: add `conversation: {max_steps: 8}` to `config`."
        elif nearest_name(name, known):
            remedy = suggest(name, known)
        else:
            remedy = f"For a field of the case's input, write `input.{name}`. {suggest(name, known)}"
        yield Problem(f"the template uses `{name}`, which is undefined", remedy, place)
