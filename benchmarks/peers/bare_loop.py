"""The floor: the calls and the two checks, with nothing validated, retried, stored or reported."""

import asyncio
import json
import sys
from collections.abc import Iterator
from typing import Any

import aiohttp


async def run_pending(session: aiohttp.ClientSession, url: str, cases: Iterator[dict[str, Any]]) -> int:
    passed = 0
    for case in cases:
        async with session.post(url, json={"input": case["input"]}) as response:
            reply = await response.json()
        fits = isinstance(reply, dict) and reply.get("label") in ("positive", "negative")
        passed += fits and reply["label"] == case["expected"]["label"]
    return passed


async def main(url: str, cases: Iterator[dict[str, Any]], concurrency: int) -> None:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        print(sum(await asyncio.gather(*(run_pending(session, url, cases) for _ in range(concurrency)))), "passed")


with open(sys.argv[2], encoding="utf-8") as lines:
    asyncio.run(main(sys.argv[1], map(json.loads, lines), int(sys.argv[3])))
