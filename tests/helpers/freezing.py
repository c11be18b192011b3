"""Freezes a throwaway PostgreSQL server, which then keeps its connections open and answers none."""

from contextlib import contextmanager, suppress

import psutil

from tests.helpers.waiting import until


@contextmanager
def frozen(postgres):
    server = psutil.Process(int(postgres.pid_file.read_text().split()[0]))
    server.suspend()
    until(lambda: server.status() == psutil.STATUS_STOPPED)
    processes = [server, *server.children()]
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()
