"""Agents for `serve` that misbehave on cue."""

import asyncio
from collections import Counter

from aiohttp import web

from tests.helpers.project import echo


def number_of(received):
    """Of a case made by `project.case`."""
    return int(received.body["input"].split()[-1])


def calls_by_case(server):
    return Counter(map(number_of, server.received))


def status(code, **body):
    return web.json_response(body, status=code)


class Held:
    """Answers `after` calls, and keeps the rest waiting until `release`."""

    def __init__(self, after=0, answer=echo):
        self.allowance = after
        self.waiting = 0
        self._answer = answer

    def release(self, count=10**9):
        self.allowance += count

    async def __call__(self, received):
        self.waiting += 1
        try:
            while self.allowance <= 0:  # noqa: ASYNC110 (another thread releases it)
                await asyncio.sleep(0.005)
        finally:
            self.waiting -= 1
        self.allowance -= 1
        return self._answer(received)
