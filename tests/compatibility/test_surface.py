"""The public surface may only grow, and only on purpose."""

from tests.compatibility import surface


def test_nothing_that_was_public_is_gone():
    assert sorted(surface.recorded() - surface.current()) == []


def test_nothing_became_public_unrecorded():
    """If it is meant to be supported from now on: python -m tests.compatibility.surface"""
    assert sorted(surface.current() - surface.recorded()) == []
