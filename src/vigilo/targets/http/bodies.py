"""Parsing a body that came whole."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pydantic_core

from vigilo.model.jsonvalue import Json, JsonObject, NestingError, parse, strict_decoder
from vigilo.targets.base import CallError
from vigilo.targets.replies.failures import refuse_stream

_JSON_TYPE = re.compile(r"\s*application/([\w.-]+\+)?json\s*(;|$)", re.IGNORECASE)
_JSON_START = re.compile(r"\s*[{\[]")


class RepeatedKeyError(Exception):
    pass


def _unambiguous(pairs: list[tuple[str, Json]]) -> JsonObject:
    fields = dict(pairs)
    if len(fields) < len(pairs) and any(fields[key] != value for key, value in pairs):
        raise RepeatedKeyError
    return fields


UNAMBIGUOUS = strict_decoder(object_pairs_hook=_unambiguous)


def parse_body(text: str, content_type: str = "") -> tuple[Json, str | None]:
    """The parsed body and, unless that is an object or an array, its text. Raises CallError."""
    refuse_stream(text, content_type)
    try:
        body = parse(text, UNAMBIGUOUS)
    except NestingError as error:
        raise CallError("bad_reply", f"the reply is {error}") from None
    except RepeatedKeyError:
        raise CallError("bad_reply", "the reply gives a key two values: have the agent send one", text) from None
    except ValueError:
        if _JSON_TYPE.match(content_type):
            raise CallError("bad_reply", "the reply is labelled as JSON, but is not valid JSON", text) from None
        if _is_cut_json(text):
            message = "the reply is JSON that was cut short: check the agent, and any proxy before it"
            raise CallError("connection", message, text) from None
        return text, text
    if isinstance(body, dict | list):
        return body, None
    return body, body if isinstance(body, str) else text.strip()


def error_body(text: str, content_type: str) -> Json:
    """Gives as much as can be parsed of a body that is kept only to be shown."""
    try:
        refuse_stream(text, content_type)
        return parse(text)
    except CallError as stream:
        return stream.body
    except ValueError:
        return text or None


@contextmanager
def showing(body: Json) -> Iterator[None]:
    """Gives this body to any CallError that is raised while it is read."""
    try:
        yield
    except CallError as error:
        error.body = body
        raise


def _is_cut_json(text: str) -> bool:
    if _JSON_START.match(text):
        try:
            pydantic_core.from_json(text)
        except ValueError as error:
            return str(error).startswith("EOF while parsing")
    return False
