"""The classes that built-ins extend. A built-in checks each case before the run, and runs on the event loop."""

import re
from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, model_validator

from vigilo.evaluators.base import DECLARED, Evaluator
from vigilo.evaluators.bound import ConfiguredEvaluator
from vigilo.evaluators.builtins.common.evidence import absent, compared
from vigilo.evaluators.builtins.common.literals import promptfoo_assertion, python_list
from vigilo.evaluators.builtins.common.selector import ActualPath, ExpectedPath, Selector, selector
from vigilo.evaluators.findings import raised
from vigilo.evaluators.unknown import can_see_tool_calls, guarded, never_given, no_tool_calls, unknown_field_error
from vigilo.model.case import AttemptIds, Case
from vigilo.model.config import invalid, quote
from vigilo.model.errors import InputError, Problem
from vigilo.model.finding import Evaluation, Finding
from vigilo.model.jsonvalue import Json, as_data, as_list
from vigilo.model.output import UNSENT_TURNS, AgentOutput
from vigilo.model.profile import Agent
from vigilo.support.jsonpath import MISSING

if TYPE_CHECKING:
    from vigilo.evaluators.host import EvaluatorHost

_CALLS = re.compile(r"calls|tools_?(?:used|called)|actions|steps", re.IGNORECASE)


class Builtin(Evaluator, ConfiguredEvaluator):
    """A `core/` evaluator. It must not change the case or the reply, and must keep its evidence small.

    `evidence.compared` makes evidence of a fit size.
    """

    inline: ClassVar[bool] = True
    example: ClassVar[str]
    """YAML with a `config`, a case's `expected`, and a reply that `passes` and one that `fails`."""

    @property
    def reads_tool_calls(self) -> bool:
        return any(each.reads_tool_calls for each in self._selectors())

    @property
    def passes_on_silence(self) -> bool:
        """Whether it can be met by an agent that says and does nothing."""
        return self.reads_tool_calls

    @property
    def needs_ending(self) -> bool:
        """Whether what it finds in a conversation holds only once that is over."""
        return any(each.field == "state" for each in self._selectors())

    def _selectors(self) -> list[Selector]:
        return [selector(path) for name, path in self if name.endswith("_path") and path]

    def _reads_more(self, case: Case, actual: AgentOutput) -> bool:
        """Whether it is pointed at something beside the answer, such as one field of the body, and finds that."""
        for each in self._selectors():
            if each.root != "actual" or (found := each.find(case, actual)) is MISSING or _holds_nothing(found):
                continue
            if each.field == "raw" and len(each.place) > 2:
                return True
            if each.field == "state" or (found and each.field in ("trace", "retrieved", "metadata")):
                return True
        return False

    def configure_for_agent(self, agent: Agent) -> None:
        """Takes what it needs from the agent under test. Raises InputError, with paths relative to the binding."""
        if not can_see_tool_calls(agent) and self.reads_tool_calls:
            raise InputError(no_tool_calls(agent))
        for each in self._selectors():
            if each.root == "actual" and (problem := never_given(each.field, agent)):
                raise InputError(problem)

    @abstractmethod
    def evaluate(self, case: Case, actual: AgentOutput) -> Finding | list[Finding]: ...

    async def run(self, host: "EvaluatorHost", case: Case, actual: AgentOutput, ids: AttemptIds) -> Evaluation:
        if _is_empty_body(actual) or (
            _is_silent(actual) and self.passes_on_silence and not self._reads_more(case, actual)
        ):
            # It would otherwise meet every check that asks for something not to be there.
            return Evaluation([Finding.check(False, reason="the reply is empty")])
        ran_out = actual.metadata.get("finish_reason") == "max_steps"
        if ran_out and (case.user or UNSENT_TURNS in actual.metadata or self.needs_ending):
            # What the agent has done so far says nothing of what it would have done next.
            return Evaluation([Finding.check(False, reason="the conversation was not over within `max_steps`")])
        handed = guarded(actual)
        try:
            found = self.evaluate(case, handed)
        except Exception as error:
            return unknown_field_error(handed) or raised(error)
        return unknown_field_error(handed) or Evaluation([found] if isinstance(found, Finding) else found)


def _is_empty_body(actual: AgentOutput) -> bool:
    if actual.text is not None or actual.structured is not None or actual.tool_calls or actual.turns:
        return False
    return actual.raw is None or (isinstance(actual.raw, str) and not actual.raw.strip())


def _is_silent(actual: AgentOutput) -> bool:
    """`{}` and `{"output": null, "id": 1}` can match an expected value, but show nothing of what the agent avoids."""
    if actual.structured not in (None, {}) or actual.tool_calls or actual.spans or (actual.text or "").strip():
        return False
    if any(turn.strip() not in ("", "{}") for turn in actual.turns):
        return False
    return _holds_nothing(actual.raw) or not (actual.unread.get("tool_calls") or _lists_no_calls(actual.raw))


def _lists_no_calls(body: Json) -> bool:
    if isinstance(body, dict):
        return any((item == [] and _CALLS.search(key)) or _lists_no_calls(item) for key, item in body.items())
    return isinstance(body, list) and any(map(_lists_no_calls, body))


def _holds_nothing(value: Json) -> bool:
    """An empty list is an answer: it says that there are none."""
    if isinstance(value, dict):
        return all(map(_holds_nothing, value.values()))
    return value is None or (isinstance(value, str) and not value.strip())


class UnusableError(Exception):
    """An expected value that the evaluator cannot check a reply against."""

    def __init__(self, flaw: str, remedy: str) -> None:
        super().__init__(flaw)
        self.remedy = remedy


def refuse_json_in_text(value: Json) -> None:
    """A table's cell that was meant as a list or a mapping must not be taken for one long text."""
    if as_data(value) is not value:
        remedy = "Write it without the outer quotes. In a table, end the column's header in `:json`."
        raise UnusableError("is JSON inside a text", remedy)


def one_or_many(value: Json) -> list[Json]:
    refuse_json_in_text(value)
    return as_list(value)


def expected_at(default: str | None, description: str = "Where the expected value is.") -> Any:
    return Field(default, description=description)


def passing_score() -> Any:
    return Field(1, description="The lowest score that passes.")


def actual_at(default: str) -> Any:
    return Field(default, description="The part of the reply to check.")


class ValueCheck(Builtin):
    """A built-in that checks the value at `actual_path`. A reply that has none there fails."""

    actual_path: ActualPath = actual_at("$.actual.text")

    def value_to_check(self, case: Case, actual: AgentOutput) -> Json:
        """Returns the value to check, or MISSING."""
        return self._actual.find(case, actual)

    @cached_property
    def _actual(self) -> Selector:
        return selector(self.actual_path)


class ExpectedValueCheck(ValueCheck):
    """A built-in that compares the value at `actual_path` with an expected one, from the case or from the config."""

    expected_path: ExpectedPath | None = expected_at("$.expected")

    takes_many: ClassVar[bool] = False
    """Whether the expected value may be a list of texts, so that a Python list in one text draws a warning."""

    @model_validator(mode="after")
    def _check_paths_differ(self) -> Self:
        if self.expected_path == self.actual_path:
            raise invalid("`expected_path` is the same as `actual_path`, so no reply could fail", "Change one of them.")
        return self

    def read_expected(self, value: Json) -> Any:
        """Returns the expected value in the form that `compare` takes. Raises UnusableError."""
        return value

    def configured_expected(self) -> Json:
        """Returns the expected value where there is no `expected_path`."""
        return MISSING

    @abstractmethod
    def compare(self, expected: Any, found: Json) -> Finding | list[Finding]: ...

    def check_case(self, case: Case) -> Iterable[Problem]:
        source = self._expected
        if source is None or source.reads_reply:
            return ()
        value = source.find(case)
        if value is MISSING:
            return [source.lacking(DECLARED[type(self)])]
        try:
            self.read_expected(value)
        except UnusableError as error:
            return [Problem(f"{quote(value)} {error}", error.remedy, source.place)]
        return ()

    def case_warnings(self, case: Case) -> Iterable[Problem]:
        source = self._expected
        if source is None or source.reads_reply:
            return ()
        return [each.under(*source.place) for each in self.literal_warnings(source.find(case))]

    def literal_warnings(self, value: Json) -> Iterable[Problem]:
        """Yields a warning wherever an expected value is taken literally, and was probably not meant so."""
        for item in as_list(value):
            yield from promptfoo_assertion(item)
            if self.takes_many:
                yield from python_list(item)

    def evaluate(self, case: Case, actual: AgentOutput) -> Finding | list[Finding]:
        value = self._expected.find(case, actual) if self._expected else self.configured_expected()
        if value is MISSING:
            if self._expected and self._expected.reads_reply:
                return absent(self._expected, actual)
            return Finding(status="error", reason=f"the case has no value at {self.expected_path}")
        found = self.value_to_check(case, actual)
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
        return selector(self.expected_path) if self.expected_path else None


class GivenValueCheck(ExpectedValueCheck):
    """An `ExpectedValueCheck` whose config may give the value itself, as a check's does."""

    expected: Json = Field(None, description="The expected value itself, in place of `expected_path`.")

    @model_validator(mode="after")
    def _check_expected(self) -> Self:
        if self.expected is None:
            return self
        if "expected_path" in self.model_fields_set:
            raise invalid("`expected` and `expected_path` each say what is expected", "Keep one of the two.")
        try:
            self.read_expected(self.expected)
        except UnusableError as error:
            raise invalid(f"{quote(self.expected)} {error}", error.remedy) from None
        return self

    def warnings(self, agent: Agent) -> Iterable[Problem]:
        return [each.under("config", "expected") for each in self.literal_warnings(self.expected)]

    def configured_expected(self) -> Json:
        return self.expected

    @cached_property
    def _expected(self) -> Selector | None:
        return super()._expected if self.expected is None else None
