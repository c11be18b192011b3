"""The files and the server behind the frozen runs that use what 0.2.0 added. Like those runs, they never change."""

import json

from aiohttp import web

FILES = ("--profile-file", "shop.json", "--dataset-file", "orders.json")
RECORDED_FILES = ("--profile-file", "recorded.json", "--dataset-file", "orders.json")
VERDICTS = ["passed", "failed", "passed", "failed"]
_USAGE = {"prompt_tokens": 7, "completion_tokens": 3}


def shop(received):
    """Plays a streaming agent, its environment, its simulated user and its judge. It refunds only even orders."""
    _, role, *rest = received.request.path.split("/")
    if role == "setup":
        return {"order": received.body["order"]}
    if role == "inspect":
        return {"refunded": int(rest[0]) % 2 == 0}
    if role == "agent":
        events = [{"delta": "Refunded"}, {"call": {"name": "refund", "arguments": {"order": int(rest[0])}}}]
        events.append({"delta": " ü.", "done": True, "usage": _USAGE})
        return web.Response(
            text="".join(f"data: {json.dumps(e)}\n\n" for e in events), content_type="text/event-stream"
        )
    said = {"message": "Thanks.", "done": True} if role == "user" else {"reason": "It is polite.", "choice": "pass"}
    return {"choices": [{"message": {"content": json.dumps(said)}, "finish_reason": "stop"}], "usage": _USAGE}


def write_files(project):
    pricing = {"input_per_million": 1, "output_per_million": 2}
    model = {"config": {"request_format": "openai_compatible_chat_completions"}, "model": "m", "pricing": pricing}
    agent = {
        "http": {"url": "${AGENT_URL}agent/{{ setup.order }}"},
        "config": {"conversation": {"max_steps": 3}},
        "response": {"stream": {"text": "$.delta", "tool_calls": "$.call", "done": "$.done"}},
        "pricing": pricing,
        "environment": {
            "setup": {"url": "${AGENT_URL}setup", "body": {"order": "{{ context.order }}"}},
            "inspect": {"url": "${AGENT_URL}inspect/{{ setup.order }}", "method": "GET"},
        },
        "simulated_user": {"http": {"url": "${AGENT_URL}user"}, **model},
    }
    written = {
        "agent": agent,
        "judge": {"http": {"url": "${AGENT_URL}judge"}, **model},
        "checks": [{"not_contains": "password"}, {"judge": "It is polite."}, {"state": {"refunded": True}}],
        "gate": {"known_failures": [{"case": "order-1", "reason": "It is known."}]},
        "variants": {"patient": {"agent.config.conversation.max_steps": 4}},
    }
    listed = [
        {
            "id": f"order-{number}",
            "input": "Refund my order.",
            "context": {"order": number},
            "user": {"goal": "Get a refund."},
            "checks": [{"calls": {"name": "refund", "arguments": {"order": number}}}],
            "reply": {"text": "Done.", "tool_calls": [{"name": "refund", "arguments": {"order": number // 2 * 2}}]},
        }
        for number in range(len(VERDICTS))
    ]
    for name, content in (("shop", written), ("recorded", {"agent": {"recorded": True}}), ("orders", listed)):
        project.save(f"{name}.json", json.dumps(content))
