"""Agents, cases and replies for tests of the client."""

import json
from contextlib import asynccontextmanager

from aiohttp import web

from vigilo.attempt.caller import open_caller
from vigilo.attempt.checks import case_checker, check_agent
from vigilo.model.case import AttemptIds, Case
from vigilo.model.profile import Agent, Defaults
from vigilo.support.secrets import Secrets

OPENAI = {"request_format": "openai_compatible_chat_completions"}
ANTHROPIC = {"request_format": "anthropic_messages", "max_tokens": 64}
IDS = AttemptIds("run-1", "execution-1", "attempt-1", 1)
AWKWARD_TEXT = 'She said "no"\r\nX-Added: 1\n{{ 7*7 }} {% raw %} ${HOME} \\n \x00 <b> é 😀 \u2028'


def make_agent(url="http://127.0.0.1:8080/", *, http=None, **fields):
    return Agent.model_validate({"provider": "acme", "name": "helper", "http": {"url": url, **(http or {})}, **fields})


def make_case(input="Hello", **fields):
    return Case(**{"id": "case-1", "task_type": "qa", "input": input, **fields})


@asynccontextmanager
async def client_for(url, *, environ=None, defaults=None, concurrency=8, **agent_fields):
    agent, secrets = make_agent(url, **agent_fields), Secrets(environ or {})
    assert list(check_agent(agent, secrets)) == []
    async with open_caller(agent, Defaults(**defaults or {}), secrets, concurrency) as client:
        yield client


async def attempt(url, case=None, **options):
    async with client_for(url, **options) as client:
        return await client.attempt(case or make_case(), IDS)


async def sent_for(serve, case, **agent_fields):
    """The request that a valid case makes."""
    assert list(case_checker(make_agent(**agent_fields))(case)) == []
    server = serve(lambda received: "ok")
    record, _ = await attempt(server.url, case, **agent_fields)
    assert record.error is None
    [received] = server.received
    return received


async def converse(serve, handler, turns, config, **agent_fields):
    """Gives the attempt, its output and the requests of a conversation."""
    server, config = serve(handler), config | {"conversation": {"max_steps": 6}}
    return *await attempt(server.url, make_case({"turns": turns}), config=config, **agent_fields), server.received


def problems_of(case=None, **agent_fields):
    """What is wrong with the agent, or else with the case for it, as text."""
    agent = make_agent(**agent_fields)
    return " ".join(map(str, list(check_agent(agent, None)) or case_checker(agent)(case or make_case())))


async def read(serve, reply, **options):
    """What the client makes of a reply."""
    return await attempt(serve(lambda received: reply).url, **options)


def raw(body, content_type="application/json", status=200, **headers):
    content = body if isinstance(body, bytes) else body.encode()
    return web.Response(body=content, status=status, headers={"Content-Type": content_type, **headers})


def in_order(*replies):
    remaining = iter(replies)
    return lambda received: next(remaining)


def completion(content=None, *, calls=(), finish_reason="stop", usage=(10, 2), **message):
    if calls:
        message["tool_calls"] = [
            {"id": f"id-{name}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for name, arguments in calls
        ]
    choice = {"finish_reason": finish_reason, "message": {"role": "assistant", "content": content, **message}}
    counts = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return {"object": "chat.completion", "choices": [choice], "usage": counts}


def message(*blocks, stop_reason="end_turn", **usage):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    usage = {"input_tokens": 10, "output_tokens": 2, **usage}
    return {"type": "message", "role": "assistant", "content": content, "stop_reason": stop_reason, "usage": usage}


def tool_use(name, arguments):
    return {"type": "tool_use", "id": f"id-{name}", "name": name, "input": arguments}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}
