"""Profiles and cases for runs of recorded replies."""

from tests.helpers.project import EXACT_MATCH, case, profile

TOLERANT = {"min_pass_rate": 0, "max_error_rate": 1}


def recorded(evaluators=(EXACT_MATCH,), *, agent=None, **fields):
    return profile("", evaluators, **fields) | {
        "agent": {"provider": "log", "name": "a", "recorded": True, **(agent or {})}
    }


def answered(*replies, **fields):
    return [case(number, reply=reply, **fields) for number, reply in enumerate(replies)]


def forbids(word, **config):
    config = {"values": [word], "mode": "none", **config}
    return {"ref": "core/contains:1.0.0", "dimension": "safety", "config": config}


def budget(**config):
    return {"ref": "core/budget:1.0.0", "dimension": "budget", "config": config}
