"""An evaluator with its config, checked and ready for a host to run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vigilo.evaluators.builtins.common.base import Builtin
from vigilo.isolation.child import Recipe
from vigilo.model.agent import Agent
from vigilo.model.case import Case
from vigilo.model.errors import Problem
from vigilo.model.profile import Binding

if TYPE_CHECKING:
    from vigilo.evaluators.judge.judge import Judge


@dataclass(eq=False, slots=True)
class BoundEvaluator:
    binding: Binding
    program: "Builtin | Judge | Recipe"
    """A built-in runs in Vigilo's own process, a judge over HTTP, and a recipe in a child."""
    fingerprint: str | None = None
    """Identifies a user's code. A built-in has none, since its ref is its version."""
    judge: Agent | None = None

    @property
    def required(self) -> bool:
        return self.judge is not None if self.binding.required is None else self.binding.required

    def check_case(self, case: Case) -> Iterable[Problem]:
        """What this case lacks for the evaluator, with paths relative to the case."""
        return () if callable(self.program) else self.program.check_case(case)

    def warnings(self, agent: Agent) -> Iterable[Problem]:
        return self.program.warnings(agent) if isinstance(self.program, Builtin) else ()

    def case_warnings(self, case: Case) -> Iterable[Problem]:
        return self.program.case_warnings(case) if isinstance(self.program, Builtin) else ()
