"""Agents whose pace the test sets, so that nothing depends on how fast the machine is."""

import asyncio
import math
from collections import Counter

from tests.helpers.project import echo
from tests.helpers.waiting import until


class Metered:
    """Answers only `allowed` calls in all. Later ones wait for it to be raised."""

    def __init__(self, allowed=math.inf):
        self.allowed = allowed
        self.answered = 0
        self.calls = Counter()
        self.waiting = Counter()
        """By the `X-Worker` header."""

    async def __call__(self, received):
        worker = received.headers.get("X-Worker")
        self.calls[received.body["input"]] += 1
        self.waiting[worker] += 1
        try:
            while self.answered >= self.allowed:  # noqa: ASYNC110 (the test's thread raises it)
                await asyncio.sleep(0.01)
        finally:
            self.waiting[worker] -= 1
        self.answered += 1
        return echo(received)

    def await_waiting(self, count):
        until(lambda: self.answered >= self.allowed and self.waiting.total() >= count)

    def answer(self, count):
        self.allowed += count
        until(lambda: self.answered >= self.allowed)

    def open(self):
        self.allowed = math.inf


def naming_workers(url, **http):
    """An `agent` block whose calls say which worker made them."""
    return {"http": {"url": url, "headers": {"X-Worker": "${WORKER}"}, **http}}


def named_worker(cluster, name, *options):
    return cluster.worker("--allow-env", "WORKER", *options, env={"WORKER": name})
