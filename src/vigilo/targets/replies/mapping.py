"""`agent.response`: where a reply's parts and token counts are, for a service with a shape of its own."""

from collections.abc import Iterator

from vigilo.model.agent import ResponseMapping
from vigilo.model.errors import KeyPath, Problem
from vigilo.model.jsonvalue import Json, JsonObject, as_text, dump
from vigilo.model.output import Retrieved
from vigilo.support.json_diff import matches
from vigilo.support.jsonpath import MISSING, JsonPath
from vigilo.targets.base import CallError, Reply, TokenCounts
from vigilo.targets.replies.text import listed
from vigilo.targets.replies.tool_calls import selected_calls

PATH_KEYS = ("text", "structured", "tool_calls", "input_tokens", "output_tokens")

# Far above any model's window, and low enough that a run's total fits 64 bits.
MAX_TOKENS = 2**31 - 1

_CACHED_INPUT = ("cache_creation_input_tokens", "cache_read_input_tokens")


class ReplyMapping:
    def __init__(self, response: ResponseMapping) -> None:
        self._paths = {key: JsonPath(path) for key in PATH_KEYS if (path := getattr(response, key))}
        if retrieved := response.retrieved:
            self._paths["retrieved"] = JsonPath(retrieved.path)
            self._retrieved_id, self._retrieved_text = JsonPath(retrieved.id), JsonPath(retrieved.text)
        self._conditions = [(JsonPath(path), value) for path, value in response.ok_when.items()]
        self.locates_answer = "text" in self._paths or "structured" in self._paths
        self.locates_tool_calls = "tool_calls" in self._paths

    def raise_unless_ok(self, body: Json) -> None:
        for path, wanted in self._conditions:
            found = path.find(body)
            each_holds = not path.singular and found and all(matches(match, wanted) for match in found)
            if not (each_holds or matches(found, wanted)):
                message = f"the reply's `{path.expression}` is not {dump(wanted)}, which `response.ok_when` requires"
                raise CallError("bad_reply", message)

    def apply(self, body: Json, reply: Reply) -> None:
        """A path that finds nothing leaves its part absent: nothing else is taken in its place."""
        output, paths = reply.output, self._paths
        if path := paths.get("text"):
            output.text = _text(path, body)
        if path := paths.get("structured"):
            output.structured = _value(path, body)
        if path := paths.get("tool_calls"):
            output.tool_calls = reply.requests = selected_calls(path, body, output.text)
        if path := paths.get("retrieved"):
            output.retrieved = [self._read_retrieved(item) for item in listed(_value(path, body))]

    def lists_no_calls(self, body: Json) -> bool:
        """Whether the agent says, in the very place that the profile names, that it made no call."""
        path = self._paths.get("tool_calls")
        return path is not None and path.find_stem(body) == []

    def tokens(self, body: Json) -> TokenCounts:
        input_tokens, output_tokens = reported_tokens(body)
        if path := self._paths.get("input_tokens"):
            input_tokens = _tokens(path, body)
        if path := self._paths.get("output_tokens"):
            output_tokens = _tokens(path, body)
        return input_tokens, output_tokens

    def empty_paths(self, body: Json) -> list[str]:
        return [key for key, path in self._paths.items() if not _finds_something(path, body, key)]

    def _read_retrieved(self, item: Json) -> Retrieved:
        is_bare_id = not isinstance(item, dict | list) and self._retrieved_id.steps == ("id",)
        return {
            "id": item if is_bare_id else _value(self._retrieved_id, item),
            "text": _text(self._retrieved_text, item),
        }


def mapping_problems(response: ResponseMapping) -> Iterator[Problem]:
    """Gives paths relative to the `response` block."""
    paths: dict[KeyPath, str] = {(key,): path for key in PATH_KEYS if (path := getattr(response, key))}
    paths |= {("retrieved", key): path for key, path in response.retrieved or ()}
    paths |= {("ok_when", path): path for path in response.ok_when}
    for place, path in paths.items():
        try:
            JsonPath(path)
        except ValueError as error:
            yield Problem(str(error), "Write a path into the reply, such as `$.answer.text`.", place)


def _value(path: JsonPath, document: Json) -> Json:
    """`$.rows[*]` is an empty list only where there is a `rows`."""
    return None if path.find_stem(document) is MISSING else path.find(document)


def _finds_something(path: JsonPath, body: Json, key: str) -> bool:
    stem = path.find_stem(body)
    # Null is how many agents say that they made no calls, or retrieved nothing.
    if stem == [] or (stem is None and body is not None and key in ("tool_calls", "retrieved")) or path.matches(body):
        return True
    return path.expression.endswith("[*]") and [] in JsonPath(path.expression.removesuffix("[*]")).matches(body)


def _text(path: JsonPath, document: Json) -> str | None:
    parts = path.matches(document)
    return "".join(map(as_text, parts)) if parts else None


def _tokens(path: JsonPath, document: Json) -> int | None:
    counts = [token_count(match) for match in path.matches(document)]
    return token_count(sum(filter(None, counts))) if counts and None not in counts else None


def token_count(value: Json) -> int | None:
    """None for anything that cannot be a count, so that cost is undefined and not wrong."""
    is_count = type(value) in (int, float) and 0 <= value <= MAX_TOKENS and value == int(value)
    return int(value) if is_count else None


def reported_tokens(body: Json) -> TokenCounts:
    match body:
        case (
            {"actual": {"metadata": {"usage": dict(usage)}}}
            | {"output": {"metadata": {"usage": dict(usage)}}}
            | {"metadata": {"usage": dict(usage)}}
        ) if usage and "choices" not in body:
            return _counts(usage)
        case (
            {"usage": dict(usage)}
            | {"type": str(), "response": {"usage": dict(usage)}}
            | {"type": "message_start", "message": {"usage": dict(usage)}}
        ):
            return _counts(usage)
    return None, None


def _counts(usage: JsonObject) -> TokenCounts:
    input_tokens = token_count(usage.get("prompt_tokens", usage.get("input_tokens")))
    output_tokens = token_count(usage.get("completion_tokens", usage.get("output_tokens")))
    if input_tokens is None:
        return None, output_tokens
    if "prompt_tokens" not in usage:
        # Anthropic's `input_tokens` leaves out what went to or came from the cache. OpenAI's count includes it.
        input_tokens += sum(token_count(usage.get(key)) or 0 for key in _CACHED_INPUT)
    # Gemini bills thinking as output, but counts it only in the total.
    rest = (token_count(usage.get("total_tokens")) or 0) - input_tokens
    if rest > (output_tokens or 0):
        output_tokens = rest
    return token_count(input_tokens), output_tokens
