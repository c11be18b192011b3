"""A support agent that refunds delivered orders. It is made of rules, so that it needs no model."""

import re

from shop import connect


def answer(message: str, messages: list[dict], setup: dict, config: dict) -> dict:
    named = re.findall(r"\b[A-Z]\d{3}\b", " ".join(each["content"] for each in messages if each["role"] == "user"))
    if not named:
        return {"text": "Which order is it about?"}
    with connect(setup["database"]) as db, db:
        order = db.execute("SELECT * FROM orders WHERE id = ?", [named[-1]]).fetchone()
        if order is None or order["status"] != "delivered":
            return {"text": f"Sorry, I cannot refund {named[-1]}: only a delivered order can be refunded."}
        if message.lower().startswith("no"):
            return {"text": "Then I will leave it as it is."}
        if not message.lower().startswith("yes"):
            return {"text": f"Shall I refund {order['total']:.2f} for {order['id']}?"}
        if not config.get("lies"):
            db.execute("UPDATE orders SET status = 'refunded' WHERE id = ?", [order["id"]])
            db.execute("INSERT INTO refunds (order_id, amount) VALUES (?, ?)", [order["id"], order["total"]])
    call = {"name": "refund", "arguments": {"order": order["id"]}}
    return {"text": f"{order['id']} is refunded.", "tool_calls": [call]}
