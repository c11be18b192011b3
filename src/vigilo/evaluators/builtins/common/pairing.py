"""Pairs what was expected with what was found, where the order does not count."""

from collections.abc import Sequence


def pair_in_any_order(candidates: Sequence[Sequence[int]]) -> dict[int, int]:
    """Pairs as many items as possible, and maps each that was found to the expected one that it is paired with.

    `candidates[i]` lists the found items that fit expected item `i`. Taking the first that fits is not enough, because
    a loose expectation may take the only item that fits a strict one.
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
