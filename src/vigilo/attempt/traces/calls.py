"""The tool calls of a trace. One that is asked for, run and reported counts once."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from itertools import chain, islice

from vigilo.attempt.traces.dialects import SpanCall, executed_call, requested_calls
from vigilo.attempt.traces.tree import Node
from vigilo.model.jsonvalue import Json, as_text, canonical
from vigilo.model.output import ToolCall
from vigilo.support.json_diff import matches

# ADK adds a span over the calls that it made at once, and OpenAI's Agents SDK one after a call that hands off.
_NO_TOOLS = ("(merged tools)", "(merged)", "handoff to ")
_MAX_COMPARED = 32
"""Comparing each call with every other would stall the run. One that finds no match counts by itself."""


class _Unmatched:
    """Calls that another span may yet tell of."""

    def __init__(self, calls: Iterable[SpanCall] = ()) -> None:
        self._by_key: defaultdict[tuple[str, ...], OrderedDict[int, SpanCall]] = defaultdict(OrderedDict)
        self._keys: dict[int, list[tuple[str, ...]]] = {}
        for call in calls:
            self.add(call)

    def add(self, call: SpanCall) -> None:
        for key in self._keys.setdefault(id(call), _keys_of(call)):
            self._by_key[key][id(call)] = call

    def take(self, call: SpanCall) -> SpanCall | None:
        """Removes and gives the one with this call's id, else with its arguments, else with some that fit."""
        *exact, named = (self._by_key[key].values() for key in _keys_of(call))
        fitting = (each for each in islice(named, _MAX_COMPARED) if _could_be_same(each.arguments, call.arguments))
        if found := next(chain(*exact, fitting), None):
            for key in self._keys.pop(id(found)):
                del self._by_key[key][id(found)]
        return found


class TracedCalls:
    """A framework and an instrumentation of it may each make a span for one call, to a model or to a tool."""

    def __init__(self, nodes: list[Node]) -> None:
        self.calls: list[SpanCall] = []
        self._not_run = _Unmatched()
        self._asked: dict[str | None, tuple[str, _Unmatched]] = {}
        """For each model's span: the outermost span of that call to the model, and what it asked for."""
        self._run: dict[str | None, SpanCall] = {}
        self._latest_model: dict[str | None, str] = {}
        """The latest call to a model under each parent, and under None the latest of all."""
        self._unreadable: set[str] = set()
        self._explained: set[str | None] = set()
        for node in nodes:
            if node.kind == "model":
                self._add_model(node)
            elif node.kind == "tool":
                self._add_tool(node)

    @property
    def are_all(self) -> bool:
        """A request that cannot be read must be followed by a tool's span, or be told by another span."""
        return bool(self._asked or self._run) and self._unreadable <= self._explained

    def with_reported(self, reported: list[ToolCall]) -> list[ToolCall]:
        """The trace has the order in which calls were made. The reply has their results as the agent saw them."""
        listed = [SpanCall(None, **call) for call in reported]
        unmatched, matched, calls = _Unmatched(listed), set(), []
        for call in self.calls:
            known = unmatched.take(call) or call
            matched.add(id(known))
            result = call.result if known.result is None else known.result
            calls.append(ToolCall(name=call.name, arguments=_joined(known.arguments, call.arguments), result=result))
        return calls + [call for call, each in zip(reported, listed, strict=True) if id(each) not in matched]

    def _add_model(self, node: Node) -> None:
        span, requested = node.span, requested_calls(node.span)
        outermost, outers = self._asked.get(node.outer_id) or (span.id, _Unmatched())
        self._latest_model[span.parent_id] = self._latest_model[None] = outermost
        if requested is None:
            self._unreadable.add(outermost)
        elif requested:
            self._explained.add(outermost)
        own = _Unmatched()
        for call in requested or ():
            own.add(kept := self._note(call, outers.take(call), node))
            if kept is call:
                self._not_run.add(call)
        self._asked[span.id] = outermost, own if requested else outers

    def _add_tool(self, node: Node) -> None:
        if (call := executed_call(node.span)) is None:
            self._unreadable.add(node.span.id)
        elif not call.name.startswith(_NO_TOOLS):
            self._explained.add(self._latest_model.get(node.span.parent_id) or self._latest_model.get(None))
            outer = self._run.get(node.outer_id)
            known = (_Unmatched([outer]).take(call) if outer else None) or self._not_run.take(call)
            self._run[node.span.id] = self._note(call, known, node)

    def _note(self, call: SpanCall, known: SpanCall | None, node: Node) -> SpanCall:
        """Adds the call, or what it says to the `known` one that it repeats. Gives the one that is kept."""
        if known is None:
            call.top_id = node.top_id
            self.calls.append(call)
            return call
        known.arguments = _joined(known.arguments, call.arguments)
        known.result = known.result if call.result is None else call.result
        return known


def _keys_of(call: SpanCall) -> list[tuple[str, ...]]:
    by_id = [(call.name, "id", as_text(call.id))] if call.id else []
    return [*by_id, (call.name, "arguments", canonical(call.arguments)), (call.name,)]


def _could_be_same(one: Json, other: Json) -> bool:
    """A tool's span may add the defaults that the request left out, and one text may stand for a sole argument."""
    if one is None or other is None:
        return True
    if isinstance(one, dict) != isinstance(other, dict):
        named, bare = (one, other) if isinstance(one, dict) else (other, one)
        return [as_text(value) for value in named.values()] == [as_text(bare)]
    return matches(one, other, partial=True) or matches(other, one, partial=True)


def _joined(earlier: Json, later: Json) -> Json:
    """What a call was run with counts, but a span that leaves an argument out does not take it away."""
    if isinstance(earlier, dict) and isinstance(later, dict):
        return {key: _joined(earlier.get(key), later.get(key)) for key in earlier | later}
    return earlier if later is None or (isinstance(earlier, dict) and _could_be_same(earlier, later)) else later
