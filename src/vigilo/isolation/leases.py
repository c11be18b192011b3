"""Which host each attempt gets. All share one, except those that have to be run apart to tell which is at fault."""

import asyncio
from collections.abc import Callable
from typing import Literal, Self, TypeAlias

from vigilo.isolation.child import ChildGoneError, LoadError
from vigilo.isolation.hosts import Crashed, Host, Interrupted, Outcome, TimedOut

START_ERRORS = (LoadError, ChildGoneError, OSError)

_MAX_APART = 8
"""Each host may be a whole interpreter, so a high concurrency must not fill the memory with them."""
_MAX_SHARED_RESTARTS = 2
"""An attempt that has been a bystander this often is run apart, so that every attempt comes to an end."""

_Placement: TypeAlias = Literal["shared", "apart", "new"]
"""A host that is apart runs one attempt at a time. A new one has run no other before."""


class HostPool:
    """Starts hosts as they are needed, and closes those that are needed no more."""

    def __init__(
        self, new_host: Callable[[], Host], timeout_secs: float, concurrency: int, warn: Callable[[str], None]
    ) -> None:
        self.slots = asyncio.Semaphore(concurrency)
        self.culprits: set[str] = set()
        """The attempts under these keys have harmed a host before, so they start apart."""
        self._new_host, self._settings = new_host, (timeout_secs, concurrency, warn)
        self._shared: Host | None = None
        self._users: dict[Host, int] = {}
        self._starting = asyncio.Lock()
        self._apart_slots = asyncio.Semaphore(_MAX_APART)
        self._apart_count = 0
        self._closing: set[asyncio.Task[None]] = set()

    async def take(self, placement: _Placement) -> Host:
        """Raises one of START_ERRORS if a host was needed, and could not be started."""
        if placement == "shared":
            return await self._take(placement)
        self._apart_count += 1
        try:
            await self._apart_slots.acquire()
            try:
                return await self._take(placement)
            except BaseException:
                self._apart_slots.release()
                raise
        finally:
            self._apart_count -= 1

    def give_back(self, host: Host, placement: _Placement) -> None:
        self._users[host] -= 1
        if placement != "shared":
            self._apart_slots.release()
        self._close_unneeded()

    async def close(self) -> None:
        for host in list(self._users):
            self._close(host)
        await asyncio.gather(*self._closing)

    async def _take(self, placement: _Placement) -> Host:
        if not (host := self._free(placement)):
            # Hosts start one at a time, since processes that all start at once all start late.
            async with self._starting:
                host = self._free(placement) or await self._start(placement)
        self._users[host] += 1
        host.lease_count += 1
        return host

    def _free(self, placement: _Placement) -> Host | None:
        if placement == "shared":
            return None if self._shared is None or self._shared.is_retired else self._shared
        idle = (host for host, users in self._users.items() if not (users or host.is_retired or host is self._shared))
        return next(idle, None) if placement == "apart" else None

    async def _start(self, placement: _Placement) -> Host:
        self._close_unneeded()
        had_rivals = bool(self._users or self._closing)
        try:
            await (host := self._new_host()).open(*self._settings)
        except START_ERRORS:
            if not had_rivals:
                raise
            # Importing the code may take what only one process can have, such as a port or the lock on a file.
            await self._drain()
            return await self._start(placement)
        self._users[host] = 0
        if placement == "shared":
            self._shared = host
        return host

    async def _drain(self) -> None:
        for host in self._users:
            host.is_retired = True
        self._close_unneeded()
        while self._users or self._closing:  # noqa: ASYNC110 (this is rare, and waits for whole attempts)
            await asyncio.sleep(0.02)

    def _close_unneeded(self) -> None:
        for host, users in list(self._users.items()):
            if not users and (host.is_retired or not (host is self._shared or self._apart_count)):
                self._close(host)

    def _close(self, host: Host) -> None:
        del self._users[host]
        self._closing.add(closing := asyncio.create_task(host.close()))
        closing.add_done_callback(self._closing.discard)


class Lease:
    """Keeps the calls of one attempt on one host. If `was_interrupted`, enter it again and make them all again."""

    def __init__(self, pool: HostPool, key: str) -> None:
        """`key` is the same for all attempts that would do the same."""
        self.was_interrupted = False
        self._pool, self._key = pool, key
        self._host: Host | None = None
        self._placement: _Placement = "apart" if key in pool.culprits else "shared"
        self._is_suspect, self._restart_count = False, 0

    async def __aenter__(self) -> Self:
        if self.was_interrupted:
            self._restart_count += 1
            if self._placement != "shared":
                self._placement = "new"
            elif self._is_suspect or self._restart_count > _MAX_SHARED_RESTARTS:
                self._placement = "apart"
        self.was_interrupted = False
        await self._pool.slots.acquire()
        return self

    async def __aexit__(self, *_: object) -> None:
        if host := self._host:
            self._host = None
            self._pool.give_back(host, self._placement)
        self._pool.slots.release()

    async def get_ready(self) -> Host:
        """Waits for a host, which is no part of a call's time. Raises one of START_ERRORS."""
        self._host = self._host or await self._pool.take(self._placement)
        return self._host

    async def run(self, argument: object) -> Outcome:
        outcome = await (await self.get_ready()).call(argument)
        if isinstance(outcome, Interrupted):
            self.was_interrupted, self._is_suspect = True, outcome.is_suspect
        elif isinstance(outcome, Crashed) or (isinstance(outcome, TimedOut) and outcome.disturbed_others):
            self._pool.culprits.add(self._key)
        return outcome
