"""Spans as an exporter sends them, and an agent that exports its own."""

import asyncio
import json

import aiohttp

from tests.helpers.server import free_port
from tests.targets.calling import IDS, client_for, make_case

TOP = "top"
"""As a parent, this stands for Vigilo's own span."""


def span(name, parent=TOP, at=0, **attributes):
    """A name is also the span's id. `__` in an attribute's name is a dot."""
    return {
        "name": name,
        "parent": parent,
        "at": at,
        "attributes": {k.replace("__", "."): v for k, v in attributes.items()},
    }


def tool(name, arguments=None, parent="agent", at=5, id=None, **attributes):
    given = {} if arguments is None else {"gen_ai__tool__call__arguments": json.dumps(arguments)}
    named = {"gen_ai__operation__name": "execute_tool", "gen_ai__tool__name": name}
    return span(id or name, parent, at, **named, **given, **attributes)


def model(name, *calls, parent="agent", at=1, tokens=(20, 5), **attributes):
    parts = [{"type": "tool_call", "name": called, "arguments": arguments} for called, arguments in calls]
    attributes |= {"gen_ai__output__messages": json.dumps([{"parts": parts}])} if calls else {}
    attributes |= (
        {"gen_ai__usage__input_tokens": tokens[0], "gen_ai__usage__output_tokens": tokens[1]} if tokens else {}
    )
    return span(name, parent, at, gen_ai__operation__name="chat", **attributes)


def export_of(spans, traceparent):
    _, trace_id, top_id, _ = traceparent.split("-")

    def id_of(name):
        return top_id if name == TOP else name.encode().hex().ljust(16, "0")[:16]

    def written(each):
        values = {
            k: {"intValue": str(v)} if isinstance(v, int) else {"stringValue": v} for k, v in each["attributes"].items()
        }
        return {
            "traceId": trace_id,
            "spanId": id_of(each["name"]),
            "parentSpanId": id_of(each["parent"]),
            "name": each["name"],
            "startTimeUnixNano": str(each["at"] * 10**6),
            "endTimeUnixNano": (each["at"] + 1) * 10**6,
            "attributes": [{"key": key, "value": value} for key, value in values.items()],
        }

    return {"resourceSpans": [{"scopeSpans": [{"spans": list(map(written, spans))}]}]}


class TracedAgent:
    """`batches(received)` gives what it exports for a call: lists of spans, and numbers of seconds to wait.

    What comes before the first wait is exported before the reply.
    """

    def __init__(self, serve, batches, reply="Done.", **traces):
        self.traces = {"port": free_port(), "quiet_secs": 0.05, "timeout_secs": 20} | traces
        self.batches, self.reply, self._later = batches, reply, []
        self.server = serve(self.handle)
        self.block = {"http": {"url": self.server.url}, "traces": self.traces}

    async def post(self, **content):
        url = f"http://127.0.0.1:{self.traces['port']}/v1/traces"
        async with aiohttp.ClientSession() as session, session.post(url, **content) as response:
            return response.status

    async def handle(self, received):
        batches, parent = list(self.batches(received)), received.headers["traceparent"]
        while batches and not isinstance(batches[0], float):
            await self._export([batches.pop(0)], parent)
        self._later.append(asyncio.create_task(self._export(batches, parent)))
        return self.reply

    async def _export(self, batches, parent):
        for batch in batches:
            if isinstance(batch, float):
                await asyncio.sleep(batch)
            else:
                await self.post(**(batch if isinstance(batch, dict) else {"json": export_of(batch, parent)}))

    async def attempt(self, case=None, **fields):
        async with client_for(self.server.url, traces=self.traces, **fields) as client:
            return await client.attempt(case or make_case(), IDS)


def traced(serve, *batches, **options):
    return TracedAgent(serve, lambda _: batches, **options)
