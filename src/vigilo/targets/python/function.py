"""A run's functions: found, held to the content that the run began with, imported once, and called."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from vigilo.isolation.child import AS_A_SCRIPT, LoadError
from vigilo.isolation.hosts import ChildHost, Host, OwnProcessHost
from vigilo.isolation.leases import START_ERRORS, HostPool
from vigilo.model.errors import InputError, Problem
from vigilo.model.run import IN_CALLER
from vigilo.policy.identity import digest
from vigilo.targets.base import Fingerprint, Functions, Program
from vigilo.targets.python import importing
from vigilo.targets.python.invoking import Dispatcher, Invoker
from vigilo.targets.python.source import Source, allowed_sources, find_source, parse_reference


class Function:
    """The hosts of one Program."""

    def __init__(self, new_host: Callable[[], Host]) -> None:
        self.spare: ChildHost | None = None
        """The child that imported the function to check it, until the run takes it."""
        self._new_host = new_host
        self._pool: HostPool | None = None

    @asynccontextmanager
    async def open(self, timeout_secs: float, concurrency: int) -> AsyncIterator[HostPool]:
        """Whoever opens it while it is open shares the same hosts, and must leave first."""
        if self._pool:
            yield self._pool
            return
        self._pool = pool = HostPool(self._next_host, timeout_secs, concurrency)
        try:
            yield pool
        finally:
            self._pool = None
            await pool.close()

    def close(self) -> None:
        if spare := self.spare:
            self.spare = None
            spare.discard()

    def _next_host(self) -> Host:
        spare, self.spare = self.spare, None
        return spare or self._new_host()


def fingerprint_of(reference: str, functions: Functions) -> Fingerprint:
    """Imports nothing. Raises InputError if the code cannot be found, has changed, or is not allowed."""
    content_hash = "" if reference.startswith(IN_CALLER) else digest(_source(reference, functions)[0].content)
    return Fingerprint(_key(reference), content_hash, _changed(reference))


def load_function(program: Program, functions: Functions) -> Function:
    """Imports it the first time that it is asked for. Raises InputError, with a `file` if the fault is in the code."""
    if program not in functions.loaded:
        try:
            if program.agent and program.agent.startswith(IN_CALLER):
                functions.loaded[program] = _given(program.agent, functions)
            else:
                functions.loaded[program] = _imported(program, functions)
        except InputError as error:
            functions.loaded[program] = error.problems
    if isinstance(found := functions.loaded[program], tuple):
        raise InputError(*found)
    return found


def start_problem(error: Exception, file: str | None = None) -> Problem:
    """Explains one of START_ERRORS."""
    if isinstance(error, LoadError):
        return cast(Problem, error.details)
    if isinstance(error, OSError):
        return Problem(f"no process could be started for the function: {error}", "Free some memory or processes.")
    return Problem(f"the process that imported the function {error}", AS_A_SCRIPT, file=file)


def _given(reference: str, functions: Functions) -> Function:
    if (given := functions.given) is None or given.reference != reference:
        raise InputError(
            Problem(
                "the agent was a function passed to `run_test`, so no other process can call it to resume or retry",
                "Call `run_test` again. `vigilo run rescore` needs no agent, and works on a run that has ended.",
            )
        )
    work = Dispatcher({(reference, False): Invoker(given.function, reference.removeprefix(IN_CALLER))})
    return Function(partial(OwnProcessHost, work, given.context, given.loop))


def _imported(program: Program, functions: Functions) -> Function:
    keys = [*([(program.agent, False)] if program.agent else []), *((each, True) for each in program.steps)]
    sources = {key: _source(key[0], functions)[0] for key in keys}
    source, working_folder = _source(program.references[0], functions)
    new_host = partial(ChildHost, partial(importing.build, sources, working_folder, dict(program.environ)))
    function = Function(new_host)
    try:
        function.spare = new_host()
        function.spare.load()
    except START_ERRORS as error:
        raise InputError(_from_here(start_problem(error, str(source.path)))) from None
    return function


def _source(reference: str, functions: Functions) -> tuple[Source, Path]:
    """Gives the code, and the folder for it to work in. Nothing is imported until it has passed these checks."""
    if reference not in functions.sources:
        functions.sources[reference] = _find(reference, functions)
    return functions.sources[reference]


def _find(reference: str, functions: Functions) -> tuple[Source, Path]:
    parsed = parse_reference(reference)
    if functions.fingerprints is None:
        functions.folders[reference] = [str(functions.folder.absolute()), str(Path.cwd())]
    elif reference not in functions.folders:
        message = f"the run does not record where `{reference}` is, since its replies came from an export"
        raise InputError(Problem(message, "Retry the run that was exported, or start a new one."))
    folder, working_folder = map(Path, functions.folders[reference])
    if functions.allowed is None:
        found = [find_source(parsed, folder)]
    elif found := allowed_sources(parsed, folder, functions.allowed):
        working_folder = Path.cwd()
    else:
        remedy = f"Start it with `--allow-function {reference}`, or with a longer path that ends in the same way."
        raise InputError(Problem(f"this worker may not call `{reference}`", remedy))
    for source in found:
        if functions.fingerprints is None or functions.fingerprints.get(_key(reference)) == digest(source.content):
            return source, working_folder
    raise InputError(_from_here(replace(_changed(reference), file=str(found[0].path))))


def _key(reference: str) -> str:
    return f"python:{reference}"


def _changed(reference: str) -> Problem:
    return Problem(
        f"the code of `{reference}` is not the code that the run began with", "Restore it, or start a new run."
    )


def _from_here(problem: Problem) -> Problem:
    """Names a file under the current folder as the user would."""
    if problem.file and Path(problem.file).is_relative_to(Path.cwd()):
        return replace(problem, file=str(Path(problem.file).relative_to(Path.cwd())))
    return problem
