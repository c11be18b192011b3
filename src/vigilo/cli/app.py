"""The tree of commands, and the one place where each is run."""

import sys
from collections.abc import Sequence
from copy import copy
from typing import Annotated

import typer

from vigilo import __version__
from vigilo.cli import evaluators, review, run, standalone, worker
from vigilo.cli.common import group
from vigilo.cli.process import guarded_streams, interruptible


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"vigilo {__version__}")
        raise typer.Exit


app = group("A release gate for AI agents. Start with `vigilo init`.")


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


app.add_typer(standalone.app)
app.add_typer(run.app, name="run")
app.add_typer(review.app, name="review", short_help="Check the verdicts against people's labels.")
app.add_typer(worker.app, name="worker")
app.add_typer(evaluators.app, name="evaluators")
app.add_typer(standalone.schema_app, name="schema", short_help="Print a JSON Schema, or the WebAssembly interface.")


def main(arguments: Sequence[str]) -> int:
    """Runs the command that `arguments` name, reports any failure, and returns the exit code."""
    with guarded_streams(), interruptible():
        try:
            return _invoke(arguments)
        except (Exception, KeyboardInterrupt) as error:
            from vigilo.cli.failures import report_failure

            return report_failure(error, as_json="--json" in arguments)


def _leading_to(words: list[str], tree: typer.Typer) -> typer.Typer:
    """Leaves out the commands that `words` rule out, since building them all costs more than many take to run."""
    narrowed = copy(tree)
    for branch in map(copy, tree.registered_groups):
        if [branch.name] == words[:1] and branch.typer_instance:
            branch.typer_instance = _leading_to(words[1:], branch.typer_instance)
            narrowed.registered_groups, narrowed.registered_commands = [branch], []
    for command in tree.registered_commands:
        if [command.name or getattr(command.callback, "__name__", None)] == words[:1]:
            narrowed.registered_groups, narrowed.registered_commands = [], [command]
    return narrowed


def _invoke(arguments: Sequence[str]) -> int:
    command = typer.main.get_command(_leading_to(list(arguments), app))
    try:
        with command.make_context("vigilo", [_as_text(word) for word in arguments]) as context:
            code: int | None = command.invoke(context)
    except typer.Exit as early:
        code = early.exit_code
    sys.stdout.flush()
    return code or 0


def _as_text(word: str) -> str:
    """Bytes that are not UTF-8 arrive as lone surrogates, which can be neither stored nor printed."""
    if word.isascii():
        return word
    from vigilo.model.jsonvalue import well_formed

    return well_formed(word)
