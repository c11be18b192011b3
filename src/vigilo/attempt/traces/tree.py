"""The spans of a whole trace, and which of them encloses which."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from heapq import heappop, heappush

from vigilo.attempt.traces.dialects import Kind, kind_of
from vigilo.attempt.traces.otlp import Span


@dataclass(slots=True)
class Node:
    span: Span
    kind: Kind
    top_id: str
    """The id of the child of Vigilo's own span that this one is, or is under."""
    outer_id: str | None
    """The id of the nearest ancestor that is a model's or a tool's."""


def in_order(spans: Iterable[Span]) -> list[Node]:
    """Sorts by time, though never a span before its parent, since clocks differ. A model's span wins a tie."""
    by_id = {span.id: span for span in spans}
    children: defaultdict[str | None, list[Span]] = defaultdict(list)
    for span in by_id.values():
        children[span.parent_id if span.parent_id in by_id else None].append(span)
    nodes: list[Node] = []
    ready: list[tuple[int, bool, int, Node]] = []

    def make_ready(span: Span, top_id: str, outer_id: str | None) -> None:
        node = Node(span, kind_of(span.attributes), top_id, outer_id)
        heappush(ready, (span.start_ns, node.kind != "model", len(nodes) + len(ready), node))

    for span in children[None]:
        make_ready(span, span.id, None)
    while ready:
        nodes.append(node := heappop(ready)[-1])
        for span in children[node.span.id]:
            make_ready(span, node.top_id, node.span.id if node.kind in ("model", "tool") else node.outer_id)
    return nodes
