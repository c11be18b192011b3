import subprocess
import sys

import pytest

from tests.targets.calling import ANTHROPIC, OPENAI, make_agent, make_case, user
from vigilo.attempt.checks import agent_warnings, case_checker, check_agent
from vigilo.support.secrets import Secrets

ENVIRON = {"EMPTY": " ", "BROKEN": "top\nsecret", "HOST": "top-secret"}
TALK = {"conversation": {"max_steps": 2}}


def header(value, name="X-A"):
    return {"http": {"headers": {name: value}}}


def body(value, **more):
    return {"config": {"request_format": "template", "body": value, **more}}


def chat(**config):
    return {"config": OPENAI | config}


@pytest.mark.parametrize(
    ("fields", "place", "words"),
    [
        ({"url": "localhost:8080"}, "http.url", "not an http or https URL"),
        ({"url": "http://a:port/"}, "http.url", "not an http or https URL"),
        ({"url": "ftp://me:top-secret@a/"}, "http.url", "me:***@"),
        ({"url": "${HOST}/chat"}, "http.url", "does not resolve to"),
        ({"url": "${UNSET}/chat"}, "http.url", "`UNSET` is not set"),
        ({"url": "http://{{ id }}/a"}, "http.url", "the path and the query"),
        ({"http": {"method": "PO ST"}}, "http.method", "not an HTTP method"),
        (header("${EMPTY}"), "http.headers.X-A", "`EMPTY` is empty"),
        (header("${BROKEN}"), "http.headers.X-A", "line break"),
        (header("${KEY:-none}"), "http.headers.X-A", "Write `${NAME}`"),
        (header("${{ secrets.KEY }}"), "http.headers.X-A", "`secrets`, which is undefined"),
        (header("top\nsecret"), "http.headers.X-A", "line break"),
        (header("", "Authorization: top-secret"), "http.headers", "name is not valid"),
        (header("5", "Content-Length"), "http.headers.Content-Length", "Remove it"),
        ({"http": {"headers": {"A": "1", "a": "2"}}}, "http.headers.a", "given twice"),
        ({"url": "http://me:pw@a/"} | header("x", "Authorization"), "http.headers.Authorization", "Keep one"),
        ({"config": {"request_format": "openai"}}, "config.request_format", "completions` or `openai_responses`?"),
        ({"config": {"request_format": ["x"]}}, "config.request_format", "unknown request format"),
        ({"config": {"conversation": True}}, "config.conversation", "mapping"),
        ({"config": {"conversation": {"max_steps": 0}}}, "config.conversation.max_steps", "0 is not valid"),
        (body(None), "config.body", "needs a `body`"),
        (body({"a": ["{{ input"]}), "config.body.a[0]", "not valid"),
        (body({"a": "{{ expected }}"}), "config.body.a", "never shown the expected"),
        (body({"a": "{{ question }}"}), "config.body.a", "`input.question`"),
        (body({"a": "{{ turn }}"}), "config.body.a", "only in a conversation"),
        (body({"a": "{{ input.__class__ }}"}), "config.body.a", "not allowed"),
        (chat(user_template="{{ inptu }}"), "config.user_template", "Did you mean `input`?"),
        (chat(system_prompt=["a"]), "config.system_prompt", "not text"),
        (chat(stream="true"), "config.stream", "not valid"),
        (chat(messages=[]), "config.messages", "built from each case"),
        ({"response": {"text": "answer"}}, "response.text", "must start with `$`"),
        ({"response": {"retrieved": {"path": "$.a", "id": "$["}}}, "response.retrieved.id", "not a JSONPath"),
    ],
)
def test_a_bad_agent_block(fields, place, words):
    agent = make_agent(**fields)
    [problem] = check_agent(agent, Secrets(ENVIRON))
    assert problem.key_path == place
    assert words in str(problem)
    assert problem.remedy
    assert "top" not in str(problem)
    assert list(case_checker(agent)(make_case())) == []


def test_the_environment_can_be_left_out():
    assert list(check_agent(make_agent("${UNSET}/chat", **header("${UNSET}")), None)) == []


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (header("Bearer top-secret", "Authorization"), "holds a credential"),
        ({"url": "http://a/?key=top-secret"}, "holds a credential"),
        (header("Bearer $API_KEY", "Authorization"), "Write `${API_KEY}`"),
        (chat(system_promt="a"), "Did you mean `system_prompt`?"),
        ({"config": {"request-format": "template"}}, "Did you mean `request_format`?"),
        (chat(user="${USER}"), "`${USER}` is sent as written"),
        (chat(system_prompt="Use {{ context.notes }}"), "it is no template"),
        (chat(body={}), "not sent"),
        ({"config": {"body": {}}}, "request_format: template"),
        (body({"q": "{input}"}), "same for every case"),
        ({"config": {"request_format": "anthropic_messages"}}, "max_tokens"),
    ],
)
def test_warnings(fields, words):
    [warning] = agent_warnings(make_agent(**fields))
    assert words in str(warning)
    assert "top-secret" not in str(warning)


def test_an_ordinary_agent_draws_no_warning():
    config = ANTHROPIC | {"response_format": {}, "system": "a", "temperature": 0}
    assert list(agent_warnings(make_agent(config=config, **header("Bearer ${KEY}", "Authorization")))) == []


def tools(*entries):
    return make_case(context={"tool_results": list(entries)})


@pytest.mark.parametrize(
    ("fields", "case", "place", "words"),
    [
        ({}, make_case({"turns": ["a"]}), "input.turns", "conversation: {max_steps"),
        (chat(**TALK), make_case({"turns": "a"}), "input.turns", "not a list"),
        (chat(**TALK), make_case({"turns": []}), "input.turns", "not a list"),
        (chat(**TALK), make_case({"turns": ["a", user("b")]}), "input.turns[1]", "not text"),
        (chat(**TALK), make_case({"turns": ["a", "b", "c"]}), "input.turns", "3 turns cannot be sent"),
        (chat(user_template="{{ input }}", **TALK), make_case({"turns": ["a"]}), "input.turns", "{{ turn }}"),
        (body("{{ input }}", **TALK), make_case({"turns": ["a"]}), "input.turns", "{{ turn }}"),
        (chat(), make_case({"messages": "[]"}), "input.messages", "`:json`"),
        (chat(), make_case({"messages": [{"content": "a"}]}), "input.messages", "not a list of messages"),
        (chat(), make_case({"tools": {}}), "input.tools", "not a list of tools"),
        (chat(**TALK), make_case(context={"tool_results": {"f": 1}}), "context.tool_results", "not a list"),
        (chat(**TALK), tools({"name": "f"}), "context.tool_results[0]", "`result`"),
        (chat(**TALK), tools({"name": "f", "argumnts": {}}), "context.tool_results[0].argumnts", "`arguments`?"),
        (
            chat(**TALK),
            tools({"name": "f", "arguments": 1, "result": 1}),
            "context.tool_results[0].arguments",
            "mapping",
        ),
        (chat(user_template="{{ input.q }}"), make_case({"question": "a"}), "input", "keys there are question"),
        (body({"a": "{{ context.a }}"}), make_case(), "input", "`config.body.a`"),
        (header("{{ input }}"), make_case("a\nb"), "input", "urlencode"),
        (header("{{ turn }}") | chat(**TALK), make_case({"turns": ["a", "b\n"]}), "input", "line break"),
    ],
)
def test_a_case_that_cannot_be_sent(fields, case, place, words):
    [problem] = case_checker(make_agent(**fields))(case)
    assert problem.key_path == place
    assert words in str(problem)


def test_checking_loads_no_heavy_library():
    program = "import sys, vigilo.attempt.checks; print({'aiohttp', 'jinja2', 'jsonpath_rfc9535'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
