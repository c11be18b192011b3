"""What holds for every protocol that streams."""

import asyncio
import gzip
import json
from dataclasses import asdict
from itertools import chain, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import project as files
from tests.targets.calling import IDS, attempt, client_for, make_case, raw, read
from tests.targets.http.streaming import ANSWER, PIECES, PROTOCOLS, stream
from vigilo.model.limits import MAX_REPLY_BYTES
from vigilo.model.output import NO_PLACE
from vigilo.targets.http.events import Event, EventParser

KEY = "sk-live-0123456789abcdef"
WITH_KEY = {"environ": {"KEY": KEY}, "http": {"headers": {"Authorization": "Bearer ${KEY}"}}}


@pytest.fixture(params=PROTOCOLS)
def protocol(request):
    return PROTOCOLS[request.param]


async def attempts_at(serve, protocol, bodies):
    """Makes an attempt at each body, which is a list of the pieces to send it in."""
    server = serve(lambda received: stream(received, bodies[int(received.headers["X-Body"])]))
    async with client_for(server.url, http={"headers": {"X-Body": "{{ id }}"}}, **protocol.agent) as client:
        return [await client.attempt(make_case(id=str(index)), IDS) for index in range(len(bodies))]


def content_of(output):
    metadata = {key: value for key, value in output.metadata.items() if not key.endswith("_ms")}
    return asdict(output) | {"metadata": metadata}


async def test_a_stream_gives_its_texts_calls_and_tokens(serve, protocol):
    record, output = await read(serve, raw(protocol.body(), "text/event-stream"), **protocol.agent)
    assert (output.text, output.turns) == (ANSWER, protocol.turns)
    assert (output.tool_calls, output.unread) == (
        protocol.calls or [],
        {} if protocol.calls else {"tool_calls": NO_PLACE},
    )
    assert (record.usage.input_tokens, record.usage.output_tokens) == protocol.tokens
    assert 0 < output.metadata["first_token_ms"] <= record.latency_ms


async def test_a_stream_split_at_any_byte_gives_the_same_reply(serve, protocol):
    body = protocol.body(newline="\r\n")
    split = [[body[:at], body[at:]] for at in range(1, len(body))]
    bytewise = [body[at : at + 1] for at in range(len(body))]
    whole, *others = await attempts_at(serve, protocol, [[protocol.body()], [b"\xef\xbb\xbf", body], bytewise, *split])
    assert all(content_of(each.output) == content_of(whole.output) for each in others)


async def test_a_stream_cut_at_any_byte_is_a_failed_attempt(serve, protocol):
    body = protocol.body()
    results = await attempts_at(serve, protocol, [[body[:at]] for at in range(len(body))])
    assert [at for at, result in enumerate(results) if result.output] == []


async def test_a_stream_that_goes_on_after_its_end_must_end_again(serve, protocol):
    more = protocol.events(["And "])
    cut = next(index for index, event in enumerate(more) if "And " in str(event)) + 1
    record, _ = await read(serve, raw(protocol.frame([*protocol.events(PIECES), *more[:cut]])), **protocol.agent)
    assert record.error_kind == "connection"


async def test_an_error_event_fails_the_attempt_wherever_it_comes(serve, protocol):
    events = protocol.events(PIECES)
    bodies = [[protocol.frame([*events[:at], protocol.crash, *events[at:]])] for at in range(len(events) + 1)]
    for record, output in await attempts_at(serve, protocol, bodies):
        assert (output, record.error_kind) == (None, "bad_reply")
        assert "boom" in json.dumps(record.error_body)


def test_a_crash_is_an_error_and_no_failure(serve, project, protocol):
    events = protocol.events(["text 0"])
    server = serve(lambda received: raw(protocol.frame([*events[:-1], protocol.crash, events[-1]])))
    project.write(files.profile(server.url, agent=protocol.agent), files.cases(1))
    assert (project.test().code, project.verdicts()) == (3, ["error"])
    server.handler = lambda received: raw(protocol.frame(events))
    assert (project.test().code, project.verdicts()) == (0, ["passed"])


async def test_events_of_unknown_types_are_ignored(serve, protocol):
    events = protocol.events(PIECES)
    body = protocol.frame([events[0], {"type": "something.new", "result": {"other": {}}}, *events[1:]])
    assert (await read(serve, raw(body), **protocol.agent)).output.turns == protocol.turns


async def test_an_event_that_cannot_be_read_fails_the_attempt(serve, protocol):
    body = protocol.body().replace(b'Regn i "', b"Regn i ", 1)
    assert (await read(serve, raw(body), **protocol.agent)).attempt.error_kind == "bad_reply"


async def test_a_secret_split_across_events_is_scrubbed(serve, protocol):
    pieces = ["It is ", KEY[:5], KEY[5:11], KEY[11:]]
    _, output = await read(serve, raw(protocol.body(pieces)), **protocol.agent, **WITH_KEY)
    assert output.text == "It is ${KEY}"
    assert not any(piece in repr(output) for piece in pieces[1:])


async def test_a_stream_that_breaks_off_shows_no_piece_of_a_secret(serve, protocol):
    events = protocol.events([KEY[:12], KEY[12:]])
    end = next(index for index, event in enumerate(events) if KEY[12:] in str(event)) + 1
    record, _ = await read(serve, raw(protocol.frame(events[:end])), **protocol.agent, **WITH_KEY)
    assert record.error_kind == "connection"
    assert KEY[12:] not in repr(record)


def endless(protocol, text):
    """Gives the stream's start, and an event of text that may follow it any number of times."""
    events = protocol.events([text])
    at = next(index for index, event in enumerate(events) if text in str(event))
    return protocol.frame(events[: at + 1]) + b"\n", protocol.frame([events[at]]) + b"\n"


async def test_a_stream_that_never_ends_meets_the_timeout(serve, protocol):
    start, more = endless(protocol, "and on")
    trickle = (piece for _ in repeat(None) for piece in (more, asyncio.sleep(0.01)))
    server = serve(lambda received: stream(received, chain([start], trickle)))
    record, _ = await attempt(server.url, http={"timeout_secs": 0.2}, **protocol.agent)
    assert (record.error_kind, len(server.received)) == ("timeout", 1)


async def test_a_stream_that_never_ends_meets_the_size_limit(serve, protocol):
    start, more = endless(protocol, "x" * (MAX_REPLY_BYTES // 100))
    server = serve(lambda received: stream(received, chain([start], repeat(more))))
    record, _ = await attempt(server.url, **protocol.agent)
    assert (record.error_kind, record.error) == ("bad_reply", "the reply is larger than 16 MiB")


async def test_a_stream_that_is_left_open_after_its_end_is_whole(serve, protocol, timings):
    timings(stream_close=0.01)
    server = serve(lambda received: stream(received, [protocol.body() + b"\n", asyncio.Event().wait()]))
    assert (await attempt(server.url, **protocol.agent)).output.text == ANSWER


async def test_a_connection_is_not_used_again_after_a_stream(serve, protocol):
    connections = []
    server = serve(lambda received: connections.append(received.request.transport) or raw(protocol.body()))
    async with client_for(server.url, **protocol.agent) as client:
        for _ in range(2):
            await client.attempt(make_case(), IDS)
    assert connections[0] is not connections[1]


async def test_the_first_token_is_timed_when_it_comes(serve, protocol):
    events = protocol.events(PIECES)
    at = next(index for index, event in enumerate(events) if PIECES[0] in str(event)) + 1
    start, rest = protocol.frame(events[:at]) + b"\n", protocol.frame(events[at:])
    server = serve(lambda received: stream(received, [asyncio.sleep(0.02), start, asyncio.sleep(0.2), rest]))
    record, _ = await attempt(server.url, **protocol.agent)
    assert 15 < record.first_token_ms < record.latency_ms


async def test_a_compressed_stream_is_read_only_if_it_is_whole(serve, protocol):
    packed, encoding = gzip.compress(protocol.body()), {"Content-Encoding": "gzip"}
    assert (await read(serve, raw(packed, **encoding), **protocol.agent)).output.text == ANSWER
    assert (await read(serve, raw(packed[:-1], **encoding), **protocol.agent)).attempt.error_kind == "connection"


@pytest.mark.parametrize("body", ["", "Hello", "{}", "[]", "null", "<html><body>Sign in</body></html>", ": ping\n\n"])
async def test_a_body_that_is_not_the_protocols_is_no_answer(serve, protocol, body):
    assert (await read(serve, raw(body), **protocol.agent)).output is None


LINES = st.lists(st.text(st.characters(exclude_characters="\r\n"), max_size=6), min_size=1, max_size=3)


@given(st.lists(st.tuples(st.sampled_from(["", "delta"]), LINES)), st.sampled_from(["\n", "\r\n", "\r"]), st.data())
def test_events_come_back_as_they_were_written(events, newline, data):
    fields = ([": note", f"event: {name}", "id: 1", *(f"data: {each}" for each in lines), ""] for name, lines in events)
    text, parser, found = "".join(line + newline for line in chain(*fields)), EventParser(), []
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)))))
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        found += parser.feed(text[start:end], is_last=end is None)
    assert found == [Event(name, "\n".join(lines)) for name, lines in events]
    assert not parser.is_within_event
