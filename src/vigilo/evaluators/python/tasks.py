"""What Vigilo asks a child to do with a user's evaluator."""

import inspect
import traceback
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from vigilo.evaluators.base import DECLARED
from vigilo.evaluators.classes import Description, configure, describe
from vigilo.evaluators.findings import checked, one_line
from vigilo.evaluators.isolated import Evaluate
from vigilo.evaluators.python.imports import File, Plugin, class_for, classes_in
from vigilo.isolation.child import end_if_fork
from vigilo.model.case import AttemptIds, Case
from vigilo.model.errors import InputError, Problem
from vigilo.model.finding import Evaluation
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.output import AgentOutput

if TYPE_CHECKING:
    import asyncio


def guarded(task: Callable[..., Any], code: File | Plugin, *arguments: object) -> tuple[Any, tuple[Problem, ...]]:
    """The task's result, or else its problems."""
    try:
        return task(code, *arguments), ()
    except InputError as error:
        return None, error.problems
    except BaseException as error:
        end_if_fork(error)
        return None, (_problem(code, error),)


def list_refs(code: File | Plugin) -> list[str]:
    return [DECLARED[found] for found in classes_in(code)]


def describe_ref(code: File | Plugin, ref: str, origin: str) -> Description:
    return describe(class_for(code, ref), ref, origin)


def check_config(code: File | Plugin, ref: str, config: JsonObject) -> None:
    evaluator = class_for(code, ref)
    if inspect.isabstract(evaluator):
        remedy = f"Give {evaluator.__name__} a method `evaluate(self, case, actual)`."
        raise InputError(Problem(f"{ref} does not define `evaluate`", remedy, ("ref",)))
    configure(evaluator, config)


def build(code: File | Plugin, ref: str, config: JsonObject) -> Evaluate:
    evaluator = configure(class_for(code, ref), config)

    def evaluate(case: Case, actual: AgentOutput, _: AttemptIds) -> Evaluation:
        returned = evaluator.evaluate(case, actual)
        return checked(_event_loop().run_until_complete(returned) if inspect.isawaitable(returned) else returned)

    return evaluate


@cache
def _event_loop() -> "asyncio.AbstractEventLoop":
    """One loop for the life of the process, so that an evaluator can keep a client between cases."""
    import asyncio

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


def _problem(code: File | Plugin, error: BaseException) -> Problem:
    remedy = "Correct the evaluator's code."
    if isinstance(error, ModuleNotFoundError):
        remedy = "Install that module in the Python environment that runs Vigilo, or add its folder to PYTHONPATH."
    elif isinstance(error, SystemExit):
        remedy = 'Put code that runs as a script under `if __name__ == "__main__":`.'
    if isinstance(code, Plugin):
        return Problem(f"the entry point {code.target} could not be loaded: {one_line(error)}", remedy)
    if isinstance(error, SyntaxError) and error.filename:
        return Problem(f"this is not valid Python: {error.msg}", remedy, file=error.filename, line=error.lineno)
    frames = traceback.extract_tb(error.__traceback__)
    line = next((frame.lineno for frame in reversed(frames) if frame.filename == str(code.path)), None)
    return Problem(f"the evaluator could not be loaded: {one_line(error)}", remedy, file=str(code.path), line=line)
