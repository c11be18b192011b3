"""Builds one reply from all that an agent said and did before it handed the turn back."""

from vigilo.model.jsonvalue import Json, as_data
from vigilo.model.output import NO_PLACE, AgentOutput, ToolCall
from vigilo.targets.base import Reply, TokenCounts
from vigilo.targets.replies.reader import token_count, total_tokens
from vigilo.targets.replies.tool_calls import read_tool_call


class Steps:
    """Collects an agent's steps, in order. Fields of `output` that it does not fill may be set directly."""

    def __init__(self) -> None:
        self.output = AgentOutput()
        self._messages: list[tuple[int, str]] = []
        self._thoughts: list[str] = []
        self._unanswered: dict[Json, list[ToolCall]] = {}
        self._counts: list[TokenCounts] = []

    def say(self, text: str | None) -> None:
        """Frameworks open a message for each call to the model, and leave it empty if that only calls a tool."""
        if text and text.strip():
            self._messages.append((len(self.output.tool_calls), text))

    def think(self, text: str | None) -> None:
        if text:
            self._thoughts.append(text)

    def call(self, call_id: Json, written: Json) -> ToolCall:
        """Raises CallError."""
        self.output.tool_calls.append(call := read_tool_call(written))
        self._unanswered.setdefault(call_id, []).append(call)
        return call

    def answer(self, call_id: Json, result: Json) -> ToolCall | None:
        """Gives the call that had this result. Most protocols write a result as text, which is parsed if it is JSON."""
        if call_id not in self._unanswered:
            # A result proves a call, even where the reply left the call out.
            self.output.unread = {"tool_calls": NO_PLACE}
        if not (waiting := self._unanswered.get(call_id)):
            return None
        call = waiting.pop(0)
        call["result"] = as_data(result)
        return call

    def spend(self, input_tokens: Json, output_tokens: Json) -> None:
        """Counts one call to the model. If any call lacks a count, so does the reply."""
        self._counts.append((token_count(input_tokens), token_count(output_tokens)))

    @property
    def tokens(self) -> TokenCounts:
        return total_tokens(self._counts)

    def reply(self) -> Reply:
        output = self.output
        if self._messages:
            output.text = self._messages[-1][1]
        if self._thoughts:
            output.metadata["reasoning"] = "\n".join(self._thoughts)
        return Reply(output, earlier_messages=self._messages[:-1], tokens=self.tokens)
