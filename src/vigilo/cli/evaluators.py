"""The `vigilo evaluators` commands."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from vigilo.cli import common as c

if TYPE_CHECKING:
    from vigilo.evaluators.catalog import Catalog


app = c.group("List evaluators, read about one, try one, or publish one.")

Ref = Annotated[str, Argument(metavar="REF", help="An evaluator, such as core/exact-match:1.0.0.")]
EvaluatorPaths = Annotated[
    list[Path] | None,
    Option("--evaluator-path", metavar="PATH", help="A Python file or folder of your own evaluators. Repeatable."),
]


def _value(summary: str, *names: str) -> Any:
    return Option(*names, metavar="VALUE", help=summary)


@app.command("list")
def list_(paths: EvaluatorPaths = None, database_url: c.DatabaseUrl = None, as_json: c.AsJson = False) -> None:
    """List the built-in, installed and published evaluators."""
    from vigilo.report.terminal.listing import print_catalogue
    from vigilo.report.terminal.problems import print_warning

    with _catalog(paths, database_url) as catalog:
        descriptions = [entry.describe() for entry in catalog.entries().values()]
        for problem in catalog.plugin_problems:
            print_warning(problem, sys.stderr)
    descriptions.sort(key=lambda each: (each.origin != "built-in", each.ref))
    if as_json:
        listed = [{"ref": each.ref, "origin": each.origin, "summary": each.summary} for each in descriptions]
        c.print_json({"evaluators": listed})
    else:
        print_catalogue(descriptions, sys.stdout)


@app.command()
def show(ref: Ref, paths: EvaluatorPaths = None, database_url: c.DatabaseUrl = None, as_json: c.AsJson = False) -> None:
    """Say what an evaluator checks, and what its config takes."""
    from vigilo.report.terminal.listing import print_description

    with _catalog(paths, database_url) as catalog:
        description = catalog.find(ref).describe()
    if as_json:
        c.print_json(description)
    else:
        print_description(description, sys.stdout)


@app.command("test")
def try_(
    ref: Ref,
    text: Annotated[str | None, Option("--text", metavar="TEXT", help="The reply's text.")] = None,
    reply: Annotated[str | None, _value("Instead of --text, the whole body that an agent would send.")] = None,
    config: Annotated[str, _value("The binding's config.")] = "{}",
    input_: Annotated[str, _value("The case's input.", "--input")] = "",
    expected: Annotated[str | None, _value("The case's expected value.")] = None,
    context: Annotated[str | None, _value("The case's context.")] = None,
    paths: EvaluatorPaths = None,
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> int | None:
    """Try an evaluator on one reply, and print its findings.

    A VALUE is a word, a sentence, JSON, or YAML such as '{label: positive}'. The exit code is 0 whether the reply
    passes or fails, and 3 if the evaluator errors.
    """
    from vigilo.evaluators.single_reply import read_reply, try_evaluator
    from vigilo.model.case import NIL_ID, Case
    from vigilo.model.errors import InputError, Problem
    from vigilo.model.run import ExitCode
    from vigilo.report.terminal.listing import print_evaluation

    if (text is None) == (reply is None):
        raise InputError(Problem("exactly one of --text and --reply is needed", "Give the reply, as in --text Paris."))
    if not isinstance(settings := _read(config, "--config"), dict):
        raise InputError(Problem("this is not a mapping", "Write it as '{key: value}'.", file="--config"))
    case = Case(id=NIL_ID, task_type="trial", input=_read(input_, "--input"))
    case.expected, case.context = _read(expected, "--expected"), _read(context, "--context")
    actual = read_reply(_read(reply, "--reply") if text is None else text)
    with _catalog(paths, database_url) as catalog:
        evaluation = try_evaluator(catalog, ref, settings, case, actual)
    if as_json:
        c.print_json({"ref": ref, "findings": [asdict(finding) for finding in evaluation.findings]})
    else:
        print_evaluation(evaluation, sys.stdout)
    return ExitCode.UNTRUSTWORTHY.value if any(each.status == "error" for each in evaluation.findings) else None


def _read(value: str | None, option: str) -> Any:
    from vigilo.loading.documents.overrides import typed_value
    from vigilo.model.errors import InputError

    if value is None:
        return None
    document = typed_value(value, option)
    if document.flaws:
        raise InputError(*map(document.locate, document.flaws.values()))
    return document.value


@contextmanager
def _catalog(paths: list[Path] | None, database_url: str | None) -> Iterator["Catalog"]:
    from vigilo.evaluators.catalog import Catalog
    from vigilo.model.errors import InputError
    from vigilo.store.registry import Registry

    with c.open_store(database_url) as store:
        catalog = Catalog(paths or (), Registry(store))
        if catalog.problems:
            raise InputError(*catalog.problems)
        yield catalog


@app.command()
def publish(
    file: Annotated[Path, Argument(metavar="FILE", readable=False, help="A component built for `vigilo schema wit`.")],
    ref: Annotated[str, Option("--ref", metavar="REF", help="What profiles will call it: namespace/name:version.")],
    database_url: c.DatabaseUrl = None,
    as_json: c.AsJson = False,
) -> None:
    """Check a WebAssembly evaluator and store it. A published ref never changes."""
    from vigilo.evaluators.wasm.entry import check_component, check_ref, read_component
    from vigilo.policy.identity import digest
    from vigilo.store.registry import Registry, refuse_change

    check_ref(ref)
    content = read_component(file)
    content_hash = digest(content)
    with c.open_store(database_url) as store:
        registry = Registry(store)
        # Compiling takes seconds, so a taken ref or an unreachable store is found out first.
        if held := registry.hashes().get(ref):
            refuse_change(ref, held, content_hash)
            changed = False
        else:
            if sys.stderr.isatty():
                print("Compiling and checking the component…", file=sys.stderr)
            check_component(content, file)
            changed = registry.publish(ref, content)
    if as_json:
        c.print_json({"ref": ref, "content_hash": content_hash, "store": store.name, "changed": changed})
    else:
        print(f"{ref} is {'now' if changed else 'already'} published as {content_hash[:12]} in {store.name}.")
