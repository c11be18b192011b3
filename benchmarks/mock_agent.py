"""An agent that costs next to nothing, so that only the harness is measured. It prints its port.

`POST /N` answers after N ms, `POST /spread` after 10 ms to 2 s, and `POST /text` at once, with its JSON inside a text.
`GET /` gives each delayed call's start and end, once. A call with a `traceparent` is followed by four spans, which go
in batches to the port in its `X-Spans-To`.
"""

import asyncio
import json
import random
import re
import time
from urllib.request import Request, urlopen

import uvloop
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
CALLS: list[tuple[float, float]] = []
TRACE = re.compile(rb"traceparent: 00-(\w+)-(\w+)")
SPANS_TO = re.compile(rb"X-Spans-To: (\d+)")
TRACES: list[tuple[bytes, bytes, int]] = []
CHANCE = random.Random(1)


class Agent(asyncio.Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:
        self.send, self.unread = transport.write, b""

    def data_received(self, data: bytes) -> None:
        self.unread += data
        head, whole_head, body = self.unread.partition(b"\r\n\r\n")
        length = LENGTH.search(head)
        if not whole_head or len(body) < (int(length[1]) if length else 0):
            return
        self.unread = b""
        method, path, _ = head.split(b" ", 2)
        if method == b"GET":
            self.respond(json.dumps(CALLS).encode())
            CALLS.clear()
            return
        reply = b'{"label":"positive"}' if b"love" in body else b'{"label":"negative"}'
        if trace := TRACE.search(head):
            asyncio.get_running_loop().call_later(0.2, TRACES.append, (*trace.groups(), int(SPANS_TO.search(head)[1])))
        if path == b"/text":
            self.respond(json.dumps({"text": reply.decode()}).encode())
        elif delay := 0.01 * 200 ** CHANCE.random() if path == b"/spread" else int(path[1:]) / 1000:
            asyncio.get_running_loop().call_later(delay, self.respond_late, reply, time.monotonic())
        else:
            self.respond(reply)

    def respond_late(self, reply: bytes, asked_at: float) -> None:
        CALLS.append((asked_at, time.monotonic()))
        self.respond(reply)

    def respond(self, body: bytes) -> None:
        self.send(
            b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        )


def export_of(traces: list[tuple[bytes, bytes, int]]) -> bytes:
    data = TracesData()
    spans = data.resource_spans.add().scope_spans.add().spans
    for trace_id, parent_id, _ in traces:
        for number, operation in enumerate(("invoke_agent", "chat", "execute_tool", "chat")):
            parent = bytes(7) + b"\1" if number else bytes.fromhex(parent_id.decode())
            span = spans.add(
                trace_id=bytes.fromhex(trace_id.decode()), span_id=(number + 1).to_bytes(8), parent_span_id=parent
            )
            span.name, span.start_time_unix_nano, span.end_time_unix_nano = operation, number, number + 1
            for key, value in {
                "operation.name": operation,
                "tool.call.arguments": "{}",
                "input.messages": "x" * 500,
            }.items():
                span.attributes.add(key=f"gen_ai.{key}").value.string_value = value
    return data.SerializeToString()


async def export() -> None:
    while True:
        await asyncio.sleep(0.1)
        if batch := TRACES.copy():
            TRACES.clear()
            request = Request(f"http://127.0.0.1:{batch[0][2]}/v1/traces", export_of(batch))
            await asyncio.to_thread(urlopen, request)


async def main() -> None:
    server = await asyncio.get_running_loop().create_server(Agent, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.gather(server.serve_forever(), export())


if __name__ == "__main__":
    uvloop.run(main())
