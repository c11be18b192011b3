"""The `vigilo` program."""

import gc
import os
import signal
import sys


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
    from vigilo.cli import main

    code = main(sys.argv[1:])
    # Python would search every loaded module for cycles on its way out.
    gc.freeze()
    sys.exit(code)


if __name__ == "__main__":
    run()
