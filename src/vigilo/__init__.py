"""Vigilo, a release gate for AI agents. The names in `__all__` are public; every other module is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vigilo.api import Run, open_run, run_test, run_test_async
    from vigilo.evaluators.base import Evaluator
    from vigilo.model.case import Case
    from vigilo.model.errors import InputError, RunError
    from vigilo.model.finding import Finding
    from vigilo.model.output import AgentOutput

__version__ = "0.2.0"

__all__ = [
    "AgentOutput",
    "Case",
    "Evaluator",
    "Finding",
    "InputError",
    "Run",
    "RunError",
    "open_run",
    "run_test",
    "run_test_async",
]

# Imported on first use, so that `vigilo --help` and an evaluator's process load only what they need.
_HOMES = {
    "AgentOutput": "model.output",
    "Case": "model.case",
    "Evaluator": "evaluators.base",
    "Finding": "model.finding",
    "InputError": "model.errors",
    "Run": "api",
    "RunError": "model.errors",
    "open_run": "api",
    "run_test": "api",
    "run_test_async": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vigilo' has no attribute {name!r}")
    return getattr(import_module(f"vigilo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
