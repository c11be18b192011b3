"""Vigilo from Python: in a test, a script or a notebook."""

import asyncio
import json
import os
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import copy_context
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias, TypedDict, Unpack

from vigilo.loading.documents.sources import DatasetSource, Source
from vigilo.model.errors import InputError, Problem, suggest
from vigilo.model.execution import Execution, Verdict
from vigilo.model.limits import DEFAULT_CONCURRENCY
from vigilo.model.run import IN_CALLER, RunDocument
from vigilo.report.files import write_reports
from vigilo.report.run_summary import headline
from vigilo.report.view import Commands, Executions, ExportedExecutions, RunView, StoredExecutions
from vigilo.runner.commands import test
from vigilo.runner.prepare.past_runs import find_run
from vigilo.runner.prepare.request import Controls, Observer, Request, check_positive
from vigilo.store.engine.database import Store
from vigilo.support.scrubbing import OUTPUT
from vigilo.targets.base import GivenFunction

FilePath: TypeAlias = str | os.PathLike[str]


class Run(RunDocument):
    """The run document's fields, with `passed` and `executions()`."""

    # Not a field, so that `dataclasses.asdict` gives the run document.
    __slots__ = ("_view",)
    _view: RunView

    def executions(self) -> Iterator[Execution]:
        """Streamed, in dataset order, with the fields that `vigilo run export` writes."""
        source = self._view.executions
        try:
            yield from source.scan()
        finally:
            if isinstance(source, StoredExecutions):
                source.store.close()

    def __bool__(self) -> bool:
        # Otherwise `assert run_test(…)` would pass whatever the gate said.
        return self.passed

    def __repr__(self) -> str:
        _, word, sentence = headline(self._view)
        return f"<Run {self.short_id} {word}: {sentence}>"


class Options(TypedDict, total=False):
    """Those of `vigilo run test`, under the same names, and `agent`: a function to call in this process."""

    agent: Callable[..., Any] | None
    label: str | None
    trials: int | None
    baseline: Run | FilePath | None
    set: Mapping[str, Any] | Sequence[str] | None
    tag: Sequence[str] | None
    case: Sequence[str] | None
    sample: int | None
    map: Mapping[str, str] | Sequence[str] | None
    encoding: str | None
    concurrency: int | None
    start_agent: str | None
    junit: FilePath | None
    markdown: FilePath | None
    html: FilePath | None
    database_url: str | None


_TEXT, _PATH, _LIST = ((str,), "text"), ((str, os.PathLike), "a path"), ((Collection,), "text or a list")
# What each argument may be, beside None. The rest are checked as the command's are.
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(("encoding", "start_agent", "database_url"), _TEXT),
    **dict.fromkeys(("junit", "markdown", "html"), _PATH),
    **dict.fromkeys(("tag", "case"), _LIST),
    **dict.fromkeys(("set", "map"), ((Collection,), "a mapping")),
    "agent": ((Callable,), "a function. To name a file, use `set={'agent.python': 'app.py:answer'}`"),  # type: ignore[dict-item]
    "baseline": ((Run, str, os.PathLike), "a run, its name or an export's path"),
}


def run_test(profile: Source, dataset: DatasetSource, **options: Unpack[Options]) -> Run:
    """Does what `vigilo run test` does. A failed gate raises nothing: look at `passed`."""
    return _run_test(profile, dataset, options, Observer())


async def run_test_async(profile: Source, dataset: DatasetSource, **options: Unpack[Options]) -> Run:
    """`run_test`, without blocking the loop. Cancelled, it stores what has finished and leaves the run resumable."""
    observer, loop = _Cancellable(), asyncio.get_running_loop()
    running = asyncio.ensure_future(asyncio.to_thread(_run_test, profile, dataset, options, observer, loop))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        observer.cancelled.set()
        with suppress(Exception):
            await running
        raise


def open_run(run: FilePath, *, database_url: str | None = None) -> Run:
    """Reads a run back, by its id, the start of one, a label, `latest` or an export's path."""
    if not isinstance(run, str | os.PathLike):
        raise InputError(Problem(f"the run is of type {type(run).__name__}", "Give its name, or an export's path."))
    _check_options({"database_url": database_url})
    with Store(database_url) as store:
        past = find_run(store, os.fspath(run))
        past.require_whole()
        source: Executions = (
            ExportedExecutions(past.file.absolute()) if past.file else StoredExecutions(store, past.document.run_id)
        )
        return _as_run(RunView(past.document, source))


class _Cancellable(Observer):
    def __init__(self) -> None:
        self.cancelled = threading.Event()

    def progressed(self, verdicts: dict[Verdict, int]) -> None:
        if self.cancelled.is_set():
            raise InterruptedError


def _run_test(
    profile: Source,
    dataset: DatasetSource,
    options: Options,
    observer: Observer,
    loop: asyncio.AbstractEventLoop | None = None,
) -> Run:
    _check_options(options)
    concurrency = options.get("concurrency") or DEFAULT_CONCURRENCY
    controls = Controls(concurrency=concurrency, start_agent=options.get("start_agent"), observer=observer)
    with Store(options.get("database_url")) as store:
        try:
            run = test.run_test(store, _request(profile, dataset, options, loop), controls)
        except InputError as error:
            # A test runner prints it, and it may quote what an evaluator raised as it was loaded.
            error.args = error.problems = tuple(OUTPUT.scrub(list(error.problems), may_be_cut=True))
            raise
        view = RunView(run, StoredExecutions(store, run.run_id), Commands(store.options))
        junit, markdown, html = options.get("junit"), options.get("markdown"), options.get("html")
        write_reports(view, junit=_path(junit), markdown=_path(markdown), html=_path(html))
    return _as_run(view)


def _check_options(options: Options) -> None:
    problems = list(check_positive(concurrency=options.get("concurrency")))
    for name, value in options.items():
        if name not in Options.__annotations__:
            problems.append(Problem(f"unknown option `{name}`", suggest(name, Options.__annotations__)))
        elif value is not None and name in _TYPES and not isinstance(value, _TYPES[name][0]):
            problems.append(Problem(f"`{name}` is of type {type(value).__name__}", f"Give {_TYPES[name][1]}."))
    if problems:
        raise InputError(*problems)


def _request(
    profile: Source, dataset: DatasetSource, options: Options, loop: asyncio.AbstractEventLoop | None
) -> Request:
    baseline, overrides, mappings = options.get("baseline"), options.get("set"), options.get("map")
    if isinstance(baseline, Run):
        source = baseline._view.executions
        baseline = source.path if isinstance(source, ExportedExecutions) else baseline.run_id
    if isinstance(overrides, Mapping):
        overrides = [_override(key, value) for key, value in overrides.items()]
    if isinstance(mappings, Mapping):
        mappings = [f"{key}={value}" for key, value in mappings.items()]
    return Request(
        profile=profile,
        dataset=dataset,
        label=options.get("label"),
        trials=options.get("trials"),
        baseline=None if baseline is None else os.fspath(baseline),
        overrides=_listed(overrides),
        tags=_listed(options.get("tag")),
        cases=_listed(options.get("case")),
        sample=options.get("sample"),
        mappings=_listed(mappings),
        encoding=options.get("encoding"),
        agent=None if (function := options.get("agent")) is None else _given(function, loop),
    )


def _given(function: Callable[..., Any], loop: asyncio.AbstractEventLoop | None) -> GivenFunction:
    name = getattr(function, "__name__", type(function).__name__)
    return GivenFunction(f"{IN_CALLER}{name}", function, copy_context(), loop)


def _override(key: str, value: object) -> str:
    try:
        written = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=os.fspath)
    except (TypeError, ValueError):
        raise InputError(Problem(f"`set` gives `{key}` a value that JSON lacks", "Give a JSON value.")) from None
    return f"{key}={written}"


def _listed(values: Sequence[str] | None) -> list[str]:
    return [values] if isinstance(values, str) else [str(value) for value in values or ()]


def _path(file: FilePath | None) -> Path | None:
    return None if file is None else Path(file)


def _as_run(view: RunView) -> Run:
    run = Run(**{each.name: getattr(view.document, each.name) for each in fields(RunDocument)})
    run._view = view
    return run
