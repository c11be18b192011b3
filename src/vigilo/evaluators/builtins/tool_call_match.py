"""Whether the agent made the calls that it should have."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Literal, NamedTuple

from pydantic import Field

from vigilo.evaluators.builtins.common.base import (
    GivenValueCheck,
    UnusableError,
    actual_at,
    expected_at,
    one_or_many,
)
from vigilo.evaluators.builtins.common.evidence import compared, listed
from vigilo.evaluators.builtins.common.literals import HOW_TO_WRITE_A_LIST, is_python_list
from vigilo.evaluators.builtins.common.pairing import pair_in_any_order
from vigilo.evaluators.builtins.common.selector import ActualPath, ExpectedPath
from vigilo.evaluators.builtins.common.text import composed, folded
from vigilo.evaluators.builtins.common.tools import (
    Call,
    parameter_schemas,
    read_call,
    read_calls,
    unwrapped,
)
from vigilo.evaluators.unknown import UnknownArguments
from vigilo.model.config import Name
from vigilo.model.errors import InputError, KeyPath, Problem
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json, parse, shorten
from vigilo.model.profile import Agent
from vigilo.support.json_diff import JsonDifference, differences, matches
from vigilo.targets.replies.tool_calls import ARGUMENT_KEYS

_CALL_KEYS = {*ARGUMENT_KEYS, "name", "result", "id", "type"}
_SEPARATOR = re.compile(r"[,;]|\n\s*\S")
_BRACKET = re.compile(r"[(\[{]")
_HOW_TO_EXPECT = "Write each call as `{name: get_weather, arguments: {city: Oslo}}`."


class _Fault(NamedTuple):
    reason: str
    detail: str
    place: int | None = None
    """This is the index of the call that is at fault, if one that was made is."""


class ToolCallMatch(GivenValueCheck, ref="core/tool-call-match:1.0.0"):
    """The agent's tool calls are the expected ones.

    An expected call is `{name, arguments}`, a call in OpenAI's shape, or a name alone, which stands for no arguments.
    A call that is expected twice must be made twice, and an empty list means that none may be made. The score is the
    calls that match over the longer of the two lists, or with `allow_extra` over the expected one. Anything under 1
    fails.

    On either side, `arguments` may be spelt `args`, `parameters` or `input`. Where `actual_path` finds an item that is
    not a call, it counts as a call that was not expected, whatever `tools` says.

    With `forbid`, none of the expected calls may be made, and any other may. It fails when in doubt: a name alone
    stands for any arguments, on either side, letter case does not count, `100` equals `"100"`, and a call that cannot
    be read counts as made. With `partial_arguments`, the forbidden arguments are also found in a nested object, and a
    forbidden value among the items of a list. A conversation that ran out of steps fails.

    A reply with no answer and no call, such as `{}` or `{"output": "", "id": 1}`, fails. `{"tool_calls": []}` says that
    no call was made.
    """

    expected_path: ExpectedPath = expected_at("$.expected.tool_calls", "Where the expected calls are.")
    actual_path: ActualPath = actual_at("$.actual.tool_calls")
    match_mode: Literal["exact_arguments", "partial_arguments", "names_only"] = Field(
        "exact_arguments", description="With `partial_arguments`, a call may have further arguments, at any depth."
    )
    order: Literal["any", "strict"] = Field("any", description="With `strict`, the calls must come in that order.")
    allow_extra: bool = Field(False, description="Let the agent make other calls too.")
    tools: list[Name] | None = Field(None, min_length=1, description="Look only at calls to these, on both sides.")
    forbid: bool = Field(False, description="The expected calls are those that the agent must not make.")

    example = """
        config: {match_mode: partial_arguments}
        expected: {tool_calls: [{name: book, arguments: {city: Oslo, nights: 2}}]}
        passes: {tool_calls: [{name: book, arguments: {city: Oslo, nights: 2, breakfast: true}}]}
        fails: {tool_calls: [{name: book, arguments: {city: Oslo, nights: 3}}]}
    """

    @property
    def needs_ending(self) -> bool:
        return self.forbid or super().needs_ending

    def configure_for_agent(self, agent: Agent) -> None:
        """A misspelt name in `tools`, or in a forbidden call, would hide every call to that tool."""
        super().configure_for_agent(agent)
        with suppress(UnusableError):
            declared = parameter_schemas(agent.config.get("tools"))
            named: dict[str, KeyPath] = {
                name: ("config", "tools", index) for index, name in enumerate(self.tools or ())
            }
            if self.forbid and self.expected is not None:
                named |= {str(call.name): ("config", "expected") for call in self.read_expected(self.expected)}
            unwatched = declared.keys() - named.keys()
            for name, path in named.items():
                if name not in declared and (near := get_close_matches(name, unwatched, n=1, cutoff=0.8)):
                    message = f"`{name}` is not in `agent.config.tools`"
                    raise InputError(Problem(message, f"Did you mean `{near[0]}`?", path))

    def read_expected(self, value: Json) -> list[Call]:
        calls = self._watched([_expected_call(item) for item in one_or_many(value)])
        if self.forbid and not calls:
            raise UnusableError("forbids no call, so no reply could fail", "Name a tool.")
        if self.forbid and any(_SEPARATOR.search(str(call.name)) for call in calls):
            raise UnusableError("has a comma, a semicolon or a line break in a tool's name", HOW_TO_WRITE_A_LIST)
        if self.allow_extra and not calls:
            remedy = "Expect a call, or check this case without `allow_extra`."
            raise UnusableError("expects no call while `allow_extra` allows any, so no reply could fail", remedy)
        return calls

    def compare(self, expected: list[Call], found: Json) -> Finding:
        made = self._watched(read_calls(found))
        if self.forbid:
            return self._none_made(expected, made)
        candidates = self._candidates(expected, made)
        pairs = pair_in_any_order(candidates)
        matched = _most_in_order(candidates) if self.order == "strict" else len(pairs)
        total = len(expected) if self.allow_extra else max(len(expected), len(made))
        if matched == total:
            return Finding(status="passed", score=1.0)
        faults = self._faults(expected, made, pairs)
        if matched < len(pairs):
            order = listed([made[place].name for place in sorted(pairs)], ", ")
            faults.append(_Fault("the tool calls are out of order", f"the calls came in the order {order}"))
        detail = listed([fault.detail for fault in faults])
        evidence = compared(list(map(self._shown, expected)), list(map(self._shown, made)), f"{detail}.")
        return Finding.scored(matched / total, reason=faults[0].reason, evidence=evidence)

    def rejected_places(self, expected: list[Call], made: list[Call]) -> list[int]:
        """Gives the indexes of the calls that `compare` finds fault with, so that a report can mark them."""
        if self.forbid:
            return [place for place, call in enumerate(made) if any(self._may_be(each, call) for each in expected)]
        faults = self._faults(expected, made, pair_in_any_order(self._candidates(expected, made)))
        return [fault.place for fault in faults if fault.place is not None]

    def _candidates(self, expected: list[Call], made: list[Call]) -> list[list[int]]:
        return [[place for place, call in enumerate(made) if self._fits(wanted, call)] for wanted in expected]

    def _none_made(self, forbidden: list[Call], made: list[Call]) -> Finding:
        offending = [made[place] for place in self.rejected_places(forbidden, made)]
        if not offending:
            return Finding(status="passed", score=1.0)
        detail = f"Called: {listed([shorten(str(call), 120) for call in offending])}."
        if any(each.arguments for each in forbidden) and any(call.shown_arguments == {} for call in offending):
            detail += " A call that shows no arguments could have had any."
        evidence = compared({"none of": list(map(self._shown, forbidden))}, list(map(self._shown, made)), detail)
        return Finding.check(False, reason="a forbidden tool call was made", evidence=evidence)

    def _may_be(self, forbidden: Call, call: Call) -> bool:
        if call.name is None:
            return True
        if (name := _loosely(forbidden.name)) != _loosely(call.name):
            # A log may give the whole call as its name, as in `refund(order=1)`.
            return matches(name, _loosely(_BRACKET.split(call.name)[0]))
        if self.match_mode == "names_only" or not forbidden.arguments:
            return True
        # A call that is reported by its name alone is read as one without arguments.
        if not (isinstance(call.arguments, dict) and call.arguments):
            return True
        wanted, given = _loosely(forbidden.arguments), _loosely(call.arguments)
        return _is_anywhere_in(wanted, given) if self.match_mode == "partial_arguments" else matches(wanted, given)

    def _watched(self, calls: list[Call]) -> list[Call]:
        """An item with no name could be a call to any tool."""
        return [call for call in calls if self.tools is None or call.name is None or call.name in self.tools]

    def _fits(self, wanted: Call, call: Call) -> bool:
        if wanted.name != call.name or self.match_mode == "names_only":
            return wanted.name == call.name
        asks_nothing = self.match_mode == "partial_arguments" and not wanted.arguments
        return (asks_nothing and type(call.arguments) is UnknownArguments) or not self._differences(wanted, call)

    def _differences(self, wanted: Call, call: Call) -> list[JsonDifference]:
        partial = self.match_mode == "partial_arguments"
        return list(differences(wanted.arguments, call.arguments, partial=partial, normalize=composed))

    def _faults(self, expected: list[Call], made: list[Call], pairs: dict[int, int]) -> list[_Fault]:
        """A spare call to the tool of a missing one is taken as a try at it."""
        satisfied = set(pairs.values())
        spare = {place: call for place, call in enumerate(made) if place not in pairs}
        faults = [
            _Fault("an item cannot be read as a tool call", f"{self._brief(call)} is not `{{name, arguments}}`", place)
            for place, call in spare.items()
            if call.name is None
        ]
        spare = {place: call for place, call in spare.items() if call.name is not None}
        for wanted in (call for place, call in enumerate(expected) if place not in satisfied):
            tries = [place for place, call in spare.items() if call.name == wanted.name]
            if not tries:
                faults.append(_Fault("an expected tool call was not made", f"{self._brief(wanted)} is missing"))
                continue
            place = min(tries, key=lambda each: len(self._differences(wanted, spare[each])))
            nearest = spare.pop(place)
            if isinstance(nearest.arguments, dict):
                what = listed(self._differences(wanted, nearest), ", ")
            else:
                what = "the arguments cannot be read as a JSON object"
            faults.append(_Fault("a tool call has the wrong arguments", f"{wanted.name}: {what}", place))
        for place, call in () if self.allow_extra else spare.items():
            faults.append(_Fault("a tool call was not expected", f"{self._brief(call)} was not expected", place))
        return faults

    def _shown(self, call: Call) -> Json:
        if call.name is None:
            return call.arguments
        return call.name if self.match_mode == "names_only" else {"name": call.name, "arguments": call.shown_arguments}

    def _brief(self, call: Call) -> str:
        return call.name if call.name and self.match_mode == "names_only" else shorten(str(call), 120)


def _loosely(value: Json) -> Json:
    """Evens out what a tool would probably take for the same: letter case, outer spaces, and a number in quotes."""
    if isinstance(value, dict):
        return {key: _loosely(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_loosely(item) for item in value]
    if not isinstance(value, str):
        return value
    text = folded(value).strip()
    with suppress(ValueError):
        return parse(text)
    return text


def _is_anywhere_in(wanted: Json, given: Json) -> bool:
    """A tool, or a log, may wrap the arguments in an object of its own."""
    inner = given.values() if isinstance(given, dict) else given if isinstance(given, list) else ()
    return _is_part_of(wanted, given) or any(_is_anywhere_in(wanted, each) for each in inner)


def _is_part_of(wanted: Json, given: Json) -> bool:
    """Further keys, further items and the order of items make no difference."""
    if isinstance(wanted, list) and wanted:
        return all(_is_part_of(each, given) for each in wanted)
    if isinstance(given, list) and given:
        return any(_is_part_of(wanted, each) for each in given)
    if isinstance(wanted, dict) and isinstance(given, dict):
        return all(key in given and _is_part_of(value, given[key]) for key, value in wanted.items())
    return matches(wanted, given)


def _expected_call(item: Json) -> Call:
    if is_python_list(item):
        raise UnusableError("looks like a Python list inside a text", HOW_TO_WRITE_A_LIST)
    written, call = unwrapped(item), read_call(item)
    if call.name is None:
        raise UnusableError("has a call without a `name`", _HOW_TO_EXPECT)
    # Under a misspelt `arguments`, nothing would be compared.
    if isinstance(written, dict) and (unknown := sorted(written.keys() - _CALL_KEYS)):
        raise UnusableError(f"has a call with the unknown key `{unknown[0]}`", _HOW_TO_EXPECT)
    if not isinstance(call.arguments, dict):
        raise UnusableError("has a call whose `arguments` are not an object", _HOW_TO_EXPECT)
    return call


def _most_in_order(candidates: Sequence[Sequence[int]]) -> int:
    """How many can be paired with no two pairs crossing: the longest common subsequence. Candidates ascend."""
    earliest_ends: list[int] = []
    for fitting in candidates:
        for each in reversed(fitting):
            length = bisect_left(earliest_ends, each)
            earliest_ends[length : length + 1] = [each]
    return len(earliest_ends)
