"""What a child does with a user's Python evaluator: it imports, describes, checks and builds it."""

import inspect
import linecache
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from vigilo.evaluators.base import DECLARED, Evaluator, configure
from vigilo.evaluators.description import Description, describe
from vigilo.evaluators.findings import checked, one_line
from vigilo.evaluators.isolated import Evaluate
from vigilo.isolation.child import AS_A_SCRIPT, end_if_fork
from vigilo.isolation.pinning import pin
from vigilo.model.case import AttemptIds, Case
from vigilo.model.errors import InputError, Problem
from vigilo.model.finding import Evaluation
from vigilo.model.jsonvalue import JsonObject
from vigilo.model.output import AgentOutput

if TYPE_CHECKING:
    import asyncio


_packages: dict[Path, str] = {}


@dataclass(frozen=True, slots=True)
class File:
    """The source travels with the path, so every child runs the code that was fingerprinted, even after an edit."""

    path: Path
    source: bytes
    helpers: tuple["File", ...] = ()

    def load(self) -> list[type[Evaluator]]:
        pin({each.path: each.source for each in self.helpers})
        filename = str(self.path)
        code = compile(self.source, filename, "exec", dont_inherit=True)
        linecache.cache[filename] = (0, None, decode_source(self.source).splitlines(keepends=True), filename)
        package = _package_for(self.path.parent)
        module = ModuleType(f"{package}.{self.path.stem.replace('.', '_')}")
        module.__file__, module.__package__ = filename, package
        sys.modules[module.__name__] = module
        earlier = set(DECLARED)
        exec(code, vars(module))
        return [found for found in DECLARED if found not in earlier and found.__module__ == module.__name__]


@dataclass(frozen=True, slots=True)
class Plugin:
    """An entry point's target: a class, or a module or package of them."""

    target: str

    def load(self) -> list[type[Evaluator]]:
        loaded = EntryPoint("", self.target, "").load()
        if isinstance(loaded, ModuleType):
            return [found for found in DECLARED if f"{found.__module__}.".startswith(f"{loaded.__name__}.")]
        if loaded not in DECLARED:
            raise TypeError(f"{self.target} is neither a module nor an Evaluator subclass with a ref")
        return [loaded]


@cache
def _classes_in(code: File | Plugin) -> list[type[Evaluator]]:
    return code.load()


def _class_for(code: File | Plugin, ref: str) -> type[Evaluator]:
    return next(found for found in _classes_in(code) if DECLARED[found] == ref)


def _package_for(folder: Path) -> str:
    """Lets a file import its neighbours, as `helpers` or as `.helpers`."""
    if folder not in _packages:
        package = ModuleType(f"_vigilo_evaluators_{len(_packages)}")
        package.__path__ = [str(folder)]
        sys.modules[package.__name__] = package
        _packages[folder] = package.__name__
    # Two folders may each have a `helpers.py`, and neither must be handed the other's.
    others = [other for other in _packages if other != folder]
    for neighbour in folder.glob("*.py"):
        home = getattr(sys.modules.get(neighbour.stem), "__file__", None)
        if home and Path(home).parent in others:
            del sys.modules[neighbour.stem]
    # After installed packages, so that a user's `regex.py` hides no library.
    folders = [str(folder), *map(str, others)]
    sys.path[:] = [*(entry for entry in sys.path if entry not in folders), *folders]
    return _packages[folder]


def with_problems(task: Callable[..., Any], code: File | Plugin, *arguments: object) -> tuple[Any, tuple[Problem, ...]]:
    """Returns the task's result and no problems, or else None and what went wrong."""
    try:
        return task(code, *arguments), ()
    except InputError as error:
        return None, error.problems
    except BaseException as error:
        end_if_fork(error)
        return None, (_problem(code, error),)


def list_refs(code: File | Plugin) -> list[str]:
    return [DECLARED[found] for found in _classes_in(code)]


def describe_ref(code: File | Plugin, ref: str, origin: str) -> Description:
    return describe(_class_for(code, ref), ref, origin)


def check_config(code: File | Plugin, ref: str, config: JsonObject) -> None:
    require_evaluate(evaluator := _class_for(code, ref), ref)
    configure(evaluator, config)


def require_evaluate(evaluator: type[Evaluator], ref: str) -> None:
    if inspect.isabstract(evaluator):
        remedy = f"Give {evaluator.__name__} a method `evaluate(self, case, actual)`."
        raise InputError(Problem(f"{ref} does not define `evaluate`", remedy, ("ref",)))


def build(code: File | Plugin, ref: str, config: JsonObject) -> Evaluate:
    evaluator = configure(_class_for(code, ref), config)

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
        remedy = AS_A_SCRIPT
    if isinstance(code, Plugin):
        return Problem(f"the entry point {code.target} could not be loaded: {one_line(error)}", remedy)
    if isinstance(error, SyntaxError) and error.filename:
        return Problem(f"this is not valid Python: {error.msg}", remedy, file=error.filename, line=error.lineno)
    frames = traceback.extract_tb(error.__traceback__)
    line = next((frame.lineno for frame in reversed(frames) if frame.filename == str(code.path)), None)
    return Problem(f"the evaluator could not be loaded: {one_line(error)}", remedy, file=str(code.path), line=line)
