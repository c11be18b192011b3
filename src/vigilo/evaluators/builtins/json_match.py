"""An extracted object, field by field."""

from functools import cached_property

from pydantic import Field

from vigilo.evaluators.builtins.common.base import (
    GivenValueCheck,
    UnusableError,
    actual_at,
    expected_at,
    refuse_json_in_text,
)
from vigilo.evaluators.builtins.common.evidence import compared, listed
from vigilo.evaluators.builtins.common.selector import ActualPath, ExpectedPath, InnerPath, inner_paths
from vigilo.evaluators.builtins.common.text import composed
from vigilo.model.errors import KeyPath
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json, JsonObject
from vigilo.support.json_diff import differences
from vigilo.support.jsonpath import MISSING, JsonPath


class JsonMatch(GivenValueCheck, ref="core/json-match:1.0.0"):
    """Each field of the expected object has the same value in the reply.

    Each top-level field gives a finding, so the score is the share of them that are right; with `blocking: true`, one
    wrong field fails the case. At any depth, the reply may have fields that are not expected. Lists must have the same
    items in the same order. `1` equals `1.0`, but not `"1"` or `true`, and `null` is not the same as absent.
    """

    expected_path: ExpectedPath = expected_at("$.expected")
    actual_path: ActualPath = actual_at("$.actual.structured")
    ignore: list[InnerPath] = Field(
        default_factory=list,
        description="Paths into the expected object, such as `$.id` or `$.items[*].id`, to leave out.",
    )

    example = """
        config: {ignore: [$.id]}
        expected: {id: 1, customer: Ada, total: 12.5}
        passes: {structured: {id: 7, customer: Ada, total: 12.5, currency: EUR}}
        fails: {structured: {id: 7, customer: Ada, total: 125}}
    """

    def read_expected(self, value: Json) -> JsonObject:
        refuse_json_in_text(value)
        if not isinstance(value, dict):
            raise UnusableError("is not an object", "Give `field: value` pairs, or use `core/exact-match:1.0.0`.")
        ignored = self._ignored_in(value)
        if all(_is_within((name,), ignored) for name in value):
            raise UnusableError("has no field to compare, so no reply could fail", "Give it a field that is checked.")
        return value

    def compare(self, expected: JsonObject, found: Json) -> Finding | list[Finding]:
        if not isinstance(found, dict):
            return Finding.check(False, reason="the reply is not a JSON object", evidence=compared(expected, found))
        ignored = self._ignored_in(expected)
        return [
            _compare_field(name, value, found.get(name, MISSING), ignored)
            for name, value in expected.items()
            if not _is_within((name,), ignored)
        ]

    def _ignored_in(self, value: Json) -> set[KeyPath]:
        return {place for path in self._ignore for place in path.places(value)}

    @cached_property
    def _ignore(self) -> list[JsonPath]:
        return inner_paths(self.ignore, self.expected_path, self.actual_path)


def _is_within(place: KeyPath, ignored: set[KeyPath]) -> bool:
    return bool(ignored) and any(place[:length] in ignored for length in range(len(place) + 1))


def _compare_field(name: str, expected: Json, found: Json, ignored: set[KeyPath]) -> Finding:
    differing = differences({name: expected}, {name: found}, partial=True, normalize=composed)
    wrong = [each for each in differing if not _is_within(each.path, ignored)]
    if not wrong:
        return Finding.check(True, evidence=compared({name: expected}, {name: found}))
    reason = "an expected field is missing" if found is MISSING else "a field has the wrong value"
    evidence = compared({name: expected}, {} if found is MISSING else {name: found}, f"{listed(wrong)}.")
    return Finding.check(False, reason=reason, evidence=evidence)
