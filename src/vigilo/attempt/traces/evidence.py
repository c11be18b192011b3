"""What a whole trace shows that the agent did. Each call and token counts once, however many spans tell of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from vigilo.attempt.traces.dialects import (
    SpanCall,
    documents_of,
    executed_call,
    kind_of,
    requested_calls,
    tokens_of,
)
from vigilo.attempt.traces.otlp import Span
from vigilo.model.jsonvalue import Json, as_text, canonical
from vigilo.model.output import NO_PLACE, UNKNOWN_ARGUMENTS, AgentOutput, Retrieved, ToolCall, TracedSpan
from vigilo.support.json_diff import matches
from vigilo.targets.base import TokenCounts

# ADK adds this span over the calls that it made at once.
_NO_TOOLS = ("(merged tools)", "(merged)")


class TraceEvidence:
    def __init__(self, spans: Iterable[Span]) -> None:
        self._spans = sorted(spans, key=lambda span: (span.start_ns, -span.end_ns))
        self._by_id = {span.id: span for span in self._spans}
        self._kinds = {span.id: kind_of(span.attributes) for span in self._spans}
        self._enclosing: dict[str, Span | None] = {}

    def add_to(self, output: AgentOutput, *, covers_every_call: bool) -> None:
        """`covers_every_call` says that each call to the agent left a span. If not, one may have been lost whole."""
        output.spans = self._timeline()
        output.retrieved += [each for each in self._documents() if each not in output.retrieved]
        traced, is_complete = self._calls()
        if traced and output.unread.get("trace"):
            output.unread["trace"] = NO_PLACE
        if is_complete and covers_every_call:
            # A body that holds something shaped like a call is not explained by a trace that has none.
            if traced or output.unread.get("tool_calls") == NO_PLACE:
                output.unread.pop("tool_calls", None)
        elif not output.tool_calls:
            output.unread.setdefault("tool_calls", NO_PLACE)
        output.tool_calls = _with_traced(output.tool_calls, traced)
        if any(call["arguments"] is None for call in output.tool_calls):
            output.unread[UNKNOWN_ARGUMENTS] = NO_PLACE

    def tokens(self) -> TokenCounts:
        """Other spans repeat their models' totals. If any call to a model lacks a count, so does the trace."""
        counts = [tokens_of(span.attributes) for span in self._model_calls(lambda span: tokens_of(span.attributes)[0])]
        inputs, outputs = ([each[side] for each in counts] for side in (0, 1))
        return _total(inputs), _total(outputs)

    def _timeline(self) -> list[TracedSpan]:
        began = self._spans[0].start_ns
        return [
            {
                "id": span.id,
                "parent_id": span.parent_id if span.parent_id in self._by_id else None,
                "name": span.name,
                "kind": self._kinds[span.id],
                "start_ms": round((span.start_ns - began) / 1e6, 3),
                "duration_ms": round(max(0, span.end_ns - span.start_ns) / 1e6, 3),
                "error": span.error,
                "attributes": span.attributes,
            }
            for span in self._spans
        ]

    def _documents(self) -> list[Retrieved]:
        found = (each for span in self._spans for each in documents_of(span.attributes))
        return list({canonical(each): each for each in found}.values())

    def _calls(self) -> tuple[list[SpanCall], bool]:
        """Gives the calls that were asked for or run, and whether the trace can be trusted to hold them all."""
        models = {span.id for span in self._model_calls(lambda span: requested_calls(span.attributes))}
        calls: list[SpanCall] = []
        waiting: list[SpanCall] = []
        executed: dict[str, SpanCall] = {}
        is_unexplained = False
        for span in self._spans:
            if span.id in models:
                requested = requested_calls(span.attributes)
                is_unexplained |= requested is None
                calls += requested or ()
                waiting += requested or ()
            elif self._kinds[span.id] == "tool" and (call := executed_call(span.attributes, span.name)).name not in _NO_TOOLS:
                is_unexplained = False
                outer = self._enclosing_span(span)
                # A framework and an instrumentation of it may each make a span for one call.
                wrapper = [executed[outer.id]] if outer and outer.id in executed else []
                if known := _take_same(call, wrapper) or _take_same(call, waiting):
                    known.arguments = known.arguments if call.arguments is None else call.arguments
                    known.result = known.result if call.result is None else call.result
                else:
                    calls.append(call)
                executed[span.id] = known or call
        return calls, bool(models or executed) and not is_unexplained

    def _model_calls(self, tells: Callable[[Span], object]) -> list[Span]:
        """Gives one span for each call. Of two that are nested, it is the inner one, unless only the outer `tells`."""
        models, inner = [span for span in self._spans if self._kinds[span.id] == "model"], defaultdict(list)
        for span in models:
            outer = self._enclosing_span(span)
            inner[outer.id if outer and self._kinds[outer.id] == "model" else None].append(span)
        pending, chosen = inner[None], []
        while pending:
            within = inner[(span := pending.pop()).id]
            if within and (any(map(tells, within)) or not tells(span)):
                pending += within
            else:
                chosen.append(span)
        return chosen

    def _enclosing_span(self, span: Span) -> Span | None:
        """Gives the nearest ancestor that is a model's or a tool's."""
        passed, parent = [], self._by_id.get(span.parent_id)
        while parent and self._kinds[parent.id] not in ("model", "tool"):
            passed.append(parent.id)
            parent = self._enclosing.get(parent.id) or self._by_id.get(parent.parent_id)
        self._enclosing |= dict.fromkeys(passed, parent)
        return parent


def _take_same(call: SpanCall, others: list[SpanCall]) -> SpanCall | None:
    """Removes from `others`, and gives, the one that tells of the same call."""
    named = [each for each in others if each.name == call.name]
    same_id = (each for each in named if call.id and each.id == call.id)
    fitting = (each for each in named if _could_be_same(each.arguments, call.arguments))
    if found := next(same_id, None) or next(fitting, None):
        others[:] = [each for each in others if each is not found]
    return found


def _could_be_same(one: Json, other: Json) -> bool:
    """A tool's span may add the defaults that the request left out, and one text may stand for a sole argument."""
    if one is None or other is None:
        return True
    if isinstance(one, dict) != isinstance(other, dict):
        named, bare = (one, other) if isinstance(one, dict) else (other, one)
        return [as_text(value) for value in named.values()] == [as_text(bare)]
    return matches(one, other, partial=True) or matches(other, one, partial=True)


def _with_traced(reported: list[ToolCall], traced: list[SpanCall]) -> list[ToolCall]:
    """The trace has the order in which calls were made. Where both tell of a call, what it was run with counts."""
    unmatched, calls = [SpanCall(None, **call) for call in reported], []
    for call in traced:
        known = _take_same(call, unmatched) or call
        arguments = known.arguments if call.arguments is None else call.arguments
        calls.append(replace(call, arguments=arguments, result=call.result if known.result is None else known.result))
    return [{"name": as_text(each.name), "arguments": each.arguments, "result": each.result} for each in calls + unmatched]


def _total(counts: list[int | None]) -> int | None:
    return sum(filter(None, counts)) if counts and None not in counts else None
