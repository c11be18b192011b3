"""A real HTTP server on loopback, in a thread of its own, that plays an agent."""

import asyncio
import inspect
import json
import os
import random
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web

_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
# These lie below the range that port 0 draws from. They are shuffled, since two suites may run at once.
_OWN_PORTS = range(10_000 + _WORKER, 32_768, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_PORTS = iter(random.SystemRandom().sample(_OWN_PORTS, len(_OWN_PORTS)))


@dataclass
class Received:
    """A request, as a handler sees it. `body` is parsed if it is JSON."""

    body: object
    request: web.BaseRequest

    @property
    def headers(self):
        return self.request.headers


class Server:
    """`handler(received)` may be async. It returns an aiohttp response, text, or a value to send as JSON."""

    def __init__(self, handler):
        self.handler = handler
        self.received = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._runner = self._wait_for(self._start())
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}/"

    def close(self):
        self._wait_for(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _wait_for(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self):
        runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.05)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        return runner

    async def _handle(self, request):
        content = await request.content.read()
        is_json = content and request.content_type == "application/json"
        received = Received(json.loads(content) if is_json else content, request)
        self.received.append(received)
        answer = self.handler(received)
        if inspect.isawaitable(answer):
            answer = await answer
        if isinstance(answer, web.StreamResponse):
            return answer
        return web.Response(text=answer) if isinstance(answer, str) else web.json_response(answer)


def free_port():
    """The system never gives this port to another socket, and no other test worker is given it either."""
    for port in _PORTS:
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("no port is left")
