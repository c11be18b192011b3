"""Waiting on a condition, since a fixed sleep fails on a loaded machine."""

import time


def until(condition, patience_secs=90):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + patience_secs
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value
