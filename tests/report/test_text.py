import unicodedata
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vigilo.report.text import one_line, visible

ANY_TEXT = st.text(st.characters() | st.characters(categories=["Cc", "Cs", "Cf", "Zl", "Zp"]))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[31mred", "␛[31mred"),
        ("a\0b\x01", "a␀b␁"),
        ("over\rwritten", "over␍written"),
        ("windows\r\nlines\tstay", "windows\nlines\tstay"),
        ("\x9b31m", "\\u009b31m"),
        ("\u202egnp.exe", "\\u202egnp.exe"),
        ("\ud835\uffff", "\\ud835\\uffff"),
        ("naïve 日本語 👩\u200d💻", "naïve 日本語 👩\u200d💻"),
    ],
)
def test_controls_become_visible_and_all_else_stays(text, shown):
    assert visible(text) == shown


@given(ANY_TEXT)
def test_visible_text_survives_xml(text):
    assert (ElementTree.fromstring(f"<a>{escape(visible(text))}</a>").text or "") == visible(text)


@given(ANY_TEXT, st.integers(4, 40))
def test_one_line_is_one_line_within_its_limit(text, limit):
    line = one_line(text, limit)
    assert len(line) <= limit
    assert not {unicodedata.category(char) for char in line} & {"Cc", "Cs", "Zl", "Zp"}


def test_a_long_line_keeps_both_ends():
    assert one_line("The start\n" + "x" * 500 + " is 42", 24) == "The start↵xxxxx…xx is 42"


def test_prose_is_cut_between_words():
    text = "Josh buys a house and spends a fortune on repairs, which takes years. How much profit did he make?"
    assert one_line(text, 60) == "Josh buys a house and spends a fortune … profit did he make?"
