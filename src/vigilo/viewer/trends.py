"""Pass rate, latency and cost over a profile's runs, as points for a chart."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple

from vigilo.model.run import RunDocument
from vigilo.policy.wording import format_cost, format_duration, format_interval, percent

MAX_CHARTED = 1000

_MAX_NAMED = 5
_NAME_CHARS = 9


class Reading(NamedTuple):
    """A run's figure, and the range that is drawn through it."""

    value: float
    low: float
    high: float
    text: str


class Point(NamedTuple):
    """Coordinates are percentages of the plot, from its top left."""

    run: RunDocument
    x: float
    y: float
    low: float
    high: float
    text: str


@dataclass(frozen=True, slots=True)
class Trend:
    title: str
    note: str
    points: list[Point]
    ticks: list[tuple[float, str]]
    has_room_for_names: bool = False
    ends: tuple[str, str] = ("", "")
    if_empty: str = "No completed run has this figure."


def trends(runs: Sequence[RunDocument]) -> list[Trend]:
    """`runs` are oldest first. A run that was cut short has no figures worth a point."""
    completed = [run for run in runs if run.status == "completed"]
    cost = _trend("Cost", "of a whole run", completed, _cost, format_cost, _from_zero)
    return [
        _trend("Pass rate", "with its 95% interval", completed, _pass_rate, percent, _tenths_around),
        _trend("Latency", "median, up to p95", completed, _latency, format_duration, _from_zero),
        replace(cost, if_empty="A cost needs agent.pricing, and replies that report usage."),
    ]


def _pass_rate(run: RunDocument) -> Reading | None:
    rate, interval = run.summary.pass_rate, run.summary.pass_rate_interval
    if rate is None or interval is None:
        return None
    return Reading(rate, interval[0], interval[1], f"{percent(rate)} ({format_interval(interval)})")


def _latency(run: RunDocument) -> Reading | None:
    if (latency := run.summary.latency_ms) is None:
        return None
    text = f"{format_duration(latency.p50)} (p95 {format_duration(latency.p95)})"
    return Reading(latency.p50, latency.p50, latency.p95, text)


def _cost(run: RunDocument) -> Reading | None:
    cost = run.summary.cost
    return None if cost is None else Reading(cost, cost, cost, format_cost(cost))


def _trend(
    title: str,
    note: str,
    runs: list[RunDocument],
    read: Callable[[RunDocument], Reading | None],
    spell: Callable[[float], str],
    axis: Callable[[float, float], tuple[float, float]],
) -> Trend:
    # Runs are evenly spaced and keep their place in every chart, whether or not they have this figure.
    readings = [(index, run, reading) for index, run in enumerate(runs) if (reading := read(run))]
    if not readings:
        return Trend(title, note, [], [])
    bottom, top = axis(min(each.low for _, _, each in readings), max(each.high for _, _, each in readings))

    def height(value: float) -> float:
        return round(100 * (top - value) / (top - bottom), 2)

    points = [
        Point(run, round(100 * (index + 0.5) / len(runs), 2), height(value), height(low), height(high), text)
        for index, run, (value, low, high, text) in readings
    ]
    ticks = [(height(value), spell(value)) for value in (bottom, (bottom + top) / 2, top)]
    names_fit = len(runs) <= _MAX_NAMED and all(len(run.label or "") <= _NAME_CHARS for run in runs)
    return Trend(title, note, points, ticks, has_room_for_names=names_fit, ends=_ends(runs))


def _ends(runs: list[RunDocument]) -> tuple[str, str]:
    """Gives the days of the first and last runs, or their times if that is one day. Both would not fit."""
    first, last = (datetime.fromisoformat(runs[at].created_at).astimezone(UTC) for at in (0, -1))
    pattern = "%H:%M UTC" if first.date() == last.date() else "%Y-%m-%d"
    return first.strftime(pattern), last.strftime(pattern)


def _tenths_around(low: float, high: float) -> tuple[float, float]:
    """On an axis from 0 to 100%, a large run's interval would be too small to see."""
    return math.floor(low * 10) / 10, math.ceil(high * 10) / 10


def _from_zero(_low: float, high: float) -> tuple[float, float]:
    """The axis goes up to a round figure whose half is round too."""
    unit = 10.0 ** math.floor(math.log10(high or 1))
    return 0, next(step * unit for step in (1, 2, 3, 4, 6, 8, 10, 20) if step * unit >= high)
