"""Starts `vigilo` as a process of its own, with the timings that this process has.

A new interpreter spends most of a second on imports. So once `use_fork_server` has been called, a process is forked
from a server that has imported everything, unless it needs something that only a new interpreter can give.
"""

import atexit
import json
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from multiprocessing.connection import Connection
from pathlib import Path

import vigilo
from vigilo.__main__ import run
from vigilo.support.timings import TIMINGS

_LAZILY_IMPORTED = ["psycopg", "sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite", "uvloop"]

_server_variables = None


def use_fork_server():
    """The server starts when it is first needed."""
    global _server_variables
    package = Path(vigilo.__file__).parent
    paths = (path.relative_to(package.parent).with_suffix("") for path in sorted(package.rglob("[a-z]*.py")))
    own = [".".join(path.parts) for path in paths if {"migrations", "starter", "wasm"}.isdisjoint(path.parts)]
    # Each copy imports this process's main script again, which imports pytest.
    multiprocessing.set_forkserver_preload([*own, *_LAZILY_IMPORTED, "pytest"])
    _server_variables = _interpreter_variables(os.environ)


def launch(words, *, cwd, env, fresh=False, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options):
    """Takes `Popen`'s options, and gives a `Popen` or its like. `fresh` asks for a new interpreter."""
    if not (fresh or options) and _interpreter_variables(env) == _server_variables:
        return Forked(words, cwd, env, stdout, stderr)
    command = [sys.executable, "-P", __file__, json.dumps(asdict(TIMINGS)), *words]
    return subprocess.Popen(command, cwd=cwd, env=env, stdout=stdout, stderr=stderr, **{"encoding": "utf-8", **options})


def _interpreter_variables(env):
    """Python reads these only as it starts."""
    return {name: value for name, value in env.items() if name.startswith(("PYTHON", "LANG", "LC_"))}


class Forked:
    """As much of `Popen` as the tests use."""

    def __init__(self, words, cwd, env, stdout, stderr):
        self.stdout, out = _stream(stdout)
        self.stderr, err = (None, out) if stderr == subprocess.STDOUT else _stream(stderr)
        arguments = (words, asdict(TIMINGS), cwd, env, out, err)
        self._process = multiprocessing.get_context("forkserver").Process(target=_in_fork, args=arguments, daemon=True)
        with out, err:
            self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        for pipe in filter(None, (self.stdout, self.stderr)):
            pipe.close()
        self.wait()

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("vigilo", timeout)
        return self.returncode

    def communicate(self, timeout=None):
        readers = ThreadPoolExecutor()
        texts = [pipe and readers.submit(pipe.read) for pipe in (self.stdout, self.stderr)]
        readers.shutdown(wait=False)
        try:
            self.wait(timeout)
        finally:
            self.kill()
        return tuple(text and text.result(timeout) for text in texts)

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _stream(target):
    """The end that the test reads, if there is one, and the end that the process writes, in a form that can be sent."""
    if target != subprocess.PIPE:
        return None, Connection(os.dup(target.fileno()))
    read, written = os.pipe()
    return open(read, encoding="utf-8"), Connection(written)


def _in_fork(words, timings, cwd, env, out, err):
    with out, err:
        os.dup2(out.fileno(), 1)
        os.dup2(err.fileno(), 2)
    # The inherited streams remember what kind of file they were opened on.
    sys.stdout, sys.stderr = (open(number, "w", buffering=1, encoding="utf-8", closefd=False) for number in (1, 2))  # noqa: SIM115
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    try:
        _run(words, timings)
    finally:
        # multiprocessing ends the copy without them, and one of them ends the evaluators' processes.
        atexit._run_exitfuncs()


def _run(words, timings):
    for name, secs in timings.items():
        setattr(TIMINGS, name, secs)
    sys.argv = ["vigilo", *words]
    run()


if __name__ == "__main__":
    _run(sys.argv[2:], json.loads(sys.argv[1]))
