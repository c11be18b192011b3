"""Users' regular expressions, with a time limit, because built-ins run on the event loop."""

from collections import deque
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator

from vigilo.evaluators.builtins.common.evidence import compared
from vigilo.model.config import invalid
from vigilo.model.finding import Finding
from vigilo.model.limits import MIB
from vigilo.support.jsonpath import MISSING

if TYPE_CHECKING:
    import regex

_SECS_A_MIB = 0.25


class Pattern:
    """A regular expression whose searches raise TimeoutError if they take too long."""

    def __init__(self, source: str) -> None:
        import regex

        try:
            self._compiled = regex.compile(source)
        except (regex.error, RecursionError) as error:
            remedy = "Correct it. In YAML, put a pattern in single quotes."
            raise invalid(f"`{source}` is not a regular expression: {error}", remedy) from None

    def first(self, text: str) -> "regex.Match[str] | None":
        # The limit is on the whole process's CPU time, so other threads are kept from running it down.
        return self._compiled.search(text, timeout=_limit(text), concurrent=False)

    def last(self, text: str) -> "regex.Match[str] | None":
        matches = self._compiled.finditer(text, timeout=_limit(text), concurrent=False)
        return next(iter(deque(filter(lambda match: match[0], matches), maxlen=1)), None)


def timed_out(text: str) -> Finding:
    detail = "A repetition inside a repetition, such as `(a|aa)+`, can take for ever: simplify the pattern."
    return Finding(status="error", reason="the pattern ran out of time", evidence=compared(MISSING, text, detail))


def _limit(text: str) -> float:
    return _SECS_A_MIB * (1 + len(text) / MIB)


def _check_pattern(source: str) -> str:
    Pattern(source)
    return source


PatternSource = Annotated[str, AfterValidator(_check_pattern)]
