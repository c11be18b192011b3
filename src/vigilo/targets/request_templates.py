"""Templates in a request, with errors that say where in the `agent` block they stand."""

from collections.abc import Iterator

from vigilo.model.errors import KeyPath, Problem, nearest_name, suggest
from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.support.templates import Template, TemplateError

CASE_NAMES = frozenset({"input", "context", "metadata", "tags", "id", "trial", "run_id", "execution_id", "attempt_id"})
TURN_NAMES = frozenset({"turn", "messages"})


class RequestError(Exception):
    """This case cannot be made into a request. `detail` may quote the case, and the message does not."""

    def __init__(self, place: KeyPath, detail: str, remedy: str) -> None:
        super().__init__(f"`{Problem('', path=place).key_path}` cannot be filled in from this case")
        self.detail = detail
        self.remedy = remedy


class PlacedTemplate:
    """A template that knows where in the agent block it was written."""

    def __init__(self, source: str, place: KeyPath) -> None:
        self._template = Template(source)
        self.place = place
        self.names = self._template.names

    def text(self, variables: JsonObject) -> str:
        try:
            return self._template.render(variables)
        except TemplateError as error:
            raise self._unfit(error) from None

    def value(self, variables: JsonObject) -> Json:
        try:
            return self._template.evaluate(variables)
        except TemplateError as error:
            raise self._unfit(error) from None

    def _unfit(self, error: TemplateError) -> RequestError:
        remedy = "Correct the template or the case. To make a field optional, add a fallback: `| default('')`."
        return RequestError(self.place, str(error), remedy)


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
