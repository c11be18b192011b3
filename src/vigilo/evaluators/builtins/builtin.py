"""What built-ins have beyond a user's evaluator: they check each case before the run, and are trusted on the loop."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field

from vigilo.agent.jsonpath import MISSING
from vigilo.evaluators.base import Evaluator
from vigilo.evaluators.builtins.evidence import absent, compared
from vigilo.evaluators.builtins.selector import ActualPath, ExpectedPath, Selector
from vigilo.model.case import Case
from vigilo.model.errors import Problem
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json
from vigilo.model.output import AgentOutput
from vigilo.model.validation import quote

if TYPE_CHECKING:
    from vigilo.agent.secrets import Secrets
    from vigilo.model.agent import Agent


class Builtin(Evaluator):
    """It must not change the case or the reply, and must keep its evidence small, as `evidence.compared` does."""

    example: ClassVar[str]
    """YAML with a `config`, a case's `expected`, and a reply that `passes` and one that `fails`."""

    def for_run(self, agent: "Agent", secrets: "Secrets | None") -> Self:
        """Take what is needed from the agent under test. Raises InputError, with paths relative to the binding."""
        return self

    @property
    def judge_agent(self) -> "Agent | None":
        return None

    def check_case(self, case: Case) -> Iterable[Problem]:
        return ()

    @abstractmethod
    def evaluate(self, case: Case, actual: AgentOutput) -> Finding | list[Finding]: ...


class UnusableError(Exception):
    """An expected value that the evaluator cannot check a reply against."""

    def __init__(self, flaw: str, remedy: str) -> None:
        super().__init__(flaw)
        self.remedy = remedy


def expected_at(default: str | None, description: str = "Where the expected value is.") -> Any:
    return Field(default, description=description)


def actual_at(default: str) -> Any:
    return Field(default, description="The part of the reply to check.")


class Comparison(Builtin):
    """Holds one part of the reply against an expected value, which is in the case or else in the config."""

    expected_path: ExpectedPath | None = expected_at("$.expected")
    actual_path: ActualPath = actual_at("$.actual.text")

    def read_expected(self, value: Json) -> Any:
        """The expected value in the form that `compare` takes. Raises UnusableError."""
        return value

    def configured_expected(self) -> Json:
        """The expected value where there is no `expected_path`."""
        return MISSING

    @abstractmethod
    def compare(self, expected: Any, found: Json) -> Finding | list[Finding]: ...

    def check_case(self, case: Case) -> Iterable[Problem]:
        selector = self._expected
        if selector is None or selector.reads_reply:
            return ()
        value = selector.find(case)
        if value is MISSING:
            return [selector.lacking(case, type(self))]
        try:
            self.read_expected(value)
        except UnusableError as error:
            return [Problem(f"{quote(value)} {error}", error.remedy, selector.place)]
        return ()

    def evaluate(self, case: Case, actual: AgentOutput) -> Finding | list[Finding]:
        value = self._expected.find(case, actual) if self._expected else self.configured_expected()
        if value is MISSING:
            if self._expected and self._expected.reads_reply:
                return absent(self._expected, actual)
            return Finding(status="error", reason=f"the case has no value at {self.expected_path}")
        found = self._actual.find(case, actual)
        if found is MISSING:
            return absent(self._actual, actual, value)
        try:
            expected = self.read_expected(value)
        except UnusableError as error:
            evidence = compared(value, found, f"The expected value {error}.")
            return Finding(status="error", reason="the expected value cannot be used", evidence=evidence)
        return self.compare(expected, found)

    @cached_property
    def _expected(self) -> Selector | None:
        return Selector(self.expected_path) if self.expected_path else None

    @cached_property
    def _actual(self) -> Selector:
        return Selector(self.actual_path)
