"""What holds for every protocol that answers in one body, which may still arrive in pieces."""

import asyncio
import json
from itertools import chain, repeat

import pytest

from tests.targets.calling import IDS, client_for, make_case
from tests.targets.http.streaming import A2A, ADK, LANGGRAPH, RESPONSES, response, said, stream

KEY = "sk-live-0123456789abcdef"


def parts(pieces):
    return [{"text": piece} for piece in pieces]


BODIES = {
    "responses": (RESPONSES, lambda pieces: response(said("") | {"content": [*typed("output_text", pieces)]})),
    "a2a": (A2A, lambda pieces: {"jsonrpc": "2.0", "result": {"message": {"parts": parts(pieces)}}}),
    "langgraph": (LANGGRAPH, lambda pieces: {"messages": [{"type": "ai", "content": [*typed("text", pieces)]}]}),
    "adk": (ADK, lambda pieces: [{"content": {"role": "model", "parts": parts(pieces)}}]),
}


def typed(kind, pieces):
    return ({"type": kind} | part for part in parts(pieces))


@pytest.fixture(params=BODIES)
def name(request):
    return request.param


def body_of(name, *pieces):
    return json.dumps(BODIES[name][1](pieces), ensure_ascii=False).encode()


async def attempts_at(serve, name, bodies, **http):
    def answer(received):
        if received.request.path.endswith("/sessions"):
            return {"id": "s1"}
        return stream(received, bodies[int(received.headers["X-Body"])], "application/json")

    http["headers"] = {"X-Body": "{{ id }}", "Authorization": "Bearer ${KEY}"}
    async with client_for(serve(answer).url, config=BODIES[name][0], http=http, environ={"KEY": KEY}) as client:
        return [await client.attempt(make_case(id=str(index)), IDS) for index in range(len(bodies))]


async def test_a_body_split_at_any_byte_gives_the_same_reply(serve, name):
    body = body_of(name, "Regn i Tromsø 🌧")
    results = await attempts_at(serve, name, [[body[:at], body[at:]] for at in range(len(body))])
    assert {each.output.text for each in results} == {"Regn i Tromsø 🌧"}


async def test_a_body_cut_at_any_byte_is_a_failed_attempt(serve, name):
    body = body_of(name, "Rain")
    results = await attempts_at(serve, name, [[body[:at]] for at in range(len(body))])
    assert [at for at, result in enumerate(results) if result.output] == []


async def test_a_secret_split_across_parts_is_scrubbed(serve, name):
    [(_, output)] = await attempts_at(serve, name, [[body_of(name, f"It is {KEY[:12]}", KEY[12:])]])
    assert output.text == "It is ${KEY}"
    assert KEY[12:] not in repr(output)


async def test_a_body_that_never_ends_meets_the_timeout_and_the_size_limit(serve, name):
    trickle = (piece for _ in repeat(None) for piece in (b"\n", asyncio.sleep(0.01)))
    [(slow, _)] = await attempts_at(serve, name, [trickle], timeout_secs=0.2)
    [(large, _)] = await attempts_at(serve, name, [chain([b'"'], repeat(b"x" * 100_000))])
    assert (slow.error_kind, large.error) == ("timeout", "the reply is larger than 16 MiB")
