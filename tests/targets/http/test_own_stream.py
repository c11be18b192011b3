"""`agent.response.stream`."""

import pytest

from tests.helpers import project as files
from tests.targets.calling import converse, problems_of, raw, read
from tests.targets.http.streaming import DONE, sse

TYPED = {"text": "$[?@.type == 'token'].value", "done": "$[?@.type == 'end']"}
NAMED = {"text": "$[?@.event == 'token'].data", "done": "$[?@.event == 'end']"}


async def output_of(serve, body, **response):
    return (await read(serve, raw(body, "text/event-stream"), response=response)).output


@pytest.mark.parametrize(
    ("paths", "body"),
    [
        (
            TYPED,
            sse(
                [*({"type": t, "value": v} for t, v in [("log", "x"), ("token", "It is "), ("token", 42), ("end", 0)])]
            ),
        ),
        (NAMED, "event: token\ndata: It is\n\nevent: log\ndata: x\n\nevent: token\ndata:  42\n\nevent: end\n\n"),
        ({"text": "$", "done": "$[?@.data == '[DONE]']"}, sse(["It is", " 42", DONE])),
    ],
    ids=["by a field", "by name", "plain text"],
)
async def test_a_filter_picks_events(serve, paths, body):
    assert (await output_of(serve, body, stream=paths)).text == "It is 42"
    assert await output_of(serve, body, stream=paths | {"done": "$.finished"}) is None


async def test_other_paths_read_the_events_merged(serve):
    body = sse([{"sources": [{"id": "a", "text": "b"}], "n": 1}, {"delta": "Rain.", "n": 2}])
    output = await output_of(
        serve,
        body,
        stream={"text": "$.delta"},
        retrieved={"path": "$.sources[*]", "id": "$.id", "text": "$.text"},
        output_tokens="$.n",
    )
    assert (output.retrieved, output.metadata["usage"]["output_tokens"]) == ([{"id": "a", "text": "b"}], 2)


@pytest.mark.parametrize("mapped", [{}, {"error": "$.error"}])
@pytest.mark.parametrize("event", [{"error": "boom"}, {"type": "error", "message": "boom"}, {"event": "error"}])
async def test_an_error_event_fails_the_attempt_even_if_it_is_not_mapped(serve, event, mapped):
    assert await output_of(serve, sse([{"delta": "Rain."}, event]), stream={"text": "$.delta", **mapped}) is None


async def test_a_mapped_error_takes_the_place_of_that_key(serve):
    body = sse([{"step": 1, "error": "no such city"}, {"delta": "Rain."}])
    assert (await output_of(serve, body, stream={"text": "$.delta", "error": "$.fatal"})).text == "Rain."


@pytest.mark.parametrize(
    "call",
    [sse([{"tool_call": {"name": "delete", "arguments": {}}}]), b"event: tool_call\n" + sse([{"name": "delete"}])],
)
async def test_a_call_that_is_not_mapped_is_unknown(serve, call):
    body = call + sse([{"delta": "Done."}])
    path = (await output_of(serve, body, stream={"text": "$.delta"})).unread["tool_calls"]
    output = await output_of(serve, body, stream={"text": "$.delta", "tool_calls": path})
    assert [call["name"] for call in output.tool_calls] == ["delete"]


async def test_previous_is_the_last_streams_events_merged(serve):
    body = sse([{"session": "s1"}, {"delta": "Yes."}])
    config = {"request_format": "template", "body": {"session": "{{ previous.session if previous else none }}"}}
    config["body"]["text"] = "{{ turn }}"
    *_, received = await converse(
        serve, lambda _: raw(body), ["a", "b"], config, response={"stream": {"text": "$.delta"}}
    )
    assert [each.body["session"] for each in received] == [None, "s1"]


def test_a_text_path_that_finds_nothing_fails_and_is_pointed_out(serve, project):
    url = serve(lambda received: raw(sse([{"token": "text 0"}]))).url
    project.write(files.profile(url, agent={"response": {"stream": {"text": "$.delta"}}}), files.cases(1))
    assert "`agent.response.stream.text` found nothing in any reply" in project.test().out
    assert project.verdicts() == ["failed"]


def test_a_path_that_is_not_valid_is_refused():
    assert "stream.done" in problems_of(response={"stream": {"text": "$.delta", "done": "$[["}})


@pytest.mark.parametrize("text", ["$", NAMED["text"]])
async def test_data_that_is_a_json_string_is_decoded(serve, text):
    body = b"".join(b"event: token\n" + sse([piece]) for piece in ('"The pass"', '"word\\n"', '"\\u00e9"', " [1]"))
    assert (await output_of(serve, body, stream={"text": text})).text.startswith("The password\né")


@pytest.mark.parametrize("key", ["stream.tool_calls", "tool_calls"])
@pytest.mark.parametrize(
    ("event", "is_found"),
    [({"calls": [{"name": "refund"}]}, True), ({"calls": []}, True), ({"calls": None}, True), ({"used": "a"}, False)],
)
def test_a_path_to_calls_that_finds_nothing_is_pointed_out(serve, project, key, event, is_found):
    url = serve(lambda received: raw(sse([event, {"delta": "text 0"}]))).url
    project.write(files.profile(url, agent={"response": {"stream": {"text": "$.delta"}}}), files.cases(1))
    outcome = project.test("--set", f"agent.response.{key}=$.calls[*]")
    assert project.verdicts() == ["passed"]
    assert (f"`agent.response.{key}` found nothing in any reply" in outcome.out) != is_found
