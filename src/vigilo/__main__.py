"""The `vigilo` program."""

import gc
import sys


def run() -> None:
    # Imports and runs make many objects and few cycles, so the collector's default pace only costs time.
    gc.set_threshold(50_000, 20, 20)
    from vigilo.cli import main

    code = main(sys.argv[1:])
    # Python would search every loaded module for cycles on its way out.
    gc.freeze()
    sys.exit(code)


if __name__ == "__main__":
    run()
