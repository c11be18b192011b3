"""Streams to print to, and Markdown as a forge would render it."""

import io
import os
import pty
import termios
from contextlib import contextmanager, suppress

from markdown_it import MarkdownIt

GFM = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def printed(print_to, *arguments, **options):
    out = io.StringIO()
    print_to(*arguments, out, **options)
    return out.getvalue()


def unwrapped(text):
    return " ".join(text.split())


def tokens(markdown):
    return [each for token in GFM.parse(markdown) for each in token.children or [token]]


@contextmanager
def terminal(columns):
    """A real terminal to write to, and a function that gives all that it has shown."""
    screen, keyboard = pty.openpty()
    termios.tcsetwinsize(keyboard, (24, columns))
    os.set_blocking(screen, False)
    received = bytearray()

    def shown():
        out.flush()
        with suppress(BlockingIOError):
            while True:
                received.extend(os.read(screen, 65536))
        return received.decode(errors="ignore").replace("\r\n", "\n")

    with open(keyboard, "w", encoding="utf-8") as out:
        yield out, shown
    os.close(screen)
