"""The public surface may only grow, and only on purpose."""

from tests.compatibility import surface


def test_nothing_that_was_public_is_gone():
    current = surface.current()
    assert sorted(line for line in surface.recorded() - current if not is_now_optional(line, current)) == []


def is_now_optional(line, current):
    """A command that needed some options still takes them, and needs none."""
    command, *options = line.split(" --")
    name = " ".join(word for word in command.split()[1:] if word.islower())
    return bool(options) and {command, *(f"option {name} --{option}" for option in options)} <= current


def test_nothing_became_public_unrecorded():
    """If it is meant to be supported from now on: python -m tests.compatibility.surface"""
    assert sorted(surface.current() - surface.recorded()) == []
