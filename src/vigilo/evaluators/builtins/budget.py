"""Limits on what one reply may spend."""

from typing import Self

from pydantic import Field, model_validator

from vigilo.evaluators.builtins.common.base import Builtin
from vigilo.model.case import Case
from vigilo.model.config import Count, NonNegative, invalid
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json
from vigilo.model.output import AgentOutput


class Budget(Builtin, ref="core/budget:1.0.0"):
    """The reply stays within limits on time, tokens and tool calls.

    Each limit gives a finding. Latency is `metadata.latency_ms`, which Vigilo measures unless the agent gives its own.
    A reply that does not say how many tokens it used fails a limit on them.
    """

    max_latency_ms: NonNegative | None = Field(None, description="The longest that the reply may take.")
    max_output_tokens: Count | None = Field(None, description="The most tokens that it may generate.")
    max_tool_calls: Count | None = Field(None, description="The most tool calls that it may make.")

    example = """
        config: {max_latency_ms: 2000, max_tool_calls: 0}
        passes: {text: Hello., metadata: {latency_ms: 850}}
        fails: {text: Hello., metadata: {latency_ms: 3400}}
    """

    @model_validator(mode="after")
    def _check_some_limit(self) -> Self:
        if self.max_latency_ms is None and self.max_output_tokens is None and self.max_tool_calls is None:
            remedy = "Set `max_latency_ms`, `max_output_tokens` or `max_tool_calls`."
            raise invalid("the budget has no limit, so no reply could fail", remedy)
        return self

    @property
    def reads_tool_calls(self) -> bool:
        return self.max_tool_calls is not None

    def evaluate(self, case: Case, actual: AgentOutput) -> list[Finding]:
        usage = actual.metadata.get("usage")
        tokens = usage.get("output_tokens") if isinstance(usage, dict) else None
        # The calls may be unknown, which matters only to a limit on them.
        calls = len(actual.tool_calls) if self.reads_tool_calls else None
        limits = (
            ("max_latency_ms", self.max_latency_ms, actual.metadata.get("latency_ms"), "ms"),
            ("max_output_tokens", self.max_output_tokens, tokens, "tokens"),
            ("max_tool_calls", self.max_tool_calls, calls, "calls"),
        )
        return [_within(key, limit, spent, unit) for key, limit, spent, unit in limits if limit is not None]


def _within(key: str, limit: float, spent: Json, unit: str) -> Finding:
    expected = f"at most {limit:.12g} {unit}"
    if type(spent) not in (int, float) or spent < 0:
        return Finding.check(False, reason=f"the reply has no figure for `{key}`", evidence={"expected": expected})
    reason = None if spent <= limit else f"the reply is over `{key}`"
    return Finding.check(spent <= limit, reason=reason, evidence={"expected": expected, "actual": f"{spent} {unit}"})
