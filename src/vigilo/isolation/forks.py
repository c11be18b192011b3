"""An evaluator may fork. The copy is the evaluator's own, and takes no part in the talk with Vigilo."""

import os
import signal
import sys
import threading
import traceback

_STOPS = (signal.SIGINT, signal.SIGTERM)

_original: int | None = None


def disown_forks(*pipes: int) -> None:
    """From now on a copy of this process holds none of `pipes`, and can be stopped as any process can."""
    global _original
    if sys.platform == "win32":
        return
    _original = os.getpid()
    forking = threading.local()
    held = list(pipes)

    def hold_stops() -> None:
        # One that reached the copy while it still had this process's handlers would be lost.
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)

    def release_stops() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def let_go() -> None:
        # Only the first copy does this, since its own copies may have put the numbers to another use.
        if held:
            nothing = os.open(os.devnull, os.O_RDWR)
            while held:
                os.dup2(nothing, held.pop(), inheritable=False)
            os.close(nothing)
        for stop in _STOPS:
            if signal.getsignal(stop) is _carry_on:
                signal.signal(stop, signal.default_int_handler if stop == signal.SIGINT else signal.SIG_DFL)
        release_stops()

    os.register_at_fork(before=hold_stops, after_in_parent=release_stops, after_in_child=let_go)


def ignore_stops() -> None:
    """Vigilo alone ends this process, so a signal sent to the whole job is never taken for an evaluator's crash."""
    for stop in _STOPS:
        signal.signal(stop, _carry_on)


def end_if_fork(error: BaseException | None = None) -> None:
    """A copy that leaves the evaluator's code exits as a script would, since the evaluator may check its status."""
    if _original is None or os.getpid() == _original:
        return
    status = 1
    try:
        if error is None:
            status = 0
        elif isinstance(error, SystemExit) and isinstance(error.code, int | None):
            status = (error.code or 0) & 0xFF
        else:
            traceback.print_exception(error)
    finally:
        os._exit(status)


def _carry_on(*_: object) -> None:
    """Unlike SIG_IGN, a handler is not passed on to the programs that an evaluator starts."""
