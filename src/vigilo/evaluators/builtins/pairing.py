"""Pairs as many wanted things as possible with things that fit them, each used once."""

from bisect import bisect_left
from collections.abc import Sequence


def in_any_order(candidates: Sequence[Sequence[int]]) -> dict[int, int]:
    """`candidates[i]` lists what fits wanted thing `i`. The result maps what was taken to what took it.

    First come, first served is not enough: a loose expectation may take the only thing that fits a strict one.
    """
    taken: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        free = next((each for each in candidates[wanted] if each not in taken), None)
        if free is not None:
            taken[free] = wanted
            return True
        for each in candidates[wanted]:
            if each not in tried:
                tried.add(each)
                if place(taken[each], tried):
                    taken[each] = wanted
                    return True
        return False

    for wanted in range(len(candidates)):
        place(wanted, set())
    return taken


def most_in_order(candidates: Sequence[Sequence[int]]) -> int:
    """How many can be paired with no two pairs crossing: the longest common subsequence. Candidates ascend."""
    earliest_ends: list[int] = []
    for fitting in candidates:
        for each in reversed(fitting):
            length = bisect_left(earliest_ends, each)
            earliest_ends[length : length + 1] = [each]
    return len(earliest_ends)
