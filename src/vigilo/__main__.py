"""The `vigilo` program."""

import atexit
import gc
import os
import signal
import sys
from contextlib import suppress


def _pace_collector() -> None:
    """A run makes many objects and few cycles, and what an import makes is never garbage."""
    module_count = 0

    def spare_imports(phase: str, _details: object) -> None:
        nonlocal module_count
        if phase == "start" and module_count < len(sys.modules):
            module_count = len(sys.modules)
            gc.freeze()

    gc.set_threshold(50_000, 20, 20)
    gc.callbacks.append(spare_imports)


def run() -> None:
    _pace_collector()
    # Python has no stream for a descriptor that was closed, and the next file to be opened would take its number.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115 (it lasts as long as the process)
    # Outside a command there is nothing to save, so Ctrl-C needs no traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda number, _frame: os._exit(128 + number))
    code: int | None = None

    # Registered first, it runs last: after threads have ended and every other handler has run.
    @atexit.register
    def skip_teardown() -> None:
        """Python would go on to take every loaded module apart, which is a twentieth of a short run."""
        if code is not None:
            for stream in (sys.stdout, sys.stderr):
                with suppress(OSError, ValueError):
                    stream.flush()
            os._exit(code)

    from vigilo.cli import main

    sys.exit(code := main(sys.argv[1:]))


if __name__ == "__main__":
    run()
