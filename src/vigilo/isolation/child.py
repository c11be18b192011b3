"""The child's side: it calls each function that Vigilo sends, one at a time, and sends back the result."""

import os
import pickle
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from typing import TypeAlias

from vigilo.evaluators.findings import raised
from vigilo.evaluators.unknown import guarded, lack_in
from vigilo.isolation.forks import disown_forks, end_if_fork, ignore_stops
from vigilo.model.case import AttemptIds, Case
from vigilo.model.finding import Evaluation
from vigilo.model.output import AgentOutput

Evaluate: TypeAlias = Callable[[Case, AgentOutput, AttemptIds], Evaluation]
"""Returns well-formed findings, as `findings.checked` makes them. Whatever it raises becomes an error finding."""

Recipe: TypeAlias = Callable[[], Evaluate]
"""Builds an evaluator, once in each child. It must pickle, as a `functools.partial` of a module's function does."""

SLOW_SECS = 0.002
"""An evaluation this long ends its batch, so that other processes can take the rest."""

_installed: dict[int, Evaluate] = {}


def main(lifeline: int) -> None:
    _die_with_parent(lifeline)
    ignore_stops()
    # An evaluator's prints go to stderr and its reads find nothing, so neither can touch the conversation.
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as replies:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        disown_forks(requests.fileno(), replies.fileno())
        while requests.peek(1):
            number, function, arguments = pickle.load(requests)
            result = function(*arguments)
            for place, reply in enumerate(result if isinstance(result, Generator) else [result]):
                end_if_fork()
                replies.write(pickle.dumps(((number, place), reply)))
                replies.flush()


def install(key: int, recipe: Recipe) -> Evaluation | None:
    """Returns the error, if the evaluator could not be built."""
    try:
        _installed[key] = recipe()
    except BaseException as error:
        end_if_fork(error)
        return raised(error)
    return None


def evaluate(batch: list[tuple[int, bytes]]) -> Iterator[tuple[Evaluation, float]]:
    """The findings and the seconds they took, sent one by one, so that a crash is laid to the case that caused it."""
    for key, question in batch:
        # Each evaluator gets its own copy.
        case, actual, ids = pickle.loads(question)
        handed = guarded(actual)
        started = time.perf_counter()
        try:
            evaluation = _installed[key](case, handed, ids)
        except BaseException as error:
            end_if_fork(error)
            evaluation = raised(error)
        yield lack_in(handed) or evaluation, (secs := time.perf_counter() - started)
        if secs >= SLOW_SECS:
            return


def _die_with_parent(lifeline: int) -> None:
    if sys.platform == "linux":
        import fcntl

        # The kernel kills this process group when the pipe's other end closes, even if native code holds the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        closed_already = select.poll()
        closed_already.register(lifeline)
        if closed_already.poll(0):
            os._exit(1)
    else:
        threading.Thread(target=_outlive_parent_briefly, daemon=True).start()


def _outlive_parent_briefly() -> None:
    import psutil

    try:
        psutil.Process(os.getppid()).wait()
    finally:
        os._exit(1)
