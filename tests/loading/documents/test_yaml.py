"""YAML 1.2, held to what JSON can say."""

import io
import json
import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from tests.loading.values import json_values, texts
from vigilo.loading.documents.yaml import YamlDocument
from vigilo.model.errors import InputError


def value_of(text):
    document = YamlDocument(text, "f.yaml")
    assert not document.flaws
    return document.value


def problem_in(text):
    try:
        document = YamlDocument(text, "f.yaml")
    except InputError as error:
        [problem] = error.problems
        return problem
    [flaw] = document.flaws.values()
    return document.locate(flaw)


@pytest.mark.parametrize(
    "word", ["no", "on", "Yes", "12:30", "2024-01-02", "2024-01-02T03:04:05Z", "1_000", "_1", "0b11", "-0x1F", "inf"]
)
def test_what_only_older_yaml_converts_stays_text(word):
    assert value_of(f"a: {word}\nb: [{word}]") == {"a": word, "b": [word]}


def test_core_scalars():
    values = value_of("[true, FALSE, ~, null, 010, 0o10, 0x10, 1e3, .5, '1', !!str 2]")
    assert json.dumps(values) == '[true, false, null, null, 10, 8, 16, 1000.0, 0.5, "1", "2"]'


def test_a_key_is_text_whatever_it_looks_like():
    assert value_of("1: a\n1.10: b\ntrue: c\nnull: {404: d, -1: e}") == {
        "1": "a",
        "1.10": "b",
        "true": "c",
        "null": {"404": "d", "-1": "e"},
    }


def test_own_keys_and_earlier_sources_win_a_merge():
    text = "a: &a {x: 1, y: 1}\nb: &b {<<: *a, y: 2, z: 2}\nc:\n  z: 3\n  <<: [*b, {x: 4, w: 4}]\nd: {'<<': *a}"
    values = value_of(text)
    assert values["c"] == {"x": 1, "y": 2, "z": 3, "w": 4}
    assert values["d"] == {"<<": {"x": 1, "y": 1}}


@pytest.mark.parametrize("text", ["---\na: 1", "a: 1\n...\n", "%YAML 1.2\n---\na: 1", "# note\n\na: 1 # one\n"])
def test_one_document_may_have_markers(text):
    assert value_of(text) == {"a": 1}


def test_lone_surrogates_are_replaced_and_pairs_joined():
    assert value_of(r"""["a\ud835b", "\ud83d\ude00", 'a\ud835b', "\0"]""") == ["a\ufffdb", "😀", r"a\ud835b", "\0"]


@pytest.mark.parametrize(
    ("second_line", "said"),
    [
        ("a: 2", "`a` is repeated"),
        ("'a': 2", "`a` is repeated"),
        ("b: {c: 1, c: 2}", "`c` is repeated"),
        ("b: {1: x, '1': y}", "`1` is repeated"),
        ("---\nb: 2", "second YAML document"),
        ("b: .inf", "not a finite number"),
        ("b: 1e999", "not a finite number"),
        ("b: !!binary aGk=", "JSON has no tags"),
        ("b: !!python/name:len", "JSON has no tags"),
        ("b: !include other.yaml", "JSON has no tags"),
        ("b: {[1]: 2}", "not text"),
        ("b: {{ input }}", "needs quotes"),
        ('b: {{"labels": [1]}}', "needs quotes"),
        ("b: Note: this", "in quotes"),
        ("b: *nowhere", "`&anchor`"),
        ("b: &b [*b]", "inside the value"),
        ("b: {<<: 1}", "only merge mappings"),
        ('b: "C:\\data"', "backslash"),
        ("b:\xa02", "no-break space"),
        ("b: x\0", "NUL"),
        ("```", "Markdown fence"),
    ],
)
def test_refusals_give_the_line_and_the_cause(second_line, said):
    problem = problem_in(f"a: 1\n{second_line}\n")
    assert (problem.file, problem.line) == ("f.yaml", 2)
    assert said in str(problem)


def test_tabs_as_indentation():
    assert "not tabs" in problem_in("a:\n  b: 1\n\tc: 2\n").remedy


def test_lines_are_found_through_lists_merges_and_block_text():
    document = YamlDocument(
        "base: &base\n  x: 1\ntext: |\n  x: no key\nitems:\n  - one\n  - <<: *base\n    'y': 2\n", ""
    )
    paths = [("items", 0), ("items", 1, "y"), ("items", 1, "x"), ("items", 1, "absent"), ("text", "x")]
    assert [document.line(path) for path in paths] == [6, 8, 2, 7, 3]


@settings(max_examples=300)
@given(json_values, st.booleans(), st.sampled_from([None, '"', "'"]))
def test_what_another_library_writes_is_read_back(value, flow, quotes):
    # It takes U+2028 for a line break, as YAML 1.1 did, and leaves a leading no-break space unquoted, which we refuse.
    value = json.loads(json.dumps(value).replace("\\u2028", "x").replace("\\u00a0", "x"))
    writer, out = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width = flow, 10_000
    writer.default_style = quotes
    writer.dump({"value": value}, out)
    assume(
        not re.search(r"[\[{ ][:?]", out.getvalue()) or quotes or not flow
    )  # There it leaves out quotes that are due.
    assert value_of(out.getvalue()) == {"value": value}


@given(json_values)
def test_json_is_yaml(value):
    assert value_of(json.dumps({"value": value}, indent=1)) == {"value": value}


@settings(max_examples=300)
@given(st.lists(texts, max_size=4))
def test_block_text_is_never_altered(lines):
    text = "\n".join(["first", *lines, "last"])
    assert value_of("a: |-\n" + "".join(f"  {line}\n" for line in text.split("\n"))) == {"a": text}


@settings(max_examples=300)
@given(st.lists(texts, max_size=4).map("".join))
def test_any_text_is_read_or_refused_and_no_mark_shows(text):
    try:
        document = YamlDocument(text, "f.yaml")
        shown = [document.value, *(str(document.locate(flaw)) for flaw in document.flaws.values())]
    except InputError as error:
        shown = str(error)
    assert "\\ufdd" not in json.dumps(shown)
    # The characters that stand in for refused ones are counted down from U+10FFFD.
    assert "\\udbff" not in json.dumps(shown)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: x\x85\x7f\x1b\u2028\ufeff\ufdd0\ufdd1y", "x\x85\x7f\x1b\u2028\ufeff\ufdd0\ufdd1y"),
        ("a: \U0010fffd\x7f", "\U0010fffd\x7f"),
        (r'a: "\\ud835"', r"\ud835"),
        ("a:\n\t\n  -\tx\n\t# note\n", ["x"]),
        ("a: |\n  \tx\n  > y\n  | z\n", "\tx\n> y\n| z\n"),
        ("a: [?x, :y, {z:}, >5, |b]", ["?x", ":y", {"z": None}, ">5", "|b"]),
        ("a: [\n  <,\n  >\n ]", ["<", ">"]),
        ("a: {b\n: c}", {"b": "c"}),
        ("a: [&v1.é x, *v1.é]", ["x", "x"]),
        ('a: [!!float 1, !!int "2", !!null ""]', [1.0, 2, None]),
        ("a: |\n", "\n"),
        ("a: |\n  x\n  ", "x\n\n"),
        ("a: |-\n  x\n  ", "x"),
    ],
)
def test_forms_that_parsers_disagree_on(text, value):
    assert json.dumps(value_of(text)) == json.dumps({"a": value})


def test_text_on_the_line_of_a_block_indicator_is_refused():
    assert problem_in("a: 1\nb: > 5\n").line == 2
