"""Where a user's code stood when it raised, hung or crashed, without Vigilo's own frames."""

import gc
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from traceback import FrameSummary, StackSummary, TracebackException, walk_stack
from types import FrameType, FunctionType
from typing import Any, TypeVar, cast

from vigilo.model.jsonvalue import shorten, well_formed
from vigilo.model.limits import MAX_ERROR_BODY_CHARS

_OWN_FILES = (f"{Path(__file__).parents[1]}/", "<frozen importlib.")
_MAX_CHARS = 100_000

_MARK = "vigilo call "
_DUMPED_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
# A run of frames in installed code, up to another frame. The frames of an exception group have a margin.
_LIBRARY_FRAMES = re.compile(
    r'^([ |]*)  (?=File)(?:(?:\1  )?File ".*/lib/python.*\n(?>(?:\1    .*\n)*))+(?=\1  File ")', re.MULTILINE
)

_F = TypeVar("_F", bound=Callable[..., Any])


def marked(function: _F, number: int) -> _F:
    """Gives a copy that is named after a call, so that a dump of a dying process's stack tells whose stack it is."""
    return cast(_F, FunctionType(function.__code__.replace(co_name=f"{_MARK}{number}"), function.__globals__))


def dumped_stacks(dump: str) -> dict[int, str]:
    """Reads what `faulthandler` wrote, and gives the stack of each call that it shows, by the call's number."""
    stacks = {}
    for thread in dump.split("\n\n"):
        frames: list[FrameSummary] = []
        for file, line, name in _DUMPED_FRAME.findall(thread):
            if name.startswith(_MARK):
                stacks[int(name.removeprefix(_MARK))] = _formatted(frames[::-1])
                break
            frames.append(FrameSummary(_unescaped(file), int(line), _unescaped(name)))
    return stacks


def traceback_of(error: BaseException) -> str:
    report = TracebackException.from_exception(error)
    report.stack = users_frames(report.stack)
    text = "".join(report.format()).rstrip()
    if len(text) > MAX_ERROR_BODY_CHARS:
        # The middle would be cut, which is where the user's frames are if a library chained its exceptions.
        text = _LIBRARY_FRAMES.sub(r"\1  [frames in libraries]\n", text)
    return well_formed(shorten(text, _MAX_CHARS))


def thread_stack(innermost: FrameType | None) -> str:
    frames = []
    for frame, line in walk_stack(innermost) if innermost else ():
        if frame.f_code.co_name.startswith(_MARK):
            break
        frames.append(FrameSummary(frame.f_code.co_filename, line, frame.f_code.co_name))
    return _formatted(frames[::-1])


def awaiting_stack(awaitable: object) -> str:
    """Follows a suspended coroutine through those that it awaits."""
    frames = []
    while awaitable is not None:
        if type(awaitable).__name__ == "async_generator_asend":
            # What `async for` awaits has no attribute that leads to its generator.
            awaitable = gc.get_referents(awaitable)[0]
        kind = "ag" if hasattr(awaitable, "ag_frame") else "cr"
        if frame := getattr(awaitable, f"{kind}_frame", None):
            frames.append(FrameSummary(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name))
        awaitable = getattr(awaitable, f"{kind}_await", None)
    return _formatted(frames)


def users_frames(frames: Iterable[FrameSummary]) -> StackSummary:
    return StackSummary.from_list([frame for frame in frames if not frame.filename.startswith(_OWN_FILES)])


def _formatted(frames: Iterable[FrameSummary]) -> str:
    lines = users_frames(frames).format()
    return well_formed("".join(["Traceback (most recent call last):\n", *lines]).rstrip()) if lines else ""


def _unescaped(text: str) -> str:
    """A dump is ASCII."""
    return re.sub(r"\\(x\w{2}|u\w{4}|U\w{8})", lambda found: found[0].encode().decode("unicode_escape"), text)
