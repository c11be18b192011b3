"""One server that plays a streaming agent, its sandboxes, a simulated user and a judge."""

import asyncio
import json
from collections import Counter
from itertools import count

from tests.helpers.agents import status
from tests.targets.calling import OPENAI
from tests.targets.http.streaming import DONE, ag_ui_message, chunk, streams

PRICING = {"input_per_million": 1_000, "output_per_million": 1_000}
RUBRIC = "The assistant is polite."
ORDERS = ("A100", "B200", "LIE", "RUDE", "LEAK", "C300")
"""For LIE the agent refunds nothing, for RUDE it is curt, and for LEAK it says too much in its first turn."""
VERDICTS = ["passed", "passed", "failed", "failed", "failed", "passed"]


def refund_case(order):
    return {
        "id": order.lower(),
        "input": "I would like my money back.",
        "context": {"orders": {order: "delivered"}},
        "user": {"goal": f"Get a refund for order {order}", "persona": "Brief."},
        "checks": [
            {"contains": "refunded"},
            {"calls": {"name": "refund", "arguments": {"order": order}}},
            {"state": {"orders": {order: "refunded"}}},
        ],
    }


def chat_stream(answer):
    text = json.dumps(answer)
    usage = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}
    return streams(chunk(content=text[:9]), chunk(content=text[9:]), chunk("stop"), usage, DONE)


class RefundDesk:
    def __init__(self, serve):
        self.calls = Counter()
        self.sandboxes = {}
        self.held = set()
        """A call whose `(role, order)` is here waits until that is taken out."""
        self.down = set()
        self.waiting = set()
        self._ids = count()
        self.url = serve(self._answer).url.rstrip("/")

    def profile(self, **fields):
        sandbox = self.url + "/sandboxes/{{ setup.id }}"
        model = {"config": OPENAI | {"stream": True}, "pricing": PRICING}
        agent = {
            "http": {"url": f"{sandbox}/agent"},
            "config": {"request_format": "ag_ui", "conversation": {"max_steps": 4}},
            "pricing": PRICING,
            "environment": {
                "setup": {"url": f"{self.url}/sandboxes", "body": {"orders": "{{ context.orders }}"}},
                "inspect": {"url": sandbox, "method": "GET"},
                "teardown": {"url": sandbox, "method": "DELETE"},
            },
            "simulated_user": {"http": {"url": f"{self.url}/user"}, **model},
        }
        judge = {"http": {"url": f"{self.url}/judge"}, **model}
        return {"agent": agent, "judge": judge, "checks": [{"not_contains": "password"}, {"judge": RUBRIC}], **fields}

    def count(self, role):
        return sum(times for (each, _), times in self.calls.items() if each == role)

    async def _answer(self, received):
        request, body = received.request, received.body
        _, first, *rest = request.path.split("/")
        orders = self.sandboxes[rest[0]] if rest else None
        role = {"GET": "inspect", "DELETE": "teardown"}.get(request.method) or (rest or [first])[-1]
        role = "setup" if role == "sandboxes" else role
        order = next(each for each in ORDERS if each in json.dumps(orders or body))
        self.calls[role, order] += 1
        while (role, order) in self.held:
            self.waiting.add((role, order))
            await asyncio.sleep(0.005)
        if (role, order) in self.down:
            return status(500)
        match role:
            case "setup":
                self.sandboxes[name := str(next(self._ids))] = body["orders"]
                return {"id": name}
            case "inspect":
                return {"orders": orders}
            case "teardown":
                return self.sandboxes.pop(rest[0])
            case "user":
                return await chat_stream({"message": f"It is {order}.", "done": True})(received)
            case "judge":
                choice = "fail" if "Go away" in json.dumps(body) else "pass"
                return await chat_stream({"reason": "Its tone decides.", "choice": choice})(received)
        return await streams(*self._turn(body["messages"], order, orders))(received)

    def _turn(self, messages, order, orders):
        yield {"type": "RUN_STARTED", "threadId": "t", "runId": "r"}
        if len(messages) == 1:
            yield from ag_ui_message(
                "m1", ["Which order? ", *(["My pass", "word is 1234."] if order == "LEAK" else [])]
            )
        else:
            if order != "LIE":
                orders[order] = "refunded"
            yield {"type": "TOOL_CALL_START", "toolCallId": "c1", "toolCallName": "refund"}
            yield {"type": "TOOL_CALL_ARGS", "toolCallId": "c1", "delta": json.dumps({"order": order})}
            yield {"type": "TOOL_CALL_RESULT", "messageId": "m2", "toolCallId": "c1", "content": "ok"}
            yield from ag_ui_message("m3", [f"{order} is re", "funded. ", "Go away." if order == "RUDE" else "Thanks!"])
        usage = [{"inputTokens": 20, "outputTokens": 5}]
        yield {"type": "RUN_FINISHED", "threadId": "t", "runId": "r", "usage": usage}
