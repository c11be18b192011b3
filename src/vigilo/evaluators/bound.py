"""An evaluator with its config, checked and ready for a host to run."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from vigilo.model.case import AttemptIds, Case
from vigilo.model.errors import Problem
from vigilo.model.finding import Evaluation
from vigilo.model.output import AgentOutput

if TYPE_CHECKING:
    from vigilo.evaluators.host import EvaluatorHost
    from vigilo.model.profile import Agent, Binding


class ConfiguredEvaluator(ABC):
    """What each kind of evaluator implements: `Builtin`, `Judge` and `IsolatedEvaluator`."""

    inline: ClassVar[bool] = False
    """Whether `run` finishes without ever waiting."""

    def warnings(self, agent: "Agent") -> Iterable[Problem]:
        """Gives what is valid in the config, but probably not meant. Paths are relative to the binding."""
        return ()

    def check_case(self, case: Case) -> Iterable[Problem]:
        """Gives what the case lacks for this evaluator. Paths are relative to the case."""
        return ()

    def case_warnings(self, case: Case) -> Iterable[Problem]:
        """Gives what is probably not meant in a case that passed `check_case`. Paths are relative to the case."""
        return ()

    @abstractmethod
    async def run(self, host: "EvaluatorHost", case: Case, actual: AgentOutput, ids: AttemptIds) -> Evaluation:
        """Evaluates one reply, with the host's children or judges. An inline evaluator must not raise."""


@dataclass(eq=False, slots=True)
class BoundEvaluator:
    binding: "Binding"
    configured: ConfiguredEvaluator
    fingerprint: str | None = None
    """Identifies a user's code. A built-in has none, since its ref is its version."""
    judge: "Agent | None" = None

    @property
    def required(self) -> bool:
        return self.judge is not None if self.binding.required is None else self.binding.required

    def warnings(self, agent: "Agent") -> Iterable[Problem]:
        return self.configured.warnings(agent)

    def check_case(self, case: Case) -> Iterable[Problem]:
        return self.configured.check_case(case)

    def case_warnings(self, case: Case) -> Iterable[Problem]:
        return self.configured.case_warnings(case)
