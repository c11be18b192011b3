"""Whether each tool call is one that could be carried out."""

from collections.abc import Iterable
from functools import cached_property, lru_cache

from pydantic import Field, field_validator

from vigilo.evaluators.builtins.common.base import Builtin, UnusableError
from vigilo.evaluators.builtins.common.evidence import compared, listed
from vigilo.evaluators.builtins.common.schemas import Schema
from vigilo.evaluators.builtins.common.tools import Call, parameter_schemas, read_call
from vigilo.model.case import Case
from vigilo.model.config import invalid
from vigilo.model.errors import Problem
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json, dump, load
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Agent
from vigilo.support.jsonpath import MISSING
from vigilo.targets.base import input_field


class ToolCallSchema(Builtin, ref="core/tool-call-schema:1.0.0"):
    """Each call names a declared tool, and its arguments fit that tool's schema.

    The tools are `tools`, or else the case's `input.tools`, or else `agent.config.tools`, in OpenAI's, Anthropic's or
    MCP's shape. One bad call gives a score of 0. A reply with no calls is skipped, so pair this with `tool-call-match`
    where a call is due. Bind it in a group, since among `checks` a skip is an error.
    """

    tools: list[Json] | None = Field(None, description="The declared tools, if they are not in the request.")
    _agents_tools: str | None = None

    example = """
        config:
          tools:
            - name: get_weather
              parameters: {type: object, required: [city], properties: {city: {type: string}}}
        passes: {tool_calls: [{name: get_weather, arguments: {city: Oslo}}]}
        fails: {tool_calls: [{name: get_weather, arguments: {town: Oslo}}]}
    """

    @field_validator("tools")
    @classmethod
    def _check_tools(cls, tools: list[Json] | None) -> list[Json] | None:
        try:
            _compiled(dump(tools or []))
        except UnusableError as error:
            raise invalid(f"`tools` {error}", error.remedy) from None
        return tools

    @property
    def reads_tool_calls(self) -> bool:
        return True

    def configure_for_agent(self, agent: Agent) -> None:
        super().configure_for_agent(agent)
        if (tools := agent.config.get("tools")) is not None:
            self._agents_tools = dump(tools)

    def check_case(self, case: Case) -> Iterable[Problem]:
        try:
            self._schemas(case)
        except UnusableError as error:
            in_case = input_field(case, "tools") is not None
            holder = "`input.tools`" if in_case else "`agent.config.tools`, which core/tool-call-schema:1.0.0 needs,"
            return [Problem(f"{holder} {error}", error.remedy, ("input", "tools") if in_case else ())]
        return ()

    def evaluate(self, case: Case, actual: AgentOutput) -> Finding:
        if not actual.tool_calls:
            return Finding.skipped("the reply calls no tool")
        schemas = self._schemas(case)
        calls = [read_call(call) for call in actual.tool_calls]
        faults = [(number, call, *fault) for number, call in enumerate(calls, 1) if (fault := _fault(call, schemas))]
        if not faults:
            return Finding(status="passed", score=1.0)
        detail = listed([f"call {number}, {call.name}: {what}" for number, call, _, what in faults])
        evidence = compared(MISSING, [call._asdict() for _, call, _, _ in faults], f"In {detail}.")
        return Finding.check(False, reason=faults[0][2], evidence=evidence)

    def _schemas(self, case: Case) -> dict[str, Schema]:
        if self._configured is not None:
            return self._configured
        if (tools := input_field(case, "tools")) is not None:
            return _compiled(dump(tools))
        if self._agents_tools is None:
            raise UnusableError("is not set", "Set it, the case's `input.tools`, or the binding's `config.tools`.")
        return _compiled(self._agents_tools)

    @cached_property
    def _configured(self) -> dict[str, Schema] | None:
        return None if self.tools is None else _compiled(dump(self.tools))


@lru_cache(maxsize=64)
def _compiled(tools_json: str) -> dict[str, Schema]:
    compiled = {}
    for name, schema in parameter_schemas(load(tools_json)).items():
        try:
            compiled[name] = Schema(schema)
        except ValueError as error:
            raise UnusableError(f"gives `{name}` an unusable JSON Schema: {error}", "Correct the schema.") from None
    return compiled


def _fault(call: Call, schemas: dict[str, Schema]) -> tuple[str, str] | None:
    """A reason, and the detail that goes with it."""
    if call.name not in schemas:
        return "a call names a tool that is not declared", f"not among {listed(list(schemas), ', ') or 'the tools'}"
    if not isinstance(call.arguments, dict):
        return "a call's arguments are not a JSON object", "the arguments are not a JSON object"
    violation = schemas[call.name].violation(call.arguments)
    return violation and (f"a call's arguments do not fit the tool's schema ({violation.keyword})", violation.detail)
