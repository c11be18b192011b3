"""How far a run has got: a bar on a terminal, and an occasional line in a log."""

import threading
import time
from contextlib import suppress
from typing import Self, TextIO

from vigilo.policy.wording import format_duration
from vigilo.report.terminal.page import Page, Styled, is_terminal

REDRAW_SECS = 0.1
FIRST_LINE_SECS = 5.0
MAX_LINE_SECS = 60.0
_MAX_BAR, _MIN_BAR = 24, 8
_ERASE_LINE = "\r\x1b[K"


class Progress:
    """A thread does the drawing, so `update` costs nothing and a stalled run still shows that it is alive."""

    def __init__(self, total: int, out: TextIO) -> None:
        self._total, self._out = total, out
        self._live = is_terminal(out)
        self._counts = (0, 0, 0)
        self._started = time.monotonic()
        self._first_seen: tuple[float, int] | None = None
        self._writing = threading.Lock()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._keep_drawing, name="progress", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
        self._write()

    def update(self, passed: int, failed: int, errored: int) -> None:
        """Takes the run's totals so far, with whatever it had before it was resumed."""
        self._counts = (passed, failed, errored)
        if self._first_seen is None:
            self._first_seen = (time.monotonic(), passed + failed + errored)

    def note(self, text: str) -> None:
        self._write(text)

    def _keep_drawing(self) -> None:
        pause = REDRAW_SECS if self._live else FIRST_LINE_SECS
        while not self._ended.wait(pause):
            if self._live:
                self._write(bar=True)
            else:
                self._write(self._status())
                pause = min(pause * 2, MAX_LINE_SECS)

    def _write(self, text: str = "", *, bar: bool = False) -> None:
        # A closed pipe or a lost terminal must not end the run.
        with self._writing, suppress(OSError):
            page = Page(self._out)
            if self._live:
                self._out.write(_ERASE_LINE)
            for line in text.splitlines():
                page.line(line)
            if bar:
                self._draw_bar(page)
            self._out.flush()

    def _draw_bar(self, page: Page) -> None:
        # A line that wrapped could not be erased.
        status = self._status()[: page.columns - 1]
        size = min(_MAX_BAR, page.columns - len(status) - 3)
        if size < _MIN_BAR:
            page.line(status, end="")
            return
        filled = size * sum(self._counts) // max(self._total, 1)
        page.line(Styled("█" * filled, "code"), Styled("░" * (size - filled), "faint"), "  ", status, end="")

    def _status(self) -> str:
        (_, failed, errored), done, now = self._counts, sum(self._counts), time.monotonic()
        parts = [f"{done:,} of {self._total:,} done"]
        parts += [f"{count:,} {what}" for what, count in (("failed", failed), ("errored", errored)) if count]
        since, done_then = self._first_seen or (now, done)
        if done_then < done < self._total:
            parts.append(f"{_whole_seconds((now - since) * (self._total - done) / (done - done_then))} left")
        else:
            parts.append(f"{_whole_seconds(now - self._started)} so far")
        return ", ".join(parts)


def _whole_seconds(seconds: float) -> str:
    return f"{max(round(seconds), 1)} s" if seconds < 60 else format_duration(seconds * 1000)
