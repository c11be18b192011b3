import json

import pytest

from tests.targets.calling import ANTHROPIC, AWKWARD_TEXT, OPENAI, assistant, attempt, make_case, sent_for, user

WEATHER = {"type": "function", "function": {"name": "weather", "description": "Now", "parameters": {"type": "object"}}}
CLOCK = {"type": "function", "function": {"name": "clock"}}
FORMATS = [
    {},
    OPENAI,
    ANTHROPIC,
    OPENAI | {"user_template": "{{ input.prompt }}"},
    {"request_format": "template", "body": {"all": "{{ [input, context, metadata, tags] }}"}},
]


async def test_the_default_body_is_the_case_with_absent_values_null(serve):
    received = await sent_for(serve, make_case({"q": 1}, tags=["a"]), config={"mode": "fast"}, version="2")
    case = {"id": "case-1", "task_type": "qa", "case_group": None, "input": {"q": 1}, "context": None}
    assert received.body == {
        "run_id": "run-1",
        "execution_id": "execution-1",
        "attempt_id": "attempt-1",
        "agent": {"provider": "acme", "name": "helper", "version": "2", "model": None, "config": {"mode": "fast"}},
        "input": {"q": 1},
        "case": case | {"tags": ["a"], "metadata": {}},
    }
    assert (received.request.method, received.headers["Content-Type"]) == ("POST", "application/json")


@pytest.mark.parametrize("config", FORMATS)
async def test_the_expected_answer_is_never_sent(serve, config):
    received = await sent_for(serve, make_case({"prompt": "Hi"}, expected="the-oracle"), config=config)
    assert "Hi" in json.dumps(received.body)
    assert "the-oracle" not in json.dumps(received.body)


@pytest.mark.parametrize("config", FORMATS)
async def test_case_text_arrives_unchanged(serve, config):
    received = await sent_for(serve, make_case({"prompt": AWKWARD_TEXT}), config=config)
    assert json.dumps(AWKWARD_TEXT) in json.dumps(received.body)
    assert "X-Added" not in received.headers


async def test_a_chat_body_has_the_config_as_written_and_nothing_added(serve):
    parameters = {"temperature": 0, "seed": None, "response_format": {"type": "json_object"}}
    config = OPENAI | parameters | {"system_prompt": 'Say {"label":"<label>"}. {{ not rendered }}'}
    received = await sent_for(serve, make_case(), config=config, model="small")
    messages = [{"role": "system", "content": config["system_prompt"]}, user("Hello")]
    assert received.body == {"model": "small", "stream": False, "messages": messages, **parameters}


async def test_the_model_defaults_to_the_agents_name(serve):
    assert (await sent_for(serve, make_case(), config=OPENAI)).body["model"] == "helper"


@pytest.mark.parametrize("config", [OPENAI, ANTHROPIC])
@pytest.mark.parametrize(
    ("given", "messages"),
    [
        ({"messages": [user("a"), assistant("b")], "user_message": "x"}, [user("a"), assistant("b")]),
        ({"user_message": "a", "prompt": "x"}, [user("a")]),
        ({"user_message": "", "prompt": "x"}, [user("")]),
        ({"prompt": "a", "other": 1}, [user("a")]),
        ({"city": "Zürich", "days": [1, 2]}, [user('{"city":"Zürich","days":[1,2]}')]),
        ("a", [user("a")]),
        (0, [user("0")]),
    ],
)
async def test_where_the_messages_come_from(serve, config, given, messages):
    assert (await sent_for(serve, make_case(given), config=config)).body["messages"] == messages


async def test_a_user_template_outranks_the_inputs_messages(serve):
    case = make_case({"messages": [user("x")], "q": "Why?"}, context={"notes": ["a"]})
    received = await sent_for(serve, case, config=OPENAI | {"user_template": "{{ context.notes }}\n{{ input.q }}"})
    assert received.body["messages"] == [user('["a"]\nWhy?')]


async def test_a_cases_tools_override_the_profiles(serve):
    config = OPENAI | {"tools": [WEATHER], "tool_choice": "auto"}
    assert (await sent_for(serve, make_case(), config=config)).body["tools"] == [WEATHER]
    assert (await sent_for(serve, make_case({"tools": [CLOCK]}), config=config)).body["tools"] == [CLOCK]
    assert (await sent_for(serve, make_case({"tools": []}), config=config)).body.keys() == {
        "model",
        "stream",
        "messages",
    }


async def test_anthropic_gets_the_system_prompt_and_tools_in_its_own_shape(serve):
    own = {"name": "search", "input_schema": {"type": "object"}}
    received = await sent_for(
        serve, make_case(), config=ANTHROPIC | {"system_prompt": "Be brief.", "tools": [WEATHER, own]}
    )
    assert received.body == {
        "model": "helper",
        "stream": False,
        "max_tokens": 64,
        "system": "Be brief.",
        "messages": [user("Hello")],
        "tools": [{"name": "weather", "description": "Now", "input_schema": {"type": "object"}}, own],
    }
    assert received.headers["anthropic-version"] == "2023-06-01"


async def test_anthropic_gets_a_cases_system_message_beside_the_messages(serve):
    case = make_case({"messages": [{"role": "system", "content": "Two."}, user("Hi")]})
    body = (await sent_for(serve, case, config=ANTHROPIC | {"system_prompt": "One."})).body
    assert body["system"] == [{"type": "text", "text": "One."}, {"type": "text", "text": "Two."}]
    assert body["messages"] == [user("Hi")]


async def test_a_body_template_keeps_the_type_of_a_lone_expression(serve):
    body = {"k": "{{ input.k }}", "text": "k={{ input.k }}", "deep": [{"tags": "{{ tags }}"}, None, 2, "as is"]}
    body["ids"] = "{{ id }} {{ trial }} {{ run_id }} {{ execution_id }} {{ attempt_id }}"
    received = await sent_for(
        serve, make_case({"k": 3}, tags=["a"]), config={"request_format": "template", "body": body}
    )
    assert received.body == {
        "k": 3,
        "text": "k=3",
        "deep": [{"tags": ["a"]}, None, 2, "as is"],
        "ids": "case-1 1 run-1 execution-1 attempt-1",
    }


async def test_the_profiles_method_and_headers_replace_the_defaults(serve):
    http = {"method": "put", "headers": {"user-agent": "mine", "Anthropic-Version": "2030-01-01\n"}}
    received = await sent_for(serve, make_case(), http=http, config=ANTHROPIC)
    assert received.request.method == "PUT"
    assert received.headers.getall("User-Agent") == ["mine"]
    assert received.headers.getall("anthropic-version") == ["2030-01-01"]


async def test_a_header_mixes_a_secret_and_a_case_without_either_being_interpreted(serve):
    server = serve(lambda received: "ok")
    http = {"headers": {"X-Mix": "{% if trial %}${KEY}{% endif %} {{ input }}"}}
    await attempt(server.url, make_case('${KEY} {{ 7*7 }} "é"'), http=http, environ={"KEY": "{{ 6*6 }}"})
    assert server.received[0].headers["X-Mix"] == '{{ 6*6 }} ${KEY} {{ 7*7 }} "é"'


async def test_a_case_cannot_add_a_header(serve):
    server = serve(lambda received: "ok")
    record, output = await attempt(server.url, make_case("a\r\nX-Added: 1"), http={"headers": {"X-Q": "{{ input }}"}})
    assert (record.error_kind, output, server.received) == ("bad_request", None, [])
    assert record.error == "`http.headers.X-Q` cannot be filled in from this case"
