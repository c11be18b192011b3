"""An agent that costs next to nothing, so that only the harness is measured. It prints its port.

`POST /N` answers after N ms, `POST /spread` after 10 ms to 2 s, and `POST /text` at once, with its JSON inside a text.
`GET /` gives each delayed call's start and end, once.
"""

import asyncio
import json
import random
import re
import time

import uvloop

LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
CALLS: list[tuple[float, float]] = []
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


async def main() -> None:
    server = await asyncio.get_running_loop().create_server(Agent, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main())
