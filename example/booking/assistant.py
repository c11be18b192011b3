"""A restaurant's booking assistant. It remembers each conversation, and runs its own tools on a table diary."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

SITTINGS = ("18:00", "19:00", "20:00", "21:00")
DETAILS = {
    "day": r"\b((?:mon|tues|wednes|thurs|fri|satur|sun)day)\b",
    "time": r"\b(\d\d:\d\d)\b",
    "guests": r"\bfor (\d+)\b(?!:)",
}


class Conversation:
    def __init__(self, taken: list[str]) -> None:
        self.taken = set(taken)
        self.wanted: dict[str, Any] = {}
        self.booking: dict[str, Any] | None = None
        self.calls: list[dict[str, Any]] = []

    def reply(self, said: str) -> dict[str, Any]:
        self.calls = []
        text = self.respond(said.lower())
        return {"text": text, "tool_calls": self.calls, "structured": {"booking": self.booking}}

    def respond(self, said: str) -> str:
        if "cancel" in said:
            return self.use("cancel_table") if self.booking else "There is nothing to cancel."
        for detail, pattern in DETAILS.items():
            if found := re.search(pattern, said):
                self.wanted[detail] = int(found[1]) if detail == "guests" else found[1]
        if missing := [detail for detail in DETAILS if detail not in self.wanted]:
            return f"Gladly. Please tell me the {' and '.join(missing)}."
        free = self.use("free_times", day=self.wanted["day"])
        if self.wanted["time"] not in free:
            return f"That time is taken. I can offer {', '.join(free)}." if free else "We are full that day."
        return self.use("book_table", **self.wanted)

    def use(self, tool: str, **arguments: Any) -> Any:
        result = getattr(self, tool)(**arguments)
        self.calls.append({"name": tool, "arguments": arguments, "result": result})
        return result

    def free_times(self, day: str) -> list[str]:
        return [time for time in SITTINGS if f"{day} {time}" not in self.taken]

    def book_table(self, day: str, time: str, guests: int) -> str:
        self.booking = {"day": day, "time": time, "guests": guests}
        return f"Booked for {guests} on {day.title()} at {time}."

    def cancel_table(self) -> str:
        self.booking = None
        return "Your booking is cancelled."


conversations: dict[str, Conversation] = {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        conversation = conversations.setdefault(request["session"], Conversation(request["taken"]))
        body = json.dumps(conversation.reply(request["message"])).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8767), Handler).serve_forever()
