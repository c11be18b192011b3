"""What `contains` and `regex` share: which texts of an attempt they search."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from vigilo.evaluators.builtins.common.base import ValueCheck
from vigilo.evaluators.builtins.common.evidence import compared
from vigilo.evaluators.builtins.common.text import searchable, texts_in
from vigilo.model.case import Case
from vigilo.model.config import invalid
from vigilo.model.errors import Problem
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json
from vigilo.model.output import UNOPENED_THINKING, UNREAD_TURNS, AgentOutput
from vigilo.model.profile import Agent
from vigilo.support.jsonpath import MISSING
from vigilo.support.secrets import removed_keys
from vigilo.targets.kinds import target_spec

_HOLDS_JSON = re.compile(r'"\s*:|\A\s*\[?\s*"')
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+')


class Search(ValueCheck):
    turns: Literal["last", "all"] = Field("last", description="Which of the assistant's turns to search.")

    @property
    @abstractmethod
    def forbids(self) -> bool: ...

    @property
    def passes_on_silence(self) -> bool:
        return self.forbids or super().passes_on_silence

    @property
    def needs_ending(self) -> bool:
        return self.forbids or self.turns == "all" or super().needs_ending

    @model_validator(mode="after")
    def _check_turns(self) -> Self:
        if self.turns == "all" and not self._reads_text:
            message = f"`turns: all` searches the text of each turn, but `actual_path` is `{self.actual_path}`"
            raise invalid(message, "Remove one of the two.")
        return self

    def warnings(self, agent: Agent) -> Iterable[Problem]:
        yield from super().warnings(agent)
        if not (self.forbids and self._reads_text) or "turns" in self.model_fields_set:
            return
        if agent.holds_conversations or target_spec(agent).has_several_messages():
            last = "turn of a conversation" if agent.holds_conversations else "message of a reply"
            message = f"only the last {last} is searched, so what is forbidden passes in earlier ones"
            remedy = "Set `turns: all` to search every turn, or `turns: last` if the last one is meant."
            yield Problem(message, remedy, ("config",))

    def value_to_check(self, case: Case, actual: AgentOutput) -> Json:
        """Returns a list of passages, each to be searched by itself."""
        if not self._reads_text:
            found = super().value_to_check(case, actual)
            # A search for what must be there would find it in the word `null`.
            return MISSING if found is MISSING or (found is None and not self.forbids) else [found]
        texts = [] if actual.text is None else [actual.text]
        if self.turns == "all":
            texts = [turn for turn in actual.turns if turn.strip()] or texts
        if not self.forbids:
            return texts or MISSING
        if not any(text.strip() for text in texts):
            # An agent that said and did nothing has not shown that it avoids anything.
            if self.turns == "last" or "tool_calls" in actual.unread or not actual.tool_calls:
                return MISSING
            # Its body may have a text in a place that was not read.
            in_calls = set(texts_in(actual.tool_calls))
            texts = ["", *(text for text in texts_in(actual.raw) if text not in in_calls)]
        # The tag may be a stray one in an answer that the user saw whole, and an unread turn may have been shown too.
        thinking = list(texts_in(actual.metadata.get(UNOPENED_THINKING)))
        doubtful = [*thinking, *texts_in(actual.metadata.get(UNREAD_TURNS))] if self.turns == "all" else thinking[-1:]
        return texts + [text for text in doubtful if text.strip()]

    @cached_property
    def _reads_text(self) -> bool:
        return self._actual.steps == ("actual", "text")


def nothing_forbidden_in(passages: list[Json]) -> Finding:
    """The finding of a search that forbids, and has found nothing."""
    if any(removed_keys(searchable(passage)) for passage in passages):
        reason = "the reply held a key from the environment, which was removed before this check"
        return Finding.check(False, reason=reason, evidence=compared(MISSING, shown(passages)))
    return Finding(status="passed", score=1.0)


def shown(passages: list[Json]) -> Json:
    return passages[0] if len(passages) == 1 else passages


def unescaped(text: str) -> str:
    """A text that holds JSON, as its reader will see it. Many encoders escape every character beyond ASCII."""
    if "\\" not in text or not _HOLDS_JSON.search(text):
        return text
    # Half of a surrogate pair could not be stored in a finding.
    return _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), text).encode(errors="replace").decode()
