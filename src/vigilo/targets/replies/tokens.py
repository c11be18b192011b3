"""The tokens that a reply says it took."""

from typing import TypeAlias

from vigilo.model.jsonvalue import Json, JsonObject

Tokens: TypeAlias = tuple[int | None, int | None]
"""Input and output."""

# Far above any model's window, and low enough that a run's total fits 64 bits.
MAX_TOKENS = 2**31 - 1

_CACHED_INPUT = ("cache_creation_input_tokens", "cache_read_input_tokens")


def token_count(value: Json) -> int | None:
    """None for anything that cannot be a count, so that cost is undefined and not wrong."""
    is_count = type(value) in (int, float) and 0 <= value <= MAX_TOKENS and value == int(value)
    return int(value) if is_count else None


def reported_tokens(body: Json) -> Tokens:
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


def _counts(usage: JsonObject) -> Tokens:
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
