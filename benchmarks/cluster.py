"""Measures workers against throwaway servers and a mock agent, all on this machine.

python -m benchmarks.cluster [scale] [saturation] [history] [memory] [reaction]
"""

import argparse
import os
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

import psutil

from benchmarks import workload
from tests.cluster.agents import Metered
from tests.helpers.cluster import Cluster, TemporalServer
from tests.helpers.postgres import Postgres
from tests.helpers.project import cases, profile
from tests.helpers.server import Server
from tests.helpers.waiting import until
from vigilo.cluster.client import create
from vigilo.runner.prepare.request import Observer, Request
from vigilo.store.engine.database import Store


class Bench(Cluster):
    def start_workers(self, count, concurrency):
        workers = [self.worker("--concurrency", concurrency) for _ in range(count)]
        for worker in workers:
            self.await_log(worker, "is ready")
        return workers

    def submit(self, url, case_count, chunk_size=100):
        profile, dataset = workload.profile(self.folder, url), workload.jsonl_dataset(self.folder, case_count)
        with Store(self.database_url) as store:
            request = Request(profile=str(profile), dataset=str(dataset))
            return create(store, self.temporal.address, request, Observer(), chunk_size=chunk_size).run_id

    def time_to_pass(self, each_poll=lambda: None):
        """Seconds from now until the gate was decided."""
        began = time.time()
        while self.query("SELECT 1 FROM runs WHERE gate_status = 'unknown'"):
            each_poll()
            time.sleep(1)
        run = self.status()
        assert run["gate_status"] == "pass", run
        return datetime.fromisoformat(run["finished_at"]).timestamp() - began

    def cpu_secs(self, workers):
        server = psutil.Process(int(self.postgres.pid_file.read_text().split()[0]))
        parts = {
            "workers": [psutil.Process(worker.pid) for worker in workers],
            "PostgreSQL": [server, *server.children()],
            "Temporal": [psutil.Process(self.temporal.process.pid)],
        }
        return {name: sum(map(cpu_of, processes)) for name, processes in parts.items()}


def cpu_of(process):
    try:
        return sum(process.cpu_times()[:4])
    except psutil.NoSuchProcess:
        return 0


@contextmanager
def fresh_bench():
    with (
        Postgres(fsync=True) as postgres,
        TemporalServer() as temporal,
        tempfile.TemporaryDirectory() as folder,
        closing(Bench(Path(folder), postgres.new_store(), temporal)) as bench,
    ):
        bench.postgres = postgres
        yield bench


def scale(agent_url, _cases):
    rates = {}
    for count in (1, 2, 4):
        with fresh_bench() as bench:
            bench.start_workers(count, 16)
            bench.submit(f"{agent_url}/200", 4800)
            rates[count] = 4800 / bench.time_to_pass()
        print(f"{count} workers, 16 calls each, 200 ms: {rates[count]:.0f} cases/s, {rates[count] / rates[1]:.2f}x")


def saturation(agent_url, _cases):
    with fresh_bench() as bench:
        workers = bench.start_workers(2, 128)
        bench.submit(f"{agent_url}/0", 40_000)
        before = bench.cpu_secs(workers)
        print(f"2 workers, 128 calls each, no delay: {40_000 / bench.time_to_pass():.0f} cases/s")
        for name, secs in bench.cpu_secs(workers).items():
            print(f"  {name}: {(secs - before[name]) / 40:.2f} ms CPU a case")


def history(agent_url, _cases):
    """As many chunks as a million cases have."""
    with fresh_bench() as bench:
        bench.start_workers(2, 8)
        run_id = bench.submit(f"{agent_url}/0", 10_000, chunk_size=1)
        print(f"10,000 chunks of one case: {10_000 / bench.time_to_pass():.0f} chunks/s")
        print_histories(bench, run_id)


def memory(agent_url, case_count):
    with fresh_bench() as bench:
        workers, began = bench.start_workers(2, 128), time.time()
        run_id = bench.submit(f"{agent_url}/0", case_count)
        print(f"{case_count:,} cases: queued in {time.time() - began:.0f} s")
        sizes = []
        secs = bench.time_to_pass(lambda: sizes.append(max(psutil.Process(w.pid).memory_info().rss for w in workers)))
        tenths = [max(sizes[: len(sizes) * tenth // 10 + 1]) >> 20 for tenth in range(1, 11)]
        print(f"  {case_count / secs:.0f} cases/s; the larger worker's peak MiB by each tenth of the time: {tenths}")
        print(f"  {bench.query('SELECT pg_database_size(current_database())')[0][0] / case_count:.0f} bytes a case")
        print_histories(bench, run_id)


def reaction(_agent_url, _cases):
    agent = Metered(allowed=0)
    with fresh_bench() as bench, closing(Server(agent)) as server:
        (first,) = bench.start_workers(1, 8)
        bench.write(profile(server.url), cases(100))
        run_id = bench.create()
        agent.await_waiting(8)
        bench.start_workers(1, 8)
        first.kill()
        killed = time.monotonic()
        until(lambda: agent.calls.total() > 8)
        print(f"A killed worker's chunk is taken up after {time.monotonic() - killed:.1f} s")
        cancelled = time.monotonic()
        bench.vigilo("run", "cancel", run_id)
        until(lambda: not agent.waiting.total())
        print(f"Calls end {time.monotonic() - cancelled:.1f} s after a cancel")


def print_histories(bench, run_id):
    histories = [each.events for each in bench.temporal.histories(run_id)]
    events, size = max(map(len, histories)), max(sum(event.ByteSize() for event in each) for each in histories)
    print(f"  {len(histories)} histories, the longest of {events:,} events and {size / 2**20:.1f} MiB")


def main():
    parts = {part.__name__: part for part in (scale, saturation, history, memory, reaction)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--cases", type=int, default=1_000_000, help="for `memory`")
    arguments = parser.parse_args()
    with workload.mock_agent() as agent_url:
        for name in arguments.parts:
            print(f"{name} ({os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} before)", flush=True)
            parts[name](agent_url, arguments.cases)


if __name__ == "__main__":
    main()
