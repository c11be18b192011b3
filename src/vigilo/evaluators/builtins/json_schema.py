"""The shape of a JSON reply."""

from functools import cached_property

from pydantic import Field, field_validator

from vigilo.evaluators.builtins.common.base import ValueCheck, actual_at
from vigilo.evaluators.builtins.common.evidence import absent, compared
from vigilo.evaluators.builtins.common.schemas import Schema, misspelt_keywords
from vigilo.evaluators.builtins.common.selector import ActualPath
from vigilo.model.case import Case
from vigilo.model.config import invalid
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json
from vigilo.model.output import AgentOutput
from vigilo.support.jsonpath import MISSING

_WRAPPER_KEYS = ("schema", "json_schema", "parameters", "input_schema", "function")


class JsonSchema(ValueCheck, ref="core/json-schema:1.0.0"):
    """The reply is JSON that fits a schema.

    `$schema` picks the draft, by default 2020-12. `format` is checked. Remote references are never fetched. A reply
    that is not JSON fails under any schema, and a keyword that looks misspelt is refused. `required` and `properties`
    say nothing of a number or a list, so give `type: object` too.
    """

    definition: Json = Field(alias="schema", description="A JSON Schema; `false` is one too.")
    actual_path: ActualPath = actual_at("$.actual.structured")

    example = """
        config:
          schema:
            type: object
            required: [label]
            properties:
              label: {enum: [positive, negative]}
        passes: {structured: {label: positive}}
        fails: {structured: {label: great}}
    """

    @field_validator("definition")
    @classmethod
    def _check_schema(cls, definition: Json) -> Json:
        try:
            Schema(definition)
        except ValueError as error:
            raise invalid(f"this is not a usable JSON Schema: {error}", "Correct the schema.") from None
        for key in _WRAPPER_KEYS if isinstance(definition, dict) else ():
            if isinstance(definition.get(key), dict):
                message = f"this is a provider's wrapper, so the schema under `{key}` would check nothing"
                raise invalid(message, "Give the inner schema alone.")
        for written, meant in misspelt_keywords(definition):
            remedy = f"Did you mean `{meant}`? Start a keyword of your own with `x-`."
            raise invalid(f"`{written}` is not a JSON Schema keyword, so it would check nothing", remedy)
        return definition

    def evaluate(self, case: Case, actual: AgentOutput) -> Finding:
        found = self._actual.find(case, actual)
        if found is MISSING:
            return absent(self._actual, actual)
        violation = self._schema.violation(found)
        if violation is None:
            return Finding(status="passed", score=1.0)
        reason = f"the reply does not fit the schema ({violation.keyword})"
        return Finding.check(False, reason=reason, evidence=compared(MISSING, found, violation.detail))

    @cached_property
    def _schema(self) -> Schema:
        return Schema(self.definition)
