"""A descriptor that is closed twice may be another thread's by the second time, such as the store's or a child's."""

import asyncio
import io
import os
from functools import partial

import pytest
import uvloop

from vigilo.isolation import hosts
from vigilo.targets.python.invoking import Invoker


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_the_pipes_to_a_child_are_closed_exactly_once(monkeypatch, run):
    closings = []

    class Watched(io.FileIO):
        def close(self):
            if not self.closed:
                closings.append(self.closefd + (not os.path.exists(f"/dev/fd/{self.fileno()}")))
            super().close()

    async def open_and_close():
        host = hosts.ChildHost(partial(Invoker, str, "str"))
        await host.open(timeout_secs=60, concurrency=2)
        await host.close()

    monkeypatch.setattr(hosts, "FileIO", Watched)
    run(open_and_close())
    assert closings == [1, 1]
