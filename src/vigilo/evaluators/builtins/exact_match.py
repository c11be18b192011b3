"""Equality with the expected value."""

from typing import ClassVar

from pydantic import Field

from vigilo.evaluators.builtins.common.base import GivenValueCheck, UnusableError, expected_at, refuse_json_in_text
from vigilo.evaluators.builtins.common.evidence import compared
from vigilo.evaluators.builtins.common.selector import ExpectedPath
from vigilo.evaluators.builtins.common.text import composed, folded
from vigilo.model.config import quote
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json, as_text, parse
from vigilo.support.json_diff import JsonDifference, differences
from vigilo.support.jsonpath import MISSING

_SEEN_AT_A_GLANCE = 60


class ExactMatch(GivenValueCheck, ref="core/exact-match:1.0.0"):
    """The reply equals the expected value.

    Text is trimmed and its Unicode is normalised (NFC). Where only one side is text, it is read as JSON, so `4`
    matches the reply `4`. `true` never matches `1`.
    """

    expected_path: ExpectedPath = expected_at("$.expected")
    ignore_case: bool = Field(False, description="Treat upper and lower case alike.")
    one_of: bool = Field(False, description="The expected value is a list, and the reply may equal any of its items.")

    mismatch: ClassVar[str] = "the reply is not the expected value"
    example = """
        config: {ignore_case: true}
        expected: Paris
        passes: {text: " paris"}
        fails: {text: It is Paris.}
    """

    def read_expected(self, value: Json) -> Json:
        if self.one_of and not (isinstance(value, list) and value):
            refuse_json_in_text(value)
            raise UnusableError("is not a list of the values to choose from", 'Write a list, such as `["yes", "no"]`.')
        return value

    def compare(self, expected: Json, found: Json) -> Finding:
        if not self.one_of:
            return self._compare_one(expected, found)
        is_met = any(self._compare_one(each, found).status == "passed" for each in expected)
        reason = None if is_met else "the reply is none of the expected values"
        return Finding.check(is_met, reason=reason, evidence=compared({"one of": expected}, found))

    def _compare_one(self, expected: Json, found: Json) -> Finding:
        if type(expected) is str and expected == found:
            return Finding(status="passed", score=1.0, evidence=compared(expected, found))
        wanted, got = expected, found
        if isinstance(expected, str) != isinstance(found, str):
            wanted, got = self._as_value(expected), self._as_value(found)
        difference = next(differences(wanted, got, normalize=self._normal), None)
        if difference is None:
            return Finding.check(True, evidence=compared(expected, found))
        return Finding.check(False, reason=self.mismatch, evidence=compared(expected, found, self._locate(difference)))

    def _normal(self, text: str) -> str:
        return (folded(text) if self.ignore_case else composed(text)).strip()

    def _as_value(self, value: Json) -> Json:
        """Both sides pass through text, so that `ignore_case` folds the keys of both."""
        try:
            return parse(self._normal(as_text(value)))
        except ValueError:
            return MISSING

    def _locate(self, difference: JsonDifference) -> str | None:
        if difference.path:
            return f"{difference}."
        if not isinstance(difference.expected, str) or not isinstance(difference.actual, str):
            return None
        expected, found = self._normal(difference.expected), self._normal(difference.actual)
        if folded(expected) == folded(found):
            return "They differ only in case, which `ignore_case: true` allows."
        from rapidfuzz.distance import Prefix

        same = Prefix.similarity(expected, found)
        if same < _SEEN_AT_A_GLANCE:
            return None
        got, wanted = (quote(text[same : same + 30]) for text in (found, expected))
        return f"From character {same + 1} it reads {got}, not {wanted}."
