"""A customer made of rules, so that the example needs no model."""

import re


def speak(context: dict) -> dict:
    goal, asked = context["goal"], context["conversation"][-1]["content"]
    if asked.startswith("Which order"):
        order = re.findall(r"[A-Z]\d{3}", goal)[0]
        return {"message": f"It is {order}.", "done": False}
    if asked.startswith("Shall I"):
        return {"message": "No, I will keep it." if "keep" in goal else "Yes, please.", "done": True}
    return {"message": "", "done": True}
