"""Knowing a stream of events from an answer. Graded as text, a stream would hide any word that two events share."""

import re
from contextlib import suppress

from vigilo.model.jsonvalue import Json, parse, strict_decoder
from vigilo.targets.failures import CallError

_STREAM_TYPE = re.compile(
    r"\s*\w+/(x-)?(event-stream|nd-?json|jsonl|json-?lines|json-seq|stream\+json|vnd\.amazon\.eventstream)\s*(;|$)",
    re.IGNORECASE,
)
_LINE_END = re.compile(r"\r\n?")
_FIELDS = re.compile(r"\s*+(?:(?:data|event|id|retry)?:.*+\n*+)++")
_FIELD_NAMES = ("data", "event", "id", "retry")
_DATA = re.compile(r"^[ \t]*data: ?(.*)", re.MULTILINE)
_ONLY_IN_A_STREAM = re.compile(
    r"^data: ?(\{\"|\{\s*\Z|\[DONE\])|^event:.*\ndata:|^(data:|event:|: ).*\n\n", re.MULTILINE
)
_JSON_EVENT = re.compile(r"^data: ?\{.*\}\n\n", re.MULTILINE)
_OBJECTS_MEET = re.compile(r"\}[\s\x1e]*+\{")
_BEFORE_OBJECT = re.compile(r"[\s\x1e]*+(?=\{)")
# Vercel's older protocol has lines such as `0:"text"`, and is labelled as plain text.
_CODED_LINES = re.compile(r"(?:[0-9a-k]:[\"{\[].*+(?:\n|\Z)){2}|[03]:\".*\"\n\Z")
_FRAMING = re.compile(r"^(?:\x1e|[0-9a-k]:)")
_DECODER = strict_decoder()


def refuse_stream(text: str, content_type: str = "") -> None:
    """Raises CallError, with each event's data as its body."""
    text = _LINE_END.sub("\n", text.lstrip("\ufeff"))
    is_labelled = _STREAM_TYPE.match(content_type)
    if _is_server_sent(text) or (is_labelled and _DATA.search(text)):
        events = ["\n".join(data) for event in text.split("\n\n") if (data := _DATA.findall(event))]
    elif len(objects := _json_objects(text)) > 1:
        events = objects
    elif is_labelled or _CODED_LINES.match(text):
        events = [_FRAMING.sub("", line) for line in text.split("\n") if line]
    else:
        return
    remedy = "have the agent send one whole reply, as many do for `stream: false` in the request"
    raise CallError("bad_reply", f"the reply is a stream of events: {remedy}", [d for e in events for d in _data_of(e)])


def _is_server_sent(text: str) -> bool:
    """Prose may start with `data:` too, but it goes on in lines that are no fields, or ends no event."""
    if not (fields := _FIELDS.match(text)):
        return False
    head, rest = fields[0], text[fields.end() :]
    if len(_DATA.findall(head)) > 1 or _JSON_EVENT.search(head):
        return True
    return any(name.startswith(rest) for name in _FIELD_NAMES) and bool(_ONLY_IN_A_STREAM.search(head))


def _json_objects(text: str) -> list[str]:
    """The objects that follow one another from the start of the text, the last of which may be cut short."""
    objects: list[str] = []
    position = 0
    # Objects never meet in one JSON document, outside its strings, so few replies are parsed twice.
    if _OBJECTS_MEET.search(text):
        while gap := _BEFORE_OBJECT.match(text, position):
            try:
                position = _DECODER.raw_decode(text, gap.end())[1]
            except (ValueError, RecursionError):
                position = len(text)
            objects.append(text[gap.end() : position])
    return objects


def _data_of(event: str) -> list[Json]:
    with suppress(ValueError):
        return [parse(event)]
    # Some servers leave out the blank line between events.
    return [data for line in event.split("\n") for data in _data_of(line)] if "\n" in event else [event]
