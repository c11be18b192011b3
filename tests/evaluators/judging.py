"""A judge on loopback."""

import json

from tests.evaluators.harness import bind, case, evaluate_all

CHAT = {"request_format": "openai_compatible_chat_completions"}


def completion(content, finish_reason="stop"):
    text = content if isinstance(content, str | None) else json.dumps(content)
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}


def says(choice, reason="Because."):
    return completion({"reason": reason, "choice": choice})


def judge_block(url="http://127.0.0.1:1/", *, http=None, **fields):
    return {"provider": "local", "name": "judge", "http": {"url": url, **(http or {})}, "config": CHAT, **fields}


def judge_config(url="http://127.0.0.1:1/", **config):
    return {"judge": judge_block(url), **({} if "preset" in config else {"rubric": "It is polite."}), **config}


def judged(server, body="Hello!", on=None, *, options=None, **config):
    bound = bind("llm-judge", judge_config(server.url, **config))
    return evaluate_all(bound, [(on or case(), body)], **(options or {}))[0]


def question(server):
    [message] = server.received[-1].body["messages"]
    return message["content"]


def material(server):
    text = question(server)
    return json.loads(text[text.index("\n{\n") : text.index("\n}\n") + 2])
