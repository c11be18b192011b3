"""What a whole trace shows that the agent did. Each call and token counts once, however many spans tell of it."""

from collections import defaultdict
from collections.abc import Iterable

from vigilo.attempt.traces.calls import TracedCalls
from vigilo.attempt.traces.dialects import SpanCall, documents_of, tokens_of
from vigilo.attempt.traces.otlp import Span
from vigilo.attempt.traces.tree import in_order
from vigilo.model.jsonvalue import Json, canonical
from vigilo.model.output import NO_PLACE, UNKNOWN_ARGUMENTS, AgentOutput, Retrieved, TracedSpan
from vigilo.support.jsonpath import JsonPath
from vigilo.targets.base import CallError, TokenCounts
from vigilo.targets.replies.reader import total_tokens
from vigilo.targets.replies.tool_calls import selected_calls


class TraceEvidence:
    def __init__(self, spans: Iterable[Span]) -> None:
        self._nodes = in_order(spans)

    def add_to(self, output: AgentOutput, call_count: int) -> None:
        """`call_count` is how often the attempt called the agent. If fewer calls left a span, one may be lost whole."""
        output.spans = self._timeline()
        output.retrieved += [each for each in self._documents() if each not in output.retrieved]
        tops = [node.top_id for node in self._nodes if node.top_id == node.span.id]
        traced = TracedCalls(self._nodes)
        reported, output.tool_calls = output.tool_calls, traced.with_reported(output.tool_calls)
        if not (traced.are_all and len(tops) >= call_count):
            if not reported:
                output.unread.setdefault("tool_calls", NO_PLACE)
        elif _explains(traced.calls, output):
            output.unread = {}
        if output.trace and "tool_calls" in output.unread:
            output.unread.setdefault("trace", NO_PLACE)
        elif output.trace and len(output.tool_calls) > len(reported):
            is_placed = not reported and len(tops) == call_count and _transcribe(traced.calls, tops, output.trace)
            output.unread |= {} if is_placed else {"trace": NO_PLACE}
        if any(call["arguments"] is None for call in output.tool_calls):
            output.unread[UNKNOWN_ARGUMENTS] = NO_PLACE

    def tokens(self) -> TokenCounts:
        """Other spans repeat their models' totals. If any call to a model lacks a count, so does the trace."""
        models = {node.span.id: node for node in self._nodes if node.kind == "model"}
        counts: defaultdict[str | None, list[TokenCounts]] = defaultdict(list)
        for node in reversed(models.values()):
            # Of nested spans the inner ones count, unless only the outer has a figure.
            inner, own = counts.pop(node.span.id, []), tokens_of(node.span.attributes)
            is_inner = inner and (any(each[0] for each in inner) or not own[0])
            counts[node.outer_id if node.outer_id in models else None] += inner if is_inner else [own]
        return total_tokens(counts[None])

    def _timeline(self) -> list[TracedSpan]:
        began = min(node.span.start_ns for node in self._nodes)
        return [
            {
                "id": node.span.id,
                "parent_id": None if node.top_id == node.span.id else node.span.parent_id,
                "name": node.span.name,
                "kind": node.kind,
                "start_ms": round((node.span.start_ns - began) / 1e6, 3),
                "duration_ms": round(max(0, node.span.end_ns - node.span.start_ns) / 1e6, 3),
                "error": node.span.error,
                "attributes": node.span.attributes,
            }
            for node in self._nodes
        ]

    def _documents(self) -> list[Retrieved]:
        found = (each for node in self._nodes for each in documents_of(node.span.attributes))
        return list({canonical(each): each for each in found}.values())


def _explains(traced: list[SpanCall], output: AgentOutput) -> bool:
    """Whether the trace has each tool that the body names in a place which is not mapped."""
    if not (path := output.unread.get("tool_calls")):
        return True
    try:
        named = {call["name"] for call in selected_calls(JsonPath(path), output.raw)}
    except CallError:
        return False
    return bool(named) and named <= {call.name for call in traced}


def _transcribe(calls: list[SpanCall], tops: list[str], transcript: list[Json]) -> bool:
    """Puts each call after the user's turn that it answered, if the transcript has a turn for each top span."""
    turns = [place for place, event in enumerate(transcript) if isinstance(event, dict) and event.get("kind") == "user"]
    if len(turns) < len(tops):
        return False
    events: dict[str, list[Json]] = {top: [] for top in tops}
    for call in calls:
        for kind, payload in (("tool_call", call.arguments), ("tool_result", call.result)):
            events[call.top_id].append({"kind": kind, "name": call.name, "payload": payload})
    for top, turn in zip(reversed(tops), reversed(turns), strict=False):
        transcript[turn + 1 : turn + 1] = events[top]
    return True
