"""The examples in the pages on agents and providers."""

import json
import re
from typing import get_args

import pytest
from ruamel.yaml import YAML

from tests.helpers import project as files
from tests.helpers.data import ROOT
from tests.helpers.docs import blocks
from tests.targets.calling import IDS, attempt, completion, in_order, make_case, message, raw, read, sent_for
from tests.targets.http.streaming import ag_ui, chat, response, said, sse, vercel
from vigilo.attempt.checks import agent_warnings, case_checker, check_agent
from vigilo.model.attempt import FailureKind
from vigilo.model.profile import Agent
from vigilo.support.secrets import REFERENCE

PAGE = (ROOT / "docs/agents.md").read_text(encoding="utf-8")
SEARCH, FORECASTER, FORECAST_CASE = map(YAML(typ="safe").load, blocks("docs/agents.md", "yaml"))
RECIPES = [YAML(typ="safe").load(block) for block in blocks("docs/providers.md", "yaml")]


def table_rows(header):
    rows = PAGE.partition(f"{header}\n")[2].partition("\n\n")[0].splitlines()[1:]
    assert rows
    return [[cell.strip(" `") for cell in row.strip("|").split("|")] for row in rows]


async def try_block(server, block, case):
    """Sends the case to `server`, and not to the block's own host."""
    written = block["agent"]
    agent = Agent.model_validate(written)
    assert [*check_agent(agent, None), *agent_warnings(agent), *case_checker(agent)(case)] == []
    http = written["http"] | {"url": re.sub(r"^\w+://[^/]+/", server.url, agent.http.url)}
    assert http["url"].startswith(server.url)
    environ = dict.fromkeys(REFERENCE.findall(json.dumps(written)), "key-12345678")
    return (await attempt(http["url"], case, environ=environ, **written | {"http": http}))[1]


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe["agent"]["provider"])
async def test_each_providers_block_makes_a_request_that_suits_its_route(serve, recipe):
    server = serve(lambda received: message("Hi") if received.request.path == "/v1/messages" else completion("Hi"))
    assert (await try_block(server, recipe, make_case())).text == "Hi"
    [received] = server.received
    assert received.body["messages"] == [{"role": "user", "content": "Hello"}]
    assert ("anthropic-version" in received.headers) != received.request.path.endswith("/chat/completions")
    assert all(received.headers[name].endswith("key-12345678") for name in recipe["agent"]["http"].get("headers", ()))


def answer_in_any_format(received):
    """Tells the formats apart by their requests, so a block that sends the wrong one gets no answer."""
    path, body, text = received.request.path, received.body, "text 0"
    match body:
        case {"case": {"input": _}}:
            return text
        case {"q": _}:
            return {"answer": text, "delta": text, "done": True}
        case {"model": "my-model", "messages": _, "stream": True}:
            return raw(sse(chat([text])))
        case {"model": "my-model", "messages": _, "max_tokens": _}:
            return message(text)
        case {"model": "my-model", "input": _}:
            return response(said(text))
        case {"method": "SendMessage"}:
            return {"jsonrpc": "2.0", "result": {"message": {"parts": [{"text": text}]}}}
        case {"threadId": _}:
            return raw(sse(ag_ui([text])))
        case {"trigger": _}:
            return raw(sse(vercel([text])))
        case {"assistant_id": "agent"}:
            return {"messages": [{"type": "ai", "content": text}]}
        case {"appName": "helper", "sessionId": "s1"}:
            return [{"content": {"role": "model", "parts": [{"text": text}]}}]
    assert path.endswith("/sessions")
    return {"id": "s1"}


@pytest.mark.parametrize(
    "row", table_rows("| Your agent is | Write this as `agent` |"), ids=lambda row: row[0].split("]")[0][1:]
)
def test_each_block_of_the_opening_table_passes_a_right_answer_and_no_other(serve, project, row):
    block = YAML(typ="safe").load(row[1].replace("URL", f'"{serve(answer_in_any_format).url}"'))
    project.save("app.py", "def answer(text):\n    return text\n")
    cases = [files.case(0, reply="text 0"), files.case(1, input="text 0", reply="text 0")]
    project.write(files.profile("") | {"agent": block}, cases)
    project.test()
    assert project.verdicts() == ["passed", "failed"]


async def test_the_stream_example(serve):
    [block], [events] = (blocks("docs/protocols.md", language) for language in ("yaml", "jsonl"))
    record, output = await read(serve, raw(events), **YAML(typ="safe").load(block))
    assert (output.text, output.tool_calls[0]["name"], record.usage.input_tokens) == (
        "Rain in Oslo.",
        "get_weather",
        20,
    )


async def test_the_default_body(serve):
    sent = re.sub(r'"(run|execution|attempt|case)-1"', '"…"', json.dumps((await sent_for(serve, make_case())).body))
    assert json.loads(sent) == json.loads(blocks("docs/agents.md", "json")[0])


async def test_the_template_example(serve):
    server = serve(lambda received: {"answer": {"summary": "Yes"}, "hits": [{"slug": "a", "passage": "b"}]})
    output = await try_block(server, SEARCH, make_case({"question": "Open?"}))
    [received] = server.received
    assert (received.body, received.headers["X-Request-Id"]) == ({"question": "Open?", "limit": 3}, IDS.attempt_id)
    assert (output.text, output.retrieved) == ("Yes", [{"id": "a", "text": "b"}])


async def test_the_conversation_example(serve):
    calls = [("get_weather", {"city": "Oslo"}), ("get_weather", {"city": "Bergen"})]
    server = serve(in_order(completion(calls=calls), completion("Rain."), completion("Yes.")))
    output = await try_block(server, FORECASTER, make_case(**FORECAST_CASE))
    assert (output.text, [call["result"]["sky"] for call in output.tool_calls]) == ("Yes.", ["rain", "unknown"])


async def test_the_table_of_replies(serve):
    for body, text, structured in table_rows("| Body | `text` | `structured` |"):
        _, output = await read(serve, raw(body, "text/plain"))
        assert [output.text, output.structured] == [json.loads(cell or "null") for cell in (text, structured)]


async def test_the_table_of_unread_calls(serve):
    for body, path in table_rows("| Body | `unread.tool_calls` |"):
        assert (await read(serve, raw(body)))[1].unread.get("tool_calls", "") == path


def test_every_kind_of_failure_is_listed():
    assert all(f"| `{kind}` |" in PAGE for kind in get_args(FailureKind))
