"""Equality with the expected label."""

from vigilo.evaluators.builtins.common.base import actual_at, expected_at
from vigilo.evaluators.builtins.common.selector import ActualPath, ExpectedPath
from vigilo.evaluators.builtins.exact_match import ExactMatch


class ExactLabelMatch(ExactMatch, ref="core/exact-label-match:1.0.0"):
    """The `label` of a JSON reply equals the expected label.

    This is `exact-match` with other default paths.
    """

    expected_path: ExpectedPath = expected_at("$.expected.label")
    actual_path: ActualPath = actual_at("$.actual.structured.label")

    mismatch = "the label is not the expected one"
    example = """
        expected: {label: positive}
        passes: {structured: {label: positive, confidence: 0.9}}
        fails: {structured: {label: neutral}}
    """
