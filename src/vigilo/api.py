"""Vigilo from Python: in a test, a script or a notebook."""

import asyncio
import io
import json
import os
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeAlias, TypedDict, Unpack

from vigilo.evaluators.base import DECLARED, Evaluator
from vigilo.evaluators.catalog import Entry
from vigilo.evaluators.python.given import GivenEntry
from vigilo.loading.documents.sources import DatasetSource, Source
from vigilo.model.errors import InputError, Problem, suggest
from vigilo.model.execution import Execution, Verdict
from vigilo.model.jsonvalue import shorten
from vigilo.model.limits import DEFAULT_CONCURRENCY, DEFAULT_DATASET, DEFAULT_PROFILE
from vigilo.model.run import IN_CALLER, RunDocument
from vigilo.policy.run_warnings import input_warnings
from vigilo.report.files import write_reports
from vigilo.report.run_summary import headline
from vigilo.report.terminal.problems import print_warning
from vigilo.report.terminal.summary import print_summary
from vigilo.report.text import one_line
from vigilo.report.view import BaselineSources, Commands, Executions, ExportedExecutions, RunView, StoredExecutions
from vigilo.runner.commands import test
from vigilo.runner.prepare.past_runs import find_run
from vigilo.runner.prepare.request import Controls, Observer, Request, check_positive
from vigilo.store.engine.database import Store
from vigilo.support.scrubbing import OUTPUT
from vigilo.targets.base import GivenFunction

FilePath: TypeAlias = str | os.PathLike[str]


class Run(RunDocument):
    """The run document's fields, with `passed`, `executions()` and `assert_passed()`. A notebook draws it."""

    # Not a field, so that `dataclasses.asdict` gives the run document.
    __slots__ = ("_view",)
    _view: RunView

    def executions(self) -> Iterator[Execution]:
        """Streamed, in dataset order, with the fields that `vigilo run export` writes."""
        with self._reading() as view:
            yield from view.executions.scan()

    def assert_passed(self) -> None:
        """Unless the gate passed, raises AssertionError with what `vigilo run test` would have printed."""
        __tracebackhide__ = True  # pytest then points at the caller's line.
        if self.passed:
            return
        account = io.StringIO()
        for warning in input_warnings(self):
            print_warning(warning, account)
        with self._reading() as view:
            print_summary(view, account)
        _, word, sentence = headline(self._view)
        raise AssertionError(OUTPUT.scrub(f"{word}: {one_line(sentence)}\n\n{account.getvalue()}", may_be_cut=True))

    def _repr_html_(self) -> str:
        from vigilo.report.html.notebook import notebook_html

        with self._reading() as view:
            return notebook_html(view)

    @contextmanager
    def _reading(self) -> Iterator[RunView]:
        try:
            # A view remembers its review, and labels may have been added since.
            yield replace(self._view)
        finally:
            if isinstance(source := self._view.executions, StoredExecutions):
                source.store.close()

    def __bool__(self) -> bool:
        # Otherwise `assert run_test(…)` would pass whatever the gate said.
        return self.passed

    def __repr__(self) -> str:
        _, word, sentence = headline(self._view)
        return f"<Run {self.short_id} {word}: {sentence}>"


class Options(TypedDict, total=False):
    """Those of `vigilo run test`, under the same names, and what runs in this process: `agent`, `evaluators`."""

    agent: Callable[..., Any] | None
    evaluators: Sequence[type[Evaluator]] | None
    label: str | None
    trials: int | None
    baseline: Run | FilePath | None
    rescore_baseline: bool | None
    variant: str | None
    set: Mapping[str, Any] | Sequence[str] | None
    tag: Sequence[str] | None
    case: Sequence[str] | None
    sample: int | None
    failed_in: Run | FilePath | None
    max_spend: float | None
    fail_fast: bool | None
    map: Mapping[str, str] | Sequence[str] | None
    encoding: str | None
    sheet: str | None
    no_header: bool | None
    concurrency: int | None
    start_agent: str | None
    junit: FilePath | None
    markdown: FilePath | None
    html: FilePath | None
    database_url: str | None


_TEXT, _PATH, _LIST = ((str,), "text"), ((str, os.PathLike), "a path"), ((Collection,), "text or a list")
# What each argument may be, beside None. The rest are checked as the command's are.
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(("variant", "encoding", "sheet", "start_agent", "database_url"), _TEXT),
    **dict.fromkeys(("junit", "markdown", "html"), _PATH),
    **dict.fromkeys(("tag", "case"), _LIST),
    **dict.fromkeys(("set", "map"), ((Collection,), "a mapping")),
    **dict.fromkeys(("no_header", "rescore_baseline", "fail_fast"), ((bool,), "True or False")),
    "agent": ((Callable,), "a function. To name a file, use `set={'agent.python': 'app.py:answer'}`"),  # type: ignore[dict-item]
    "evaluators": ((list, tuple), "a list of classes"),
    **dict.fromkeys(("baseline", "failed_in"), ((Run, str, os.PathLike), "a run, its name or an export's path")),
}


def run_test(
    profile: Source = DEFAULT_PROFILE, dataset: DatasetSource = DEFAULT_DATASET, **options: Unpack[Options]
) -> Run:
    """Does what `vigilo run test` does. A failed gate raises nothing: look at `passed`."""
    return _run_test(profile, dataset, options, Observer())


async def run_test_async(
    profile: Source = DEFAULT_PROFILE, dataset: DatasetSource = DEFAULT_DATASET, **options: Unpack[Options]
) -> Run:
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
        baselines = BaselineSources(store, _name_of(options.get("baseline")))
        view = RunView(run, StoredExecutions(store, run.run_id), Commands(store.options), baselines=baselines)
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
    overrides, mappings = options.get("set"), options.get("map")
    if isinstance(overrides, Mapping):
        overrides = [_override(key, value) for key, value in overrides.items()]
    if isinstance(mappings, Mapping):
        mappings = [f"{key}={value}" for key, value in mappings.items()]
    return Request(
        profile=profile,
        dataset=dataset,
        label=options.get("label"),
        trials=options.get("trials"),
        baseline=_name_of(options.get("baseline")),
        rescore_baseline=bool(options.get("rescore_baseline")),
        variant=options.get("variant"),
        failed_in=_name_of(options.get("failed_in")),
        max_spend=options.get("max_spend"),
        fail_fast=bool(options.get("fail_fast")),
        overrides=_listed(overrides),
        tags=_listed(options.get("tag")),
        cases=_listed(options.get("case")),
        sample=options.get("sample"),
        mappings=_listed(mappings),
        encoding=options.get("encoding"),
        sheet=options.get("sheet"),
        no_header=bool(options.get("no_header")),
        agent=None if (function := options.get("agent")) is None else _given(function, loop),
        evaluators=_given_classes(options.get("evaluators") or (), loop),
    )


def _name_of(run: Run | FilePath | None) -> str | None:
    if isinstance(run, Run):
        source = run._view.executions
        run = source.path if isinstance(source, ExportedExecutions) else run.run_id
    return None if run is None else os.fspath(run)


def _given(function: Callable[..., Any], loop: asyncio.AbstractEventLoop | None) -> GivenFunction:
    name = getattr(function, "__name__", type(function).__name__)
    return GivenFunction(f"{IN_CALLER}{name}", function, copy_context(), loop)


def _given_classes(classes: Sequence[type[Evaluator]], loop: asyncio.AbstractEventLoop | None) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for each in classes:
        if (ref := DECLARED.get(each) if isinstance(each, type) else None) is None:
            remedy = 'Give the class itself, declared as in `class Polite(vigilo.Evaluator, ref="acme/polite:1.0.0")`.'
            problem = Problem(f"{shorten(repr(each), 80)} is not an evaluator class with a ref", remedy)
        elif ref.startswith("core/"):
            problem = Problem(f"{ref} is in the `core` namespace, which is kept for built-ins", "Use one of your own.")
        elif ref in entries:
            problem = Problem(f"{ref} is given twice", "Give each class its own name or version.")
        else:
            entries[ref] = GivenEntry(each, copy_context(), loop)
            continue
        raise InputError(replace(problem, file="evaluators"))
    return entries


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
