"""Figures as text, the same on every surface. Rounding never moves a figure onto or across its threshold."""

import re
from collections.abc import Sequence

from vigilo.model.finding import reaches

UNDEFINED = "n/a"
# Why a case has no pair in a comparison, the most suspect first.
UNPAIRED_CAUSES = {
    "removed": "missing from this run",
    "case_changed": "edited since",
    "plan_changed": "scored under another plan",
    "baseline_error": "errored in the baseline",
    "baseline_filtered": "left out by the baseline's filter",
    "added": "not in the baseline",
}

_REF = re.compile(r"[^/\s]+/([^:\s]+):\S+")
_MAX_DECIMALS = 10


def _side(value: float, mark: float) -> int:
    return reaches(value, mark) - reaches(mark, value)


def _decimals(value: float, at_least: int, *marks: float | None) -> int:
    """Gives the fewest decimals that leave `value` below, on or above each mark, as it is unrounded."""
    for decimals in range(at_least, _MAX_DECIMALS):
        if all(mark is None or _side(round(value, decimals), mark) == _side(value, mark) for mark in marks):
            return decimals
    return _MAX_DECIMALS


def _hundredths(fraction: float, threshold: float | None) -> str:
    decimals = _decimals(fraction, 3, threshold, 0, 1)
    return f"{round(fraction, decimals) * 100 + 0.0:.{decimals - 2}f}".removesuffix(".0")


def format_score(value: float | None, threshold: float | None = None) -> str:
    """Gives `0.85`, or `0.8496` beside a threshold of 0.85. To print a threshold in full, pass it twice."""
    return UNDEFINED if value is None else f"{value:.{_decimals(value, 2, threshold, 0, 1)}f}"


def percent(fraction: float | None, threshold: float | None = None) -> str:
    """Gives `85%` or `56.3%`. Only all is `100%`, and only none is `0%`."""
    return UNDEFINED if fraction is None else f"{_hundredths(fraction, threshold)}%"


def points(difference: float | None, threshold: float | None = None) -> str:
    """Gives a difference of two rates in percentage points: `+2.1` or `-5`."""
    if difference is None:
        return UNDEFINED
    return f"{'+' if _side(difference, 0) > 0 else ''}{_hundredths(difference, threshold)}"


def format_interval(interval: Sequence[float] | None) -> str:
    """Gives an interval of rates, as in `57% to 93.4%`."""
    return UNDEFINED if interval is None else f"{percent(interval[0])} to {percent(interval[1])}"


def format_p(p_value: float | None, alpha: float | None = None) -> str:
    """Gives `p = 0.052` or `p < 0.001`."""
    if p_value is None:
        return f"p = {UNDEFINED}"
    if p_value >= 0.001:
        return f"p = {p_value:.{_decimals(p_value, 3, alpha)}f}"
    return "p < 0.001" if alpha is None or alpha >= 0.001 else f"p = {p_value:.3g}"


def format_duration(milliseconds: float | None, threshold: float | None = None) -> str:
    """Gives `0.4 ms`, `420 ms`, `1.5 s`, `2 min 5 s` or `1 h 2 min`. Beside a threshold it keeps to milliseconds."""
    if milliseconds is None:
        return UNDEFINED
    if threshold is not None or milliseconds < 999.5:
        decimals = _decimals(milliseconds, 1 if 0 < milliseconds < 9.95 else 0, threshold, 0)
        return f"{milliseconds:,.{decimals}f} ms"
    if milliseconds < 59_950:
        return f"{milliseconds / 1000:.1f} s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def format_cost(cost: float | None, threshold: float | None = None) -> str:
    """Gives `12.50` or `0.0042`, with no symbol: the currency is whichever the pricing was written in."""
    if cost is None:
        return UNDEFINED
    return f"{cost:,.{_decimals(cost, 4 if cost and not reaches(cost, 0.1) else 2, threshold, 0)}f}"


def counted(count: int, noun: str) -> str:
    """Gives `1 case` or `1,319 cases`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def abridged(items: Sequence[str], limit: int, separator: str = ", ") -> str:
    """Joins up to `limit` items, as in `a, b, c and 2 more`."""
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return separator.join(items[:limit]) + more


def binding_name(binding_id: str) -> str:
    """Gives a binding's own id, or `json-schema` for one that goes by the ref `core/json-schema:1.0.0`."""
    ref = _REF.fullmatch(binding_id)
    return ref[1] if ref else binding_id
