"""The `vigilo` program."""

import gc
import sys


def run() -> None:
    # Imports and runs make many objects and few cycles, so the collector's default pace only costs time.
    gc.set_threshold(50_000, 20, 20)
    from vigilo.cli import main

    sys.exit(main(sys.argv[1:]))


if __name__ == "__main__":
    run()
