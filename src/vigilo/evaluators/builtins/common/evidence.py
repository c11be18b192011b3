"""Evidence as reports show it: `expected` against `actual`, and a `detail` line where those two don't say it all."""

from collections.abc import Sequence

from vigilo.evaluators.builtins.common.selector import Selector
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json, JsonObject, dump, parse, shorten
from vigilo.model.output import AgentOutput
from vigilo.support.jsonpath import MISSING
from vigilo.targets.replies.text import unfenced

MAX_VALUE_CHARS = 4000
MAX_DETAIL_CHARS = 600
_MAX_LISTED = 5

NOTHING_RETRIEVED = "the reply has no retrieved documents; `agent.response.retrieved` says where they are"

_ANSWER_KEYS = {"text", "structured", "tool_calls", "trace"}
_READ_KEYS = {*_ANSWER_KEYS, "retrieved", "reasoning", "metadata", "usage", "error"}


def clip(value: Json) -> Json:
    """The value itself if it is small, and otherwise its two ends as text. The whole of it is stored with the case."""
    if type(value) is str:
        return value if len(value) <= MAX_VALUE_CHARS else shorten(value, MAX_VALUE_CHARS)
    if isinstance(value, dict | list) and len(text := dump(value)) > MAX_VALUE_CHARS:
        return shorten(text, MAX_VALUE_CHARS)
    return value


def compared(expected: Json, actual: Json, detail: str | None = None) -> JsonObject:
    """Either value may be MISSING, and is then left out."""
    evidence = {}
    if expected is not MISSING:
        evidence["expected"] = clip(expected)
    if actual is not MISSING:
        evidence["actual"] = clip(actual)
    if detail:
        evidence["detail"] = shorten(detail, MAX_DETAIL_CHARS)
    return evidence


def listed(items: Sequence[object], separator: str = "; ") -> str:
    more = [f"and {len(items) - _MAX_LISTED} more"] if len(items) > _MAX_LISTED else []
    return separator.join([*map(str, items[:_MAX_LISTED]), *more])


def absent(selector: Selector, actual: AgentOutput, expected: Json = MISSING) -> Finding:
    """The failure for a reply that has nothing at a path. It shows what the reply had instead."""
    reason, detail = f"the reply has no value at {selector.expression}", None
    instead = actual.text if actual.structured is None else actual.structured
    if selector.field == "structured" and actual.structured is None and actual.text:
        reason = "the reply is not JSON"
    if selector.field == "structured" and actual.structured is None and _holds_fenced_json(actual.text or ""):
        reason = "the reply's JSON is inside a Markdown fence; `agent.response.unwrap_fences: true` removes it"
    elif selector.field == "structured" and (left_out := _left_out(actual)):
        path, keys = left_out
        reason += f"; to read the body's other fields, set `agent.response.structured: {path}`"
        detail = f"Not read: {listed(keys, ', ')}."
    elif selector.field == "text" and actual.structured is not None:
        detail = (
            "The reply is JSON, not text. Name its text in `agent.response.text`, use the `json` check, "
            "or point `actual_path` into `$.actual.structured`."
        )
    elif instead is None and "tool_calls" not in actual.unread and actual.tool_calls:
        detail = f"It only calls tools: {listed([call['name'] for call in actual.tool_calls], ', ')}."
    return Finding.check(False, reason=reason, evidence=compared(expected, instead, detail))


def _left_out(actual: AgentOutput) -> tuple[str, list[str]] | None:
    """The path of the object that the answer was taken from, and its other keys, if `structured` lacks them."""
    body = actual.raw
    if not isinstance(body, dict) or isinstance(actual.structured, dict | list):
        return None
    for path, holder in (("$.actual", body.get("actual")), ("$.output", body.get("output")), ("$", body)):
        if not isinstance(holder, dict):
            continue
        texts = {key for key, value in holder.items() if actual.text is not None and value == actual.text}
        if texts or not (actual.text or _ANSWER_KEYS.isdisjoint(holder)):
            taken = _READ_KEYS if "text" in texts else _READ_KEYS | texts
            if keys := [key for key in holder if key not in taken]:
                return path, keys
    return None


def _holds_fenced_json(text: str) -> bool:
    try:
        return (inner := unfenced(text)) != text and parse(inner) is not None
    except ValueError:
        return False
