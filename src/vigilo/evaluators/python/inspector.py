"""Asks a child about users' code, so that an import can neither print to, hang nor end Vigilo's own process."""

import threading
from collections.abc import Callable
from typing import TypeVar, cast

from vigilo.evaluators.python import tasks
from vigilo.evaluators.python.imports import File, Plugin
from vigilo.isolation.errors import ChildGoneError
from vigilo.isolation.process import LOAD_TIMEOUT_SECS, Child
from vigilo.model.errors import InputError, Problem

_T = TypeVar("_T")


class Inspector:
    def __init__(self) -> None:
        self._child: Child | None = None
        self._lock = threading.Lock()

    def ask(self, task: Callable[..., _T], code: File | Plugin, *arguments: object) -> _T:
        """The result of `task(code, *arguments)`. Raises InputError."""
        with self._lock:
            if self._child is None or not self._child.is_alive:
                self._child = Child()
            try:
                result, problems = self._child.call(tasks.guarded, task, code, *arguments, timeout=LOAD_TIMEOUT_SECS)
            except ChildGoneError as gone:
                raise InputError(_problem(code, gone)) from None
            except KeyboardInterrupt:
                self._child.kill()
                self._child.close()
                raise
        if problems:
            raise InputError(*problems)
        return cast(_T, result)

    def hand_over(self) -> Child | None:
        """Give away the child, which has done its imports already, unless it is in use."""
        if not self._lock.acquire(blocking=False):
            return None
        child, self._child = self._child, None
        self._lock.release()
        return child


def _problem(code: File | Plugin, gone: ChildGoneError) -> Problem:
    remedy = 'Put code that runs as a script under `if __name__ == "__main__":`, and slow work in `evaluate`.'
    if isinstance(code, Plugin):
        return Problem(f"the process that loaded the entry point {code.target} {gone}", remedy)
    return Problem(f"the process that loaded this evaluator {gone}", remedy, file=str(code.path))
