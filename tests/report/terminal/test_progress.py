import io
import os
import re

import pytest

from tests.helpers.waiting import until
from tests.report.rendering import terminal
from vigilo.report.terminal import progress as module
from vigilo.report.terminal.progress import Progress

ERASE = "\r\x1b[K"


def test_a_quick_run_adds_nothing_to_a_log(monkeypatch):
    monkeypatch.setattr(module, "FIRST_LINE_SECS", 3600)
    out = io.StringIO()
    with Progress(10, out) as progress:
        progress.update(10, 0, 0)
    assert out.getvalue() == ""


def test_a_log_gets_plain_lines_even_while_nothing_finishes(monkeypatch):
    monkeypatch.setattr(module, "FIRST_LINE_SECS", 0.01)
    out = io.StringIO()
    progress = Progress(2000, out)
    progress.update(1200, 30, 4)
    with progress:
        until(lambda: out.getvalue().count("\n") >= 2)
    for line in out.getvalue().splitlines():
        assert re.fullmatch(r"1,234 of 2,000 done, 30 failed, 4 errored, \d+ s so far", line)


@pytest.mark.parametrize("columns", [20, 50, 80])
def test_the_bar_fits_its_terminal_and_is_erased_at_the_end(columns):
    with terminal(columns) as (out, shown):
        with Progress(100, out) as progress:
            progress.update(0, 0, 0)
            progress.update(45, 5, 0)
            until(lambda: "50 of 100 done" in shown())
        until(lambda: shown().endswith(ERASE))
        last = re.sub(r"\x1b\[[\d;]+m", "", shown().split(ERASE)[-2])
    assert len(last) < columns
    assert "\n" not in last
    if columns == 80:
        assert re.fullmatch(r"█{12}░{12}  50 of 100 done, 5 failed, \d+ s left", last)


def test_a_note_takes_the_bars_place_on_a_line_of_its_own():
    with terminal(80) as (out, shown), Progress(100, out) as progress:
        until(lambda: "0 of 100" in shown())
        progress.note("Waiting for \x1b[2Jthe store")
        until(lambda: f"{ERASE}Waiting for ␛[2Jthe store\n" in shown())


def test_a_reader_that_went_away_does_not_end_the_run():
    reader, writer = os.pipe()
    os.close(reader)
    with io.TextIOWrapper(io.FileIO(writer, "w"), write_through=True) as out:
        with Progress(1, out) as progress:
            progress.note("nobody reads this")
        with pytest.raises(BrokenPipeError):
            out.write("x")
