"""Checks on the options that the command and the Python API share."""

from collections.abc import Iterator

from vigilo.model.errors import InputError, Problem
from vigilo.model.validation import quote
from vigilo.runner.prepare.past import NO_BASELINE
from vigilo.store.read.runs import LATEST


def check_label(label: str | None) -> Iterator[Problem]:
    if label in (LATEST, NO_BASELINE):
        yield Problem(f"`{label}` has a meaning of its own", "Choose another label.", file="--label")
    elif label is not None and not (isinstance(label, str) and label.strip() and label.isprintable()):
        yield Problem(f"{label!r} is not a usable label", "Write one line of text.", file="--label")


def require_label(label: str | None) -> None:
    if problems := list(check_label(label)):
        raise InputError(*problems)


def check_positive(**options: object) -> Iterator[Problem]:
    for name, value in options.items():
        if value is not None and (type(value) is not int or not 0 < value < 2**31):
            yield Problem(f"{quote(value)} is not valid", "Give a whole number, 1 or more.", file=f"--{name}")
