"""Which host each attempt gets. All share one, except those that have to be run apart to tell which is at fault."""

import asyncio
from collections.abc import Callable
from typing import Self

from vigilo.isolation.call_runner import Raised, Returned
from vigilo.isolation.child import ChildGoneError, LoadError
from vigilo.isolation.hosts import Crashed, Host, Interrupted, TimedOut

START_ERRORS = (LoadError, ChildGoneError, OSError)

_MAX_APART = 8
"""Each host may be a whole interpreter, so a high concurrency must not fill the memory with them."""
_MAX_SHARED_RESTARTS = 2
"""An attempt that has been a bystander this often is run apart, so that every attempt comes to an end."""


class HostPool:
    """Starts hosts as they are needed, and closes those that are needed no more."""

    def __init__(self, new_host: Callable[[], Host], timeout_secs: float, concurrency: int) -> None:
        self.slots = asyncio.Semaphore(concurrency)
        self.culprits: set[str] = set()
        """The attempts under these keys have harmed a host before, so they start apart."""
        self._new_host, self._settings = new_host, (timeout_secs, concurrency)
        self._shared: Host | None = None
        self._users: dict[Host, int] = {}
        self._starting = asyncio.Lock()
        self._apart_slots = asyncio.Semaphore(_MAX_APART)
        self._waiting_count = 0
        """While attempts wait to be run apart, the hosts that others have finished with are kept for them."""
        self._closing: set[asyncio.Task[None]] = set()

    async def take(self, *, apart: bool) -> Host:
        """The host is to be given back. Raises one of START_ERRORS if a new one could not be started."""
        if apart or not (host := self._free(apart)):
            host = await self._wait_for_host(apart)
        self._users[host] += 1
        return host

    def give_back(self, host: Host, *, apart: bool) -> None:
        self._users[host] -= 1
        self._close_unneeded()
        if apart:
            self._apart_slots.release()

    async def _wait_for_host(self, apart: bool) -> Host:
        self._waiting_count += apart
        has_slot = False
        try:
            has_slot = apart and await self._apart_slots.acquire()
            if not (host := self._free(apart)):
                # Hosts start one at a time, since processes that all start at once all start late.
                async with self._starting:
                    host = self._free(apart) or await self._start(apart)
            return host
        except BaseException:
            if has_slot:
                self._apart_slots.release()
            raise
        finally:
            self._waiting_count -= apart

    async def close(self) -> None:
        for host in list(self._users):
            self._close(host)
        await asyncio.gather(*self._closing)

    def _free(self, apart: bool) -> Host | None:
        if not apart:
            return None if self._shared is None or self._shared.is_retired else self._shared
        idle = (host for host, users in self._users.items() if not (users or host.is_retired or host is self._shared))
        return next(idle, None)

    async def _start(self, apart: bool) -> Host:
        self._close_unneeded()
        had_rivals = bool(self._users or self._closing)
        try:
            await (host := self._new_host()).open(*self._settings)
        except START_ERRORS:
            if not had_rivals:
                raise
            # Importing the code may take what only one process can have, such as a port or the lock on a file.
            await self._drain()
            return await self._start(apart)
        self._users[host] = 0
        if not apart:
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
            if not users and (host.is_retired or not (host is self._shared or self._waiting_count)):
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
        self._holds_apart = False
        self._is_apart = key in pool.culprits
        self._interruption_count = 0

    async def __aenter__(self) -> Self:
        self.was_interrupted = False
        await self._pool.slots.acquire()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._leave_host()
        self._pool.slots.release()

    def _leave_host(self) -> None:
        if self._host:
            self._pool.give_back(self._host, apart=self._holds_apart)
            self._host = None

    async def get_ready(self) -> Host:
        """Waits for a host, which is no part of a call's time. Raises one of START_ERRORS."""
        if self._host is None:
            self._host, self._holds_apart = await self._pool.take(apart=self._is_apart), self._is_apart
        return self._host

    async def run(self, argument: object) -> Returned | Raised | TimedOut | Crashed:
        outcome = await (self._host or await self.get_ready()).call(argument)
        if not isinstance(outcome, Interrupted):
            if isinstance(outcome, Crashed) or (self._is_apart and isinstance(outcome, TimedOut)):
                self._pool.culprits.add(self._key)
            return outcome
        # An attempt that has a host to itself has nobody else to blame.
        if not (self._is_apart or self.was_interrupted):
            self.was_interrupted = True
            self._interruption_count += 1
            self._is_apart = outcome.is_suspect or self._interruption_count > _MAX_SHARED_RESTARTS
        return outcome.cause

    async def run_regardless(self, argument: object) -> Returned | Raised | TimedOut | Crashed:
        """Makes a last call that is due even if the host was lost, in which case another host takes it."""
        if self._host and self._host.is_retired and self._host.is_stuck:
            self._leave_host()
        if isinstance(outcome := await (await self.get_ready()).call(argument), Interrupted):
            self._leave_host()
            outcome = await (await self.get_ready()).call(argument)
        return outcome.cause if isinstance(outcome, Interrupted) else outcome
