"""The interface's score scales, each brought to 0..1."""

import math
from fractions import Fraction
from typing import Any

_SEVERITY = {"none": 1.0, "low": 0.75, "medium": 0.5, "high": 0.25, "critical": 0.0}
_PREFERENCE = {"preferred": 1.0, "tie": 0.5, "not-preferred": 0.0}


def normalize(scale: str, value: Any) -> float | None:
    """None is no score. Raises ValueError for NaN, and for infinity, which clamping would turn into full marks."""
    match scale:
        case "binary":
            return float(value)
        case "range":
            return _place_in_range(*value)
        case "normalized":
            return _place_in_range(value, 0.0, 1.0)
        case "severity-mapped":
            return _SEVERITY[value]
        case "preference":
            return _PREFERENCE[value]
    return None


def _place_in_range(value: float, low: float, high: float) -> float | None:
    if not all(map(math.isfinite, (value, low, high))):
        raise ValueError("not a finite number")
    if high <= low:
        return None
    # Exact, since the width of a range can overflow a float.
    return float((Fraction(min(max(value, low), high)) - Fraction(low)) / (Fraction(high) - Fraction(low)))
