"""A run that waits for each attempt's spans, beside one that does not."""

import socket
from functools import partial
from pathlib import Path

from benchmarks import harnesses, workload
from benchmarks.measuring import Cost, in_turns, print_table

_QUIET_SECS = 6


def traces(folder: Path, agent: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def run(count: int, **block: object) -> Cost:
        http = {"url": f"{agent}/200", "headers": {"X-Spans-To": str(port)}}
        return harnesses.vigilo_with(folder, {"http": http, **block}, workload.jsonl_dataset(folder, count), count, 64)

    traced = partial(run, traces={"port": port, "quiet_secs": _QUIET_SECS})
    in_turns("2,000 cases at 200 ms, 64 at once", 3, traced=partial(traced, 2_000), plain=partial(run, 2_000))
    longer = {f"{count:,} traced": traced(count) for count in (5_000, 20_000)}
    print_table("Longer runs", longer)
