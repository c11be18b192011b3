import pytest

from tests.targets.calling import OPENAI, attempt, completion, in_order, make_case, read
from vigilo.model.attempt import Usage

REPLY = {
    "text": "a decoy",
    "result": {"parts": [{"say": "Yes, "}, {"say": "really."}], "data": {"ok": False}, "json": '{"a": 1}'},
    "steps": [{"name": "find", "args": {"q": 1}, "tokens": 2}, {"name": "stop", "tokens": 3}],
    "hits": [{"doc": {"key": "d1"}, "body": "one"}, {"doc": {"key": 2}}],
    "ids": ["d1", "d2"],
    "in": 9,
}


async def test_every_part_can_be_mapped(serve):
    response = {
        "text": "$.result.parts[*].say",
        "structured": "$.result.data",
        "tool_calls": "$.steps",
        "input_tokens": "$.in",
        "output_tokens": "$.steps[*].tokens",
    }
    record, output = await read(serve, REPLY, response=response)
    assert (output.text, output.structured, output.raw) == ("Yes, really.", {"ok": False}, REPLY)
    assert [(call["name"], call["arguments"]) for call in output.tool_calls] == [("find", {"q": 1}), ("stop", {})]
    assert record.usage == Usage(9, 5, None)


@pytest.mark.parametrize("path", ["$.hits", "$.hits[*]"])
async def test_retrieved_items(serve, path):
    _, output = await read(serve, REPLY, response={"retrieved": {"path": path, "id": "$.doc.key", "text": "$.body"}})
    assert output.retrieved == [{"id": "d1", "text": "one"}, {"id": 2, "text": None}]
    assert output.text == "a decoy"


async def test_retrieved_items_may_be_bare_ids(serve):
    _, output = await read(serve, REPLY, response={"retrieved": {"path": "$.ids"}})
    assert [item["id"] for item in output.retrieved] == ["d1", "d2"]


async def test_mapped_text_is_parsed_as_any_other(serve):
    assert (await read(serve, REPLY, response={"text": "$.result.json"}))[1].structured == {"a": 1}


@pytest.mark.parametrize("reply", [REPLY, "<html>Sign in</html>"])
@pytest.mark.parametrize("path", ["$.answer", "$.answers[*]"])
async def test_a_path_that_finds_nothing_gives_nothing(serve, reply, path):
    record, output = await read(
        serve, reply, response={"text": path, "input_tokens": path, "retrieved": {"path": path}}
    )
    assert (output.text, output.structured, output.retrieved, record.usage.input_tokens) == (None, None, [], None)


@pytest.mark.parametrize("response", [{"text": "$.answer"}, {"structured": "$"}, {"structured": "$.rows[*]"}])
async def test_a_mapping_does_not_make_an_error_an_answer(serve, response):
    record, output = await read(serve, {"error": "busy"}, response=response)
    assert (record.error_kind, output) == ("bad_reply", None)


async def test_an_answer_with_an_error_field_can_be_mapped_whole(serve):
    reply = {"valid": False, "error": "missing date"}
    assert (await read(serve, reply, response={"structured": "$"}))[1].structured == reply


async def test_a_mapping_adds_to_a_chat_reply(serve):
    reply = completion("Hi") | {"citations": [{"id": "d1", "text": "one"}]}
    record, output = await read(serve, reply, config=OPENAI, response={"retrieved": {"path": "$.citations"}})
    assert (output.text, output.retrieved, record.usage.input_tokens) == ("Hi", reply["citations"], 10)


async def test_a_mapping_does_not_make_a_chat_reply_with_no_choices_an_answer(serve):
    record, output = await read(serve, {"choices": []}, config=OPENAI, response={"text": "$.choices[0].text"})
    assert (record.error_kind, output) == ("bad_reply", None)


@pytest.mark.parametrize(
    ("path", "is_empty"),
    [
        *((path, False) for path in ("$.calls", "$.calls[*]", "$.none", "$.steps[*].calls[*]")),
        *((path, True) for path in ("$.cals", "$.cals[*]", "$.steps[*].cals[*]")),
    ],
)
async def test_a_path_to_no_calls_is_told_from_a_misspelt_one(serve, path, is_empty):
    reply = {"output": "Hi", "calls": [], "none": None, "steps": [{"calls": []}]}
    record, _ = await read(serve, reply, response={"tool_calls": path})
    assert record.empty_paths == (["tool_calls"] if is_empty else [])


async def test_a_path_is_empty_only_if_it_is_so_in_every_reply(serve):
    server = serve(in_order({"say": "Hi"}, {"in": 1}))
    response = {"text": "$.say", "input_tokens": "$.in", "retrieved": {"path": "$.hits"}}
    case = make_case({"turns": ["One", "Two"]})
    record, _ = await attempt(server.url, case, response=response, config={"conversation": {"max_steps": 2}})
    assert record.empty_paths == ["retrieved"]


@pytest.mark.parametrize(("path", "structured"), [("$.rows[*]", []), ("$.rws[*]", None)])
async def test_a_misspelt_path_gives_no_empty_list(serve, path, structured):
    assert (await read(serve, {"rows": []}, response={"structured": path}))[1].structured == structured


async def test_documents_beside_the_answer_are_read(serve):
    assert (await read(serve, {"output": "Hi", "retrieved": ["d1"]}))[1].retrieved == [{"id": "d1", "text": None}]


@pytest.mark.parametrize(
    "fields",
    [
        {"object": "response", "status": "incomplete"},
        {"candidates": [{"finishReason": "MAX_TOKENS"}]},
        {"output": {}, "stopReason": "max_tokens"},
        {"model": "m", "done_reason": "length"},
    ],
)
async def test_other_providers_replies_are_marked_when_cut_off(serve, fields):
    assert (await read(serve, {"say": "Hi", **fields}, response={"text": "$.say"}))[1].metadata["truncated"]
