"""What can go wrong, split by whose move it is: the user's input (exit 2) or the machinery (exit 3)."""

import difflib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

KeyPath: TypeAlias = tuple[str | int, ...]

MAX_PROBLEMS_SHOWN = 20


def spell_key_path(path: KeyPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing wrong with the input. `message` quotes the bad value, and `remedy` says what to do."""

    message: str
    remedy: str = ""
    path: KeyPath = ()
    file: str | None = None
    line: int | None = None

    def under(self, *parents: str | int) -> "Problem":
        return replace(self, path=(*parents, *self.path))

    @property
    def key_path(self) -> str:
        return spell_key_path(self.path)

    @property
    def place(self) -> str:
        position = f"{self.file}, line {self.line}" if self.file and self.line else self.file
        return ": ".join(part for part in (position, self.key_path) if part)

    def __str__(self) -> str:
        headline = f"{self.place}: {self.message}" if self.place else self.message
        return f"{headline}\n  {self.remedy}" if self.remedy else headline


Locate: TypeAlias = Callable[[Problem], Problem]
"""Fills in a problem's file and line. It may parse the file again, so it is called only for problems that are shown."""


class InputError(Exception):
    """Bad usage, file or configuration. The agent was not called."""

    def __init__(self, *problems: Problem, omitted: int = 0) -> None:
        super().__init__(*problems)
        self.problems = problems
        self.omitted = omitted

    def __str__(self) -> str:
        more = [f"… and {self.omitted} more"] if self.omitted else []
        return "\n".join([*map(str, self.problems), *more])


class RunError(Exception):
    """No trustworthy result could be had: the store or a server failed, or a report was not written."""


class Problems:
    """Gathers problems from every check, so that the user sees them all at once."""

    def __init__(self) -> None:
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.count = 0
        self._shared: dict[Problem, int] = {}
        self._repeats: Counter[int] = Counter()
        self._warned: dict[Hashable, tuple[int, Problem, int]] = {}

    def add(self, problem: Problem, locate: Locate | None = None) -> None:
        self.count += 1
        if len(self.errors) < MAX_PROBLEMS_SHOWN:
            self.errors.append(locate(problem) if locate else problem)

    def extend(self, problems: Iterable[Problem], locate: Locate | None = None) -> None:
        for problem in problems:
            self.add(problem, locate)

    def add_shared(self, problem: Problem, locate: Locate) -> None:
        """Adds a fault of the profile that shows in case after case. It is listed at the first, with a count."""
        if problem in self._shared:
            self._repeats[self._shared[problem]] += 1
            return
        if len(self.errors) < MAX_PROBLEMS_SHOWN:
            self._shared[problem] = len(self.errors)
        self.add(problem, locate)

    def warn(self, problem: Problem, locate: Locate | None = None) -> None:
        if len(self.warnings) < MAX_PROBLEMS_SHOWN:
            self.warnings.append(locate(problem) if locate else problem)

    def warn_shared(self, kind: Hashable, problem: Problem, locate: Locate | None = None) -> None:
        """Warns of a doubt that may arise in case after case. Each kind is listed at its first case, with a count."""
        if kind in self._warned:
            index, first, count = self._warned[kind]
            self._warned[kind] = index, first, count + 1
            self.warnings[index] = _first_of(first, count + 1)
        elif len(self.warnings) < MAX_PROBLEMS_SHOWN:
            self.warn(problem, locate)
            self._warned[kind] = len(self.warnings) - 1, self.warnings[-1], 1

    def raise_if_any(self) -> None:
        if not self.count:
            return
        errors = self.errors.copy()
        for index, repeats in self._repeats.items():
            errors[index] = _first_of(errors[index], repeats + 1)
        raise InputError(*errors, omitted=self.count - len(errors))


def _first_of(problem: Problem, count: int) -> Problem:
    return replace(problem, message=f"{problem.message}. It is the first of {count:,} such cases")


def nearest_name(word: str, known: Iterable[str]) -> str | None:
    """Gives the known name that `word` most likely misspells, or None if none is close."""
    names = list(known)
    nearest = difflib.get_close_matches(word.lower(), names, n=1) or difflib.get_close_matches(word, names, n=1)
    return nearest[0] if nearest else None


def suggest(word: str, known: Iterable[str]) -> str:
    """Gives a remedy for a name that is not among `known`."""
    names = sorted(known)
    if (nearest := nearest_name(word, names)) is not None:
        return f"Did you mean `{nearest}`?"
    return f"Use one of: {', '.join(names)}." if names else "Remove it."


def missing_extra(extra: str, purpose: str) -> InputError:
    remedy = (
        f'From a clone of Vigilo, run: pip install ".[{extra}]"  (or: pip install "agent-vigilo[{extra}] @ git+URL")'
    )
    return InputError(Problem(f"{purpose} needs the `{extra}` extra, which is not installed", remedy))
