import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.report.rendering import tokens
from vigilo.report.formats.markdown import block, code, header, prose, row
from vigilo.report.text import one_line

PIECES = [*"`|\\*_[]()<>&#~!$-+=.: a1\n", "```", "<b>", "&amp;", "1. "]
MARKED_UP = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join)


def contents(markdown, kind):
    return [token.content for token in tokens(markdown) if token.type == kind]


@given(MARKED_UP.filter(str.strip))
def test_code_renders_as_itself_in_a_paragraph_and_in_a_table(text):
    assert contents(f"See {code(text, 200)}.", "code_inline") == [one_line(text)]
    table = f"{header('A', 'B')}\n{row(code(text, 200), 'end')}"
    assert contents(table, "code_inline") == [one_line(text)]
    assert contents(table, "text") == ["A", "B", "end"]


@given(MARKED_UP)
def test_prose_makes_nothing_but_text_and_code(text):
    found = tokens(f"{header('A')}\n{row(prose(f'a {text} z', 200))}")
    inline = [token for token in found if not token.block][1:]
    assert {token.type for token in inline} <= {"text", "code_inline"}
    shown = "".join(token.content for token in inline).replace("\u2060", "")
    assert shown.replace("`", "") == one_line(f"a {text} z").replace("`", "")


@given(st.lists(MARKED_UP.map(one_line), min_size=1, max_size=3))
def test_no_line_can_close_its_block(lines):
    assert [(token.type, token.content) for token in tokens(block(lines))] == [("fence", "\n".join(lines) + "\n")]


@pytest.mark.parametrize("text", ["@octocat", "#12", "!12", ":smile:", "https://example.com", "www.example.com"])
def test_prose_mentions_and_links_nothing(text):
    assert text not in prose(f"see {text}", 200)
    assert prose(f"see {text}", 200).replace("\u2060", "") == f"see {text}"


def test_ordinary_sentences_need_no_escapes():
    sentence = "The gate fails on min_pass_rate: pass@4 is 50% (2 of 4). Set `required: true`."
    assert prose(sentence, 200) == sentence
