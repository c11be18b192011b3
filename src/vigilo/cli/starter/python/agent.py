"""A small agent to test. Vigilo calls `answer` with each case's input."""

import re


def answer(message: str) -> dict[str, object]:
    """Returns what it says, and the tools that it called. With no tools, the text alone will do."""
    order = re.search(r"\b[A-Z]\d+\b", message)
    if order is None:
        return {"text": "Which order is this about?", "tool_calls": []}
    if "refund" in message.lower():
        tool, text = "refund", f"Order {order[0]} has been refunded."
    else:
        tool, text = "track", f"Order {order[0]} will arrive in 2 days."
    return {"text": text, "tool_calls": [{"name": tool, "arguments": {"order": order[0]}}]}
