"""`agent.response`: where the parts of a reply are, for a service with a shape of its own."""

from vigilo.agent.jsonpath import MISSING, JsonPath
from vigilo.agent.reply import Reply, listed, read_tool_call, token_count
from vigilo.model.agent import ResponseMapping
from vigilo.model.jsonvalue import Json, as_text
from vigilo.model.output import Retrieved

PATH_KEYS = ("text", "structured", "tool_calls", "input_tokens", "output_tokens")


class ReplyMapping:
    def __init__(self, response: ResponseMapping) -> None:
        self._paths = {key: JsonPath(path) for key in PATH_KEYS if (path := getattr(response, key))}
        retrieved = response.retrieved
        self._retrieved = (
            [JsonPath(path) for path in (retrieved.path, retrieved.id, retrieved.text)] if retrieved else []
        )
        self.is_used = bool(self._paths or retrieved)
        self.locates_answer = "text" in self._paths or "structured" in self._paths
        self.locates_tool_calls = "tool_calls" in self._paths

    def apply(self, body: Json, reply: Reply) -> None:
        """A path that finds nothing leaves its part absent: nothing else is taken in its place."""
        output, paths = reply.output, self._paths
        if path := paths.get("text"):
            output.text = _text(path, body)
        if path := paths.get("structured"):
            output.structured = _value(path, body)
        if path := paths.get("tool_calls"):
            output.tool_calls = [read_tool_call(call) for call in _items(path, body)]
        if path := paths.get("input_tokens"):
            reply.input_tokens = _tokens(path, body)
        if path := paths.get("output_tokens"):
            reply.output_tokens = _tokens(path, body)
        if self._retrieved:
            output.retrieved = [self._read_retrieved(item) for item in _items(self._retrieved[0], body)]

    def _read_retrieved(self, item: Json) -> Retrieved:
        _, id_path, text_path = self._retrieved
        is_bare_id = not isinstance(item, dict | list) and id_path.steps == ("id",)
        return {"id": item if is_bare_id else _value(id_path, item), "text": _text(text_path, item)}


def _value(path: JsonPath, document: Json) -> Json:
    found = path.find(document)
    return None if found is MISSING else found


def _matches(path: JsonPath, document: Json) -> list[Json]:
    found = _value(path, document)
    return [match for match in ([found] if path.singular else found) if match is not None]


def _text(path: JsonPath, document: Json) -> str | None:
    parts = _matches(path, document)
    return "".join(map(as_text, parts)) if parts else None


def _items(path: JsonPath, document: Json) -> list[Json]:
    """`$.hits` and `$.hits[*]` select the same items."""
    return listed(_value(path, document))


def _tokens(path: JsonPath, document: Json) -> int | None:
    counts = [token_count(match) for match in _matches(path, document)]
    return token_count(sum(filter(None, counts))) if counts and None not in counts else None
