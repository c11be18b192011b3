"""The child's side: it takes calls from Vigilo while others are under way, and leaves a stack behind if it dies."""

import faulthandler
import os
import pickle
import signal
import struct
import threading
from contextlib import suppress
from contextvars import copy_context
from io import BufferedReader
from typing import BinaryIO, NoReturn, cast

from vigilo.isolation.call_runner import CallRunner, Report, Work
from vigilo.isolation.child import is_fork, loaded

LENGTH = struct.Struct("!Q")
"""This comes before each report, so that Vigilo can read without waiting."""
DUMP_SIGNAL = signal.SIGQUIT
"""This makes the child dump every thread's stack, even while native code holds the GIL."""
KEY = 0
"""The function is loaded under this key."""


def serve(requests: BufferedReader, replies: BinaryIO, concurrency: int) -> None:
    writing = threading.Lock()

    def send(report: Report) -> None:
        message = pickle.dumps(report)
        with writing, suppress(OSError, ValueError):  # Vigilo has closed the pipe, and needs no more.
            replies.write(LENGTH.pack(len(message)) + message)
            replies.flush()

    def take_requests() -> None:
        try:
            while requests.peek(1):
                runner.handle(pickle.load(requests))
        finally:
            runner.stop()

    runner = CallRunner(cast(Work, loaded(KEY)), send, copy_context())
    # Calls that come one at a time run in the thread that imported the code, which objects such as SQLite's need.
    # Otherwise that thread runs none: a fatal signal that is sent to the process lands there, and must blame no call.
    if concurrency == 1:
        runner.run_here(take_requests)
    else:
        runner.start()
        take_requests()


def dump_on_death(path: str) -> None:
    """The thread that crashes the process, or calls `os._exit`, writes its stack first."""
    dump = os.open(path, os.O_WRONLY | os.O_APPEND)
    faulthandler.enable(dump, all_threads=False)
    faulthandler.register(DUMP_SIGNAL, dump)
    os.register_at_fork(after_in_child=faulthandler.disable)
    exit_now = os._exit

    def dump_and_exit(status: int) -> NoReturn:
        if not is_fork():
            faulthandler.dump_traceback(dump, all_threads=False)
        exit_now(status)

    os._exit = dump_and_exit
