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

    def add_to(self, output: AgentOutput, call_count: int) -> None:
        """`call_count` is how often the attempt called the agent. If fewer calls left a span, one may be lost whole."""
        output.spans = self._timeline()
        output.retrieved += [each for each in self._documents() if each not in output.retrieved]
        tops = [span.id for span in self._spans if span.parent_id not in self._by_id]
        traced, is_complete = self._calls()
        reported, output.tool_calls = output.tool_calls, _with_traced(output.tool_calls, traced)
        if not (is_complete and len(tops) >= call_count):
            if not reported:
                output.unread.setdefault("tool_calls", NO_PLACE)
        # A body that holds something shaped like a call is not explained by a trace that has none.
        elif traced or output.unread.get("tool_calls") == NO_PLACE:
            output.unread = {}
        if output.trace and "tool_calls" in output.unread:
            output.unread.setdefault("trace", NO_PLACE)
        elif output.trace and len(output.tool_calls) > len(reported):
            is_placed = not reported and len(tops) == call_count and self._transcribe(traced, tops, output.trace)
            output.unread |= {} if is_placed else {"trace": NO_PLACE}
        if any(call["arguments"] is None for call in output.tool_calls):
            output.unread[UNKNOWN_ARGUMENTS] = NO_PLACE

    def _transcribe(self, calls: list[SpanCall], tops: list[str], transcript: list[Json]) -> bool:
        """Puts each call after the user's turn that it answered, if the transcript has a turn for each top span."""
        turns = [
            place for place, event in enumerate(transcript) if isinstance(event, dict) and event.get("kind") == "user"
        ]
        if len(turns) < len(tops):
            return False
        events: dict[str, list[Json]] = {top: [] for top in tops}
        for call in calls:
            span = self._by_id[call.span_id]
            while span.id not in events:
                span = self._by_id[span.parent_id]
            for kind, payload in (("tool_call", call.arguments), ("tool_result", call.result)):
                events[span.id].append({"kind": kind, "name": as_text(call.name), "payload": payload})
        for top, turn in zip(reversed(tops), reversed(turns), strict=False):
            transcript[turn + 1 : turn + 1] = events[top]
        return True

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
                for call in requested or ():
                    call.span_id = span.id
                    calls.append(call)
                    waiting.append(call)
            elif (
                self._kinds[span.id] == "tool"
                and (call := executed_call(span.attributes, span.name)).name not in _NO_TOOLS
            ):
                is_unexplained = False
                outer = self._enclosing_span(span)
                # A framework and an instrumentation of it may each make a span for one call.
                wrapper = [executed[outer.id]] if outer and outer.id in executed else []
                if known := _take_same(call, wrapper) or _take_same(call, waiting):
                    known.arguments = known.arguments if call.arguments is None else call.arguments
                    known.result = known.result if call.result is None else call.result
                else:
                    call.span_id = span.id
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
    return [
        {"name": as_text(each.name), "arguments": each.arguments, "result": each.result} for each in calls + unmatched
    ]


def _total(counts: list[int | None]) -> int | None:
    return sum(filter(None, counts)) if counts and None not in counts else None
