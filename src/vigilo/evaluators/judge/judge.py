"""The judge's config, and the two pure halves of its work: the question to put, and what the answer means."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from vigilo.evaluators.bound import ConfiguredEvaluator
from vigilo.evaluators.builtins.common.base import passing_score
from vigilo.evaluators.builtins.common.evidence import NOTHING_RETRIEVED, absent, clip, compared
from vigilo.evaluators.builtins.common.selector import ExpectedPath, Selector
from vigilo.evaluators.builtins.common.text import leaves
from vigilo.evaluators.judge.prompt import (
    PASS_OR_FAIL,
    RUBRICS,
    UNREPORTED_CALLS,
    Preset,
    Rubric,
    UnreadableError,
    prompt,
    read_answer,
    reply_in,
)
from vigilo.model.case import AttemptIds, Case
from vigilo.model.checks import JUDGE_REF
from vigilo.model.config import ConfigModel, Fraction, Name, invalid
from vigilo.model.errors import Problem
from vigilo.model.finding import Evaluation, Finding, reaches
from vigilo.model.jsonvalue import Json, JsonObject, as_text
from vigilo.model.output import NO_PLACE, UNKNOWN_ARGUMENTS, UNREAD_TURNS, AgentOutput
from vigilo.model.profile import Agent
from vigilo.support.jsonpath import MISSING
from vigilo.support.templates import TemplateError

if TYPE_CHECKING:
    from vigilo.evaluators.host import EvaluatorHost


class Judge(ConfigModel, ConfiguredEvaluator):
    """A model grades the reply against a rubric.

    Give `rubric` or `preset`. The judge sees the case's input and the reply as quoted data, and answers with a reason
    and one of the choices. Any other answer, or none, is an error and never a score. The binding is `required` unless
    it says otherwise.
    """

    judge: Agent = Field(description="The model that grades, written like `agent`. By default, the profile's `judge`.")
    rubric: str | None = Field(None, description="What a good reply is. A template that sees `expected` and `actual`.")
    preset: Preset | None = Field(None, description="A ready-made rubric.")
    source_path: ExpectedPath | None = Field(
        None, description="For `faithfulness`: where the sources are, if not in `actual.retrieved`."
    )
    choices: dict[Name, Fraction] = Field(PASS_OR_FAIL, description="The labels on offer, each with its score.")
    threshold: Fraction = passing_score()

    example: ClassVar[str] = """
        config:
          preset: correctness
          judge:
            provider: llama.cpp
            name: judge
            http: {url: "http://127.0.0.1:8080/v1/chat/completions"}
            config: {request_format: openai_compatible_chat_completions, temperature: 0}
        expected: Canberra
        passes: {text: "It is Canberra, not Sydney."}
        fails: {text: It is Sydney.}
    """

    @field_validator("rubric")
    @classmethod
    def _check_rubric(cls, rubric: str | None) -> str | None:
        if rubric is not None:
            if not rubric.strip():
                raise invalid("the rubric is empty", "Say what a good reply is.")
            Rubric(rubric)
        return rubric

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.rubric is None) == (self.preset is None):
            raise invalid("exactly one of `rubric` and `preset` is needed", f"The presets are {', '.join(RUBRICS)}.")
        if self.source_path and self.preset != "faithfulness":
            raise invalid("`source_path` is read only by `preset: faithfulness`", "In a rubric, write `{{ context }}`.")
        if len(set(self.choices.values())) < 2:
            raise invalid("the choices cannot tell a good reply from a bad one", "Offer two with different scores.")
        if not reaches(max(self.choices.values()), self.threshold):
            raise invalid(f"no choice reaches the threshold of {self.threshold:g}", "Lower `threshold`.")
        return self

    def check_case(self, case: Case) -> Iterable[Problem]:
        if self.preset == "correctness" and case.expected is None:
            return [Problem("the case has no `expected`, which `preset: correctness` needs", "Add it.", ("expected",))]
        sources = self._sources
        if sources and not sources.reads_reply and _is_blank(sources.find(case)):
            return [sources.lacking(JUDGE_REF, "source_path")]
        return self._rubric.check_case(case)

    async def run(self, host: "EvaluatorHost", case: Case, actual: AgentOutput, ids: AttemptIds) -> Evaluation:
        return await host.judges.ask(self, case, actual, ids)

    def can_do_without_calls(self, actual: AgentOutput) -> bool:
        """Where no mapping could supply the calls, the judge is told so. Otherwise such an agent could have none."""
        has_no_place = set(actual.unread.values()) == {NO_PLACE} and UNKNOWN_ARGUMENTS not in actual.unread
        return has_no_place and not self._rubric.reads_tool_calls

    def question(self, case: Case, actual: AgentOutput, ids: AttemptIds) -> str | Finding:
        """Returns the prompt, or the finding if there is nothing to ask."""
        reply = reply_in(actual)
        if reply is None:
            return Finding.check(False, reason="the reply is empty")
        data = self._material(case, actual)
        if isinstance(data, Finding):
            return data
        try:
            rubric = self._rubric.render(case, actual, ids)
        except TemplateError as error:
            evidence = compared(MISSING, reply, f"{error}.")
            if error.is_absence and not self.check_case(case):
                return Finding.check(False, reason="the reply lacks a value that the rubric uses", evidence=evidence)
            return Finding(status="error", reason="the rubric could not be filled in", evidence=evidence)
        return prompt(rubric, {**data, "reply": reply}, self.choices)

    def finding(self, case: Case, actual: AgentOutput, answer: AgentOutput) -> Finding:
        try:
            choice, rationale = read_answer(answer, self.choices, actual)
        except UnreadableError as error:
            said = answer.text or answer.structured
            detail = "The judge said nothing." if said is None else f"The judge said: {as_text(said)}"
            return Finding(status="error", reason=str(error), evidence=compared(MISSING, MISSING, detail))
        evidence = compared(case.expected if self.preset == "correctness" else MISSING, reply_in(actual))
        evidence |= {"choice": choice, "detail": clip(rationale)}
        reason = f"the judge chose `{choice}`" + (f" for {self.preset}" if self.preset else "")
        return Finding.scored(self.choices[choice], self.threshold, reason=reason, evidence=evidence)

    def _material(self, case: Case, actual: AgentOutput) -> JsonObject | Finding:
        data = {"input": case.input} | ({"tool_calls": UNREPORTED_CALLS} if actual.unread else {})
        is_conversation = case.user or (isinstance(case.input, dict) and "turns" in case.input)
        if is_conversation:
            data["transcript"] = actual.trace
        elif earlier := actual.turns[:-1] if actual.text else actual.turns:
            data["earlier_turns"] = earlier
        if others := actual.metadata.get(UNREAD_TURNS):
            data["other_assistant_messages"] = others
        if self.preset == "correctness":
            data["reference"] = case.expected
        elif self._sources:
            data["sources"] = self._sources.find(case, actual)
            if data["sources"] is MISSING:
                return absent(self._sources, actual)
            if _is_blank(data["sources"]):
                reason = f"the reply has no sources at {self.source_path}"
                return Finding.check(False, reason=reason, evidence=compared(MISSING, reply_in(actual)))
        elif self.preset == "faithfulness":
            if _is_blank([document.get("text") for document in actual.retrieved]):
                return Finding.check(False, reason=NOTHING_RETRIEVED, evidence=compared(MISSING, reply_in(actual)))
            data["sources"] = actual.retrieved
        return data

    @cached_property
    def _rubric(self) -> Rubric:
        return Rubric(RUBRICS[self.preset] if self.preset else self.rubric or "")

    @cached_property
    def _sources(self) -> Selector | None:
        return Selector(self.source_path) if self.source_path else None


def _is_blank(sources: Json) -> bool:
    return sources is MISSING or all(leaf is None or not as_text(leaf).strip() for leaf in leaves(sources))
