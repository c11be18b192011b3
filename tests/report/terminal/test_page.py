import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from inline_snapshot import snapshot
from rich.cells import cell_len

from tests.helpers.waiting import until
from tests.report.rendering import printed, terminal
from vigilo.model.errors import InputError, Problem
from vigilo.report.terminal.page import Page, Styled, wrap
from vigilo.report.terminal.problems import print_error, print_problems, print_warning


@given(st.text("ab  日é👍", max_size=200), st.integers(20, 40))
def test_wrapping_fits_and_loses_only_spaces(line, room):
    parts = list(wrap(line, room))
    assert all(cell_len(part) <= room for part in parts)
    assert "".join(parts).replace(" ", "") == line.replace(" ", "")


def test_columns_line_up_under_wide_characters():
    out = io.StringIO()
    Page(out).table([("日本語", "1", "first"), ("abc", "100", "second")], right=[1])
    assert out.getvalue() == "  日本語    1  first\n  abc     100  second\n"


def test_a_terminal_gets_colour_and_its_own_width():
    with terminal(50) as (out, shown):
        Page(out).text("word " * 12, lead=[Styled("FAILED", "fail"), "  "])
        until(lambda: shown().count("\n") == 2)
        assert shown() == f"\x1b[1;31mFAILED\x1b[0m  {'word ' * 7}word\n        {'word ' * 3}word\n"


@pytest.mark.parametrize(("name", "value"), [("NO_COLOR", "1"), ("TERM", "dumb")])
def test_a_terminal_can_decline_colour(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with terminal(80) as (out, shown):
        Page(out).line(Styled("FAILED", "fail"))
        assert until(shown) == "FAILED\n"


def test_a_log_has_colour_only_on_request(monkeypatch):
    assert printed(print_error, "no") == "error: no\n"
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert printed(print_error, "no") == "\x1b[1;31merror: \x1b[0mno\n"


@pytest.mark.parametrize(
    "command", ["::error::made up", "::stop-commands::x", "so ##[error]no", "##vso[task.complete]"]
)
def test_text_cannot_instruct_a_ci_runner(command):
    out = io.StringIO()
    Page(out).text(f"first line\n{command}", indent=4)
    line = out.getvalue().splitlines()[1].strip()
    assert not line.startswith("::")
    assert "##" not in line
    assert line.replace("\u2060", "") == command


def test_a_stream_that_lacks_a_character_still_gets_the_rest():
    out = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    Page(out).line("FAILED 日本")
    assert out.buffer.getvalue() == b"FAILED ??\n"


def test_problems_give_place_value_and_remedy():
    error = InputError(
        Problem("unknown key `blockng`", "Did you mean `blocking`?", ("case_groups", 0, "blockng"), "profile.yaml", 14),
        Problem("`\x1b[2J[/x]` is not a UUID", "", ("cases", 3, "id"), "dataset.yaml", 9),
        omitted=3,
    )
    assert printed(print_problems, error) == snapshot("""\
error: profile.yaml, line 14: case_groups[0].blockng: unknown key `blockng`
  Did you mean `blocking`?

error: dataset.yaml, line 9: cases[3].id: `␛[2J[/x]` is not a UUID

5 problems, of which 3 are not shown.
""")


def test_warnings_are_labelled():
    assert printed(print_warning, "plain") == "warning: plain\n"
    assert printed(print_warning, Problem("odd", "Fix it.", file="a.yaml")) == "warning: a.yaml: odd\n  Fix it.\n"
