"""Projects whose agent is a Python function."""

from textwrap import dedent

from tests.helpers.project import EXACT_MATCH, case, profile

# `log` notes a line in a file, and `meet` waits until that many different lines are there.
PRELUDE = """
import asyncio, ctypes, os, signal, sys, threading, time
HERE = os.path.dirname(__file__)
def lines(name):
    path = os.path.join(HERE, name)
    return open(path).read().splitlines() if os.path.exists(path) else []
def log(name, line):
    with open(os.path.join(HERE, name), "a") as file:
        file.write(f"{line}\\n")
def meet(name, count):
    while len(set(lines(name))) < count:
        time.sleep(0.01)
log("imports", os.getpid())
"""


def function_profile(reference="app.py:answer", evaluators=(EXACT_MATCH,), *, agent=None, **fields):
    named = {"provider": "local", "name": "function", **({"python": reference} if reference else {}), **(agent or {})}
    return profile("", evaluators, **fields) | {"agent": named}


def write_function(project, source, inputs=("a",), evaluators=(EXACT_MATCH,), *, agent=None, **defaults):
    """Each input is a whole case, or a text that is expected back. By default a failed attempt is the last."""
    project.save("app.py", PRELUDE + dedent(source))
    listed = [each if isinstance(each, dict) else case(n, input=each, expected=each) for n, each in enumerate(inputs)]
    project.write(
        function_profile(evaluators=evaluators, agent=agent, defaults={"max_attempts": 1, **defaults}), listed
    )


def logged(project, name):
    path = project.folder / name
    return path.read_text().splitlines() if path.exists() else []


def only_attempt(execution):
    [attempt] = execution["attempts"]
    return attempt
