"""`--start-agent`: the agent as a process that lives no longer than the run."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from yarl import URL

from vigilo.model.errors import InputError, Problem
from vigilo.runner.prepare.bound_profile import BoundProfile
from vigilo.runner.prepare.request import Controls, Observer
from vigilo.support.secrets import Secrets
from vigilo.targets.exporter import exporter_variables
from vigilo.targets.http.credentials import command_credentials

START_PATIENCE_SECS = 300
SLOW_START_SECS = 5
STOP_PATIENCE_SECS = 5
SHOWN_OUTPUT_LINES = 40

# Its input closes when Vigilo dies, even of `kill -9`. Otherwise a stale agent would hold the port against the resume.
_WATCHDOG = f'read _; kill -TERM "-$0" && sleep {STOP_PATIENCE_SECS} && kill -KILL "-$0"'


@contextmanager
def running_agent(bound: BoundProfile, controls: Controls) -> Iterator[None]:
    if controls.start_agent is None:
        yield
        return
    for credential in command_credentials(controls.start_agent):
        bound.secrets.remember(credential)
        bound.secrets.treat_as_key(credential)
    if (http := bound.profile.agent.http) is None:
        raise _refusal("the agent has no `http.url`, so there is no server to start", "Leave out `--start-agent`.")
    url = URL(bound.secrets.resolve(http.url))
    if os.name != "posix":
        raise _refusal("this needs a POSIX system", "Start the agent yourself.")
    if _accepts_connections(url):
        message = f"port {url.port} is open already, so the run could test a stale agent"
        raise _refusal(message, "Stop whatever holds the port, or leave out `--start-agent` to test that.")
    with ExitStack() as started:
        output = started.enter_context(tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace"))
        agent = subprocess.Popen(
            controls.start_agent,
            shell=True,
            env=os.environ | exporter_variables(bound.profile.agent.traces),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        watchdog = started.enter_context(_watchdog(agent.pid))
        started.callback(watchdog.kill)
        started.callback(_stop, agent)
        if failure := _wait_for_port(agent, url, controls.observer):
            remedy = "Check the command, and that it serves the port in `agent.http.url`."
            raise _refusal(f"{failure}{_output_tail(output, bound.secrets)}", remedy)
        yield
        if agent.poll() is not None:
            tail = _output_tail(output, bound.secrets)
            controls.observer.noted(f"The agent exited with status {agent.returncode} during the run{tail}")


def _watchdog(group: int) -> subprocess.Popen[bytes]:
    command, nowhere = ["sh", "-c", _WATCHDOG, str(group)], subprocess.DEVNULL
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True)


def _accepts_connections(url: URL) -> bool:
    with suppress(OSError), socket.create_connection((url.raw_host, url.port or 0), timeout=1):
        return True
    return False


def _wait_for_port(agent: subprocess.Popen[bytes], url: URL, observer: Observer) -> str | None:
    """What went wrong, if anything."""
    began, noted = time.monotonic(), False
    while not _accepts_connections(url):
        waited = time.monotonic() - began
        if agent.poll() is not None:
            return f"the agent exited with status {agent.returncode} before it opened port {url.port}"
        if waited > START_PATIENCE_SECS:
            return f"the agent did not open port {url.port} in {START_PATIENCE_SECS} s"
        if waited > SLOW_START_SECS and not noted:
            observer.noted(f"Waiting for the agent to open port {url.port}…")
            noted = True
        time.sleep(0.02)
    return None


def _output_tail(output: IO[str], secrets: Secrets) -> str:
    output.seek(0)
    lines = str(secrets.scrub_error(output.read())).splitlines()[-SHOWN_OUTPUT_LINES:]
    return "".join([". Its output:", *(f"\n    {line}" for line in lines)]) if lines else ", and it printed nothing"


def _stop(agent: subprocess.Popen[bytes]) -> None:
    import psutil

    # Its process group has the orphans, and its tree has those that left the group.
    family: list[psutil.Process] = []
    if agent.poll() is None:
        family = psutil.Process(agent.pid).children(recursive=True)

    def is_alive(member: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return member.is_running() and member.status() != psutil.STATUS_ZOMBIE
        return False

    for stop in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(agent.pid, stop)
        for member in family:
            with suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(member.pid) != agent.pid:
                    member.send_signal(stop)
        deadline = time.monotonic() + STOP_PATIENCE_SECS
        while (agent.poll() is None or any(map(is_alive, family))) and time.monotonic() < deadline:
            time.sleep(0.01)


def _refusal(message: str, remedy: str) -> InputError:
    return InputError(Problem(message, remedy, file="--start-agent"))
