"""An attempt's spans, laid out as a tree along one axis of time."""

from collections import defaultdict
from typing import NamedTuple

from vigilo.model.output import TracedSpan

_MAX_DEPTH = 8


class TimelineRow(NamedTuple):
    span: TracedSpan
    depth: int
    start: float
    length: float
    """Both are fractions of the whole trace."""


def timeline(spans: list[TracedSpan]) -> list[TimelineRow]:
    """Each span comes after its parent, and before its parent's later children."""
    total = max((span["start_ms"] + span["duration_ms"] for span in spans), default=0) or 1
    children: defaultdict[str | None, list[TracedSpan]] = defaultdict(list)
    for span in reversed(spans):
        children[span["parent_id"]].append(span)
    rows, pending = [], [(span, 0) for span in children.pop(None, ())]
    while pending:
        span, depth = pending.pop()
        rows.append(TimelineRow(span, min(depth, _MAX_DEPTH), span["start_ms"] / total, span["duration_ms"] / total))
        pending += ((child, depth + 1) for child in children.pop(span["id"], ()))
    return rows
