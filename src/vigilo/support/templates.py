"""Templates that users write. Jinja is loaded only for a source that uses it."""

from collections.abc import Mapping

from vigilo.model.jsonvalue import Json, as_text

_JINJA_OPENERS = ("{{", "{%", "{#")


class TemplateError(ValueError):
    """A template that cannot be compiled, or cannot be rendered with the values given."""

    def __init__(self, message: str, *, is_absence: bool = False) -> None:
        super().__init__(message)
        self.is_absence = is_absence
        """The template uses a value that is not there."""


class Template:
    """Sandboxed Jinja. Values are data: none is rendered in turn, and any that is not text is written as JSON."""

    def __init__(self, source: str, *, in_url: bool = False) -> None:
        """`in_url` has each value percent-encoded."""
        self.source = source
        self.names: frozenset[str] = frozenset()
        """The top-level names that the template uses."""
        self.is_constant = not any(opener in source for opener in _JINJA_OPENERS)
        if self.is_constant:
            return
        from vigilo.support import jinja

        self._compiled = jinja.CompiledTemplate(source, in_url=in_url)
        self.names = self._compiled.names

    def render(self, variables: Mapping[str, Json]) -> str:
        return as_text(self.evaluate(variables))

    def evaluate(self, variables: Mapping[str, Json]) -> Json:
        """Like `render`, but a source that is one expression keeps its value's JSON type."""
        return self.source if self.is_constant else self._compiled.value(variables)
