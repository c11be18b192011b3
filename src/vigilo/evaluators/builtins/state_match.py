"""The state that the agent left behind."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Literal

from pydantic import Field

from vigilo.evaluators.builtins.common.base import (
    GivenValueCheck,
    UnusableError,
    actual_at,
    expected_at,
    refuse_json_in_text,
)
from vigilo.evaluators.builtins.common.evidence import clip, compared, listed
from vigilo.evaluators.builtins.common.pairing import pair_in_any_order
from vigilo.evaluators.builtins.common.selector import ActualPath, ExpectedPath, InnerPath, inner_paths
from vigilo.evaluators.builtins.common.text import composed
from vigilo.model.errors import KeyPath, Problem
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json, JsonObject, canonical
from vigilo.support.json_diff import JsonDifference, differences, spell_path
from vigilo.support.jsonpath import MISSING, JsonPath

MAX_DIFFERENCES = 100


class _Unordered(list[Json]):
    """A list whose order does not count."""


class StateMatch(GivenValueCheck, ref="core/state-match:1.0.0"):
    """The environment's end state is the expected one.

    The state is what `agent.environment.inspect` returned. Each path that differs is shown, up to 100. `1` equals
    `1.0`, but not `"1"` or `true`, and `null` is not the same as absent. In either mode a list must have just the
    expected items, so `[]` asks for none.
    """

    expected_path: ExpectedPath = expected_at("$.expected.state", "Where the expected state is.")
    actual_path: ActualPath = actual_at("$.actual.state")
    match_mode: Literal["exact", "partial"] = Field(
        "exact", description="With `partial`, an object in the state may have further keys, at any depth."
    )
    ignore: list[InnerPath] = Field(
        default_factory=list, description="Paths into the state, such as `$.orders[*].updated_at`, to leave out."
    )
    unordered: list[InnerPath] = Field(
        default_factory=list,
        description="Paths into the state, such as `$.orders`, to lists whose order does not count.",
    )

    example = """
        config: {ignore: ["$.refunds[*].at"], unordered: [$.refunds]}
        expected: {state: {refunds: [{order: A100}, {order: B200}]}}
        passes: {text: Done., state: {refunds: [{order: B200, at: 1}, {order: A100, at: 2}]}}
        fails: {text: Done., state: {refunds: [{order: A100, at: 2}]}}
    """

    def read_expected(self, value: Json) -> Json:
        refuse_json_in_text(value)
        state = self._prepared(value)
        is_all_ignored = state is MISSING or (value and not state)
        if is_all_ignored or (self.match_mode == "partial" and _asks_nothing(state)):
            remedy = "Give it a value that is checked. To expect an empty object, use `match_mode: exact`."
            raise UnusableError("has nothing to compare, so no state could fail", remedy)
        return state

    def literal_warnings(self, value: Json) -> Iterable[Problem]:
        for path in _empty_objects(value, ()) if self.match_mode == "partial" else ():
            remedy = "To expect nothing there, make it a list, or use `match_mode: exact`."
            yield Problem(f"`{spell_path(path)}` is `{{}}`, which any object matches in a partial state", remedy)

    def compare(self, expected: Json, found: Json) -> Finding:
        wrong = list(islice(self._differences(expected, self._prepared(found)), MAX_DIFFERENCES))
        if not wrong:
            return Finding(status="passed", score=1.0)
        evidence = compared(MISSING, MISSING, f"{listed(wrong)}.") | {"differences": list(map(_shown, wrong))}
        return Finding.check(False, reason="the state is not as expected", evidence=evidence)

    def _prepared(self, state: Json) -> Json:
        if not (self.ignore or self.unordered):
            return state
        ignored, unordered = ({place for path in paths for place in path.places(state)} for paths in self._paths)

        def copy(value: Json, place: KeyPath) -> Json:
            if not isinstance(value, dict | list):
                return value
            items = value.items() if isinstance(value, dict) else enumerate(value)
            kept = {key: copy(item, (*place, key)) for key, item in items if (*place, key) not in ignored}
            return kept if isinstance(value, dict) else (_Unordered if place in unordered else list)(kept.values())

        return MISSING if () in ignored else copy(state, ())

    def _differences(self, expected: Json, found: Json) -> Iterator[JsonDifference]:
        partial = self.match_mode == "partial"
        return differences(expected, self._aligned(expected, found), partial=partial, normalize=composed)

    def _aligned(self, expected: Json, found: Json) -> Json:
        """Gives `found` with each unordered list in the order that fits `expected` best."""
        if isinstance(expected, dict) and isinstance(found, dict):
            return {key: self._aligned(expected.get(key), item) for key, item in found.items()}
        if not (isinstance(expected, list) and isinstance(found, list)):
            return found
        if isinstance(expected, _Unordered) or isinstance(found, _Unordered):
            found = self._in_order_of(expected, found)
        return [*map(self._aligned, expected, found), *found[len(expected) :]]

    def _in_order_of(self, expected: list[Json], found: list[Json]) -> list[Json]:
        # Items that are the same pair at once. Only the others are each tried against each.
        places = defaultdict(list)
        for place, item in enumerate(found):
            places[canonical(item)].append(place)
        chosen = {index: same.pop() for index, item in enumerate(expected) if (same := places[canonical(item)])}
        wanted = [index for index in range(len(expected)) if index not in chosen]
        spare = sorted(place for same in places.values() for place in same)
        fitting = [[at for at in spare if not any(self._differences(expected[index], found[at]))] for index in wanted]
        pairs = pair_in_any_order(fitting)
        chosen |= {wanted[number]: place for place, number in pairs.items()}
        rest = (found[place] for place in spare if place not in pairs)
        return [*(found[chosen[at]] if at in chosen else next(rest, MISSING) for at in range(len(expected))), *rest]

    @cached_property
    def _paths(self) -> list[list[JsonPath]]:
        return [inner_paths(paths, self.expected_path, self.actual_path) for paths in (self.ignore, self.unordered)]


def _asks_nothing(state: Json) -> bool:
    return isinstance(state, dict) and all(map(_asks_nothing, state.values()))


def _empty_objects(value: Json, path: KeyPath) -> Iterator[KeyPath]:
    if value == {}:
        yield path
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _empty_objects(item, (*path, key))


def _shown(difference: JsonDifference) -> JsonObject:
    """The side that has nothing there is left out."""
    sides = {"expected": difference.expected, "actual": difference.actual}
    return {"path": spell_path(difference.path) or "$"} | {
        name: clip(value) for name, value in sides.items() if value is not MISSING
    }
