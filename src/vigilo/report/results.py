"""Which executions `run results` shows, and their JSON."""

from collections.abc import Iterable, Iterator

from vigilo.model.config import quote
from vigilo.model.errors import InputError, Problem
from vigilo.model.execution import Execution
from vigilo.model.jsonvalue import dump
from vigilo.report.view import RunView


def executions_of_case(view: RunView, name: str) -> list[Execution]:
    found = view.executions.of_case(name)
    titles = list(dict.fromkeys(execution.title for execution in found))
    if not titles:
        message = f"run {view.document.short_id} has no case {quote(name)}"
        raise InputError(Problem(message, "Give a case's id, or either end of it.", file="--case"))
    if len(titles) > 1:
        message = f"{quote(name)} fits several cases, such as {', '.join(titles[:3])}"
        raise InputError(Problem(message, "Type more of the id.", file="--case"))
    return found


def worth_a_look(view: RunView) -> Iterator[Execution]:
    """Failures, errors, and passes that an evaluator errored on, or failed with no score."""
    yield from view.executions.scan("failed")
    yield from view.executions.scan("error")
    if view.document.summary.has_uncounted_faults:
        yield from (execution for execution in view.executions.scan("passed") if execution.uncounted_faults)


def results_json(view: RunView, executions: Iterable[Execution]) -> Iterator[str]:
    """The run document with `executions` added, in pieces, since there may be a million."""
    yield f'{dump(view.document)[:-1]},"executions":['
    for index, execution in enumerate(executions):
        yield f"{',' if index else ''}\n{dump(execution)}"
    yield "\n]}\n"
