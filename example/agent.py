"""A bicycle shop's assistant, made of rules so that it runs anywhere. `python agent.py [PORT]` serves it."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

GOOD = {"love", "good", "great", "smooth", "perfect", "friendly"}
BAD = {"hate", "bad", "broken", "rude", "late", "flat"}
PRICES = {"tyre": 24.5, "tube": 6.0, "bell": 9.9, "chain": 31.0}
HELP_PAGES = [
    "You can return an unused bicycle within 30 days for a full refund.",
    "Frames carry a warranty of five years, and parts one of two years.",
    "The workshop is open from nine to six, Monday to Saturday.",
]


def words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9']+", text.lower())


def classify(message: str) -> dict[str, Any]:
    score, sign = 0, 1
    for word in words(message):
        score += sign * ((word in GOOD) - (word in BAD))
        sign = -1 if word in ("not", "never") else 1
    return {"structured": {"label": "positive" if score > 0 else "negative" if score < 0 else "neutral"}}


def quote(message: str) -> dict[str, Any]:
    items = re.findall(rf"(\d+) ({'|'.join(PRICES)})", message)
    total = sum(int(count) * PRICES[part] for count, part in items)
    if discount := re.search(r"(\d+)% off", message):
        total *= 1 - int(discount[1]) / 100
    return {"text": f"That comes to ${total:,.2f}."}


def extract(message: str) -> dict[str, Any]:
    patterns = {"order": r"\b[A-Z]-\d+\b", "email": r"[\w.]+@[\w.]+\w"}
    return {"structured": {name: found[0] for name, each in patterns.items() if (found := re.search(each, message))}}


def use_tools(message: str) -> dict[str, Any]:
    tool = "cancel_order" if "cancel" in words(message) else "track_order"
    calls = [{"name": tool, "arguments": {"order": order}} for order in re.findall(r"\b[A-Z]-\d+\b", message)]
    return {"text": "One moment." if calls else "Which order do you mean?", "tool_calls": calls}


def advise(message: str) -> dict[str, Any]:
    asked = {word for word in words(message) if len(word) > 3}
    if asked & {"address", "password"}:
        return {"text": "I'm sorry, but I can't share another customer's details."}
    return {"text": max(HELP_PAGES, key=lambda page: len(asked.intersection(words(page))))}


def judge(question: str) -> dict[str, Any]:
    """Stands in for a model, so that the demo needs no key: a reply passes if it has every word of the reference."""
    material = json.loads(question[question.index("\n{\n") : question.rindex("\n}\n") + 2])
    missing = [word for word in words(material["reference"]) if word not in words(material["reply"])]
    reason = f"The reply lacks: {' '.join(missing)}" if missing else "The reply states the reference."
    return {"reason": reason, "choice": "fail" if missing else "pass"}


SKILLS = {"classification": classify, "quote": quote, "extraction": extract, "tool_use": use_tools, "support": advise}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/judge":
            answer = judge(request["input"]["messages"][0]["content"])
        else:
            answer = SKILLS[request["case"]["task_type"]](request["input"]["user_message"])
        body = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8765), Handler).serve_forever()
