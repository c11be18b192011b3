"""What is valid, but is probably not what was meant, draws a warning. What is honest draws none."""

import csv
import io
import json

import pytest

from tests.loading.reading import PROFILE, listed, read_dataset


def warning_of(outcome):
    assert not outcome.problems.errors
    [only] = outcome.problems.warnings
    assert only.remedy
    return only


def is_quiet(outcome):
    return not outcome.problems.errors and not outcome.problems.warnings


@pytest.mark.parametrize("written", ["0123", "007", "-012", "00.5", "0x1F", "0o17", "+4915112345678", "12e34", "3.10"])
@pytest.mark.parametrize(
    ("shape", "path"), [("{}", ""), ("[a, {}]", "[1]"), ("{{zip: {}}}", ".zip"), ("{} # a note", "")]
)
def test_a_number_that_loses_its_spelling(read, written, shape, path):
    warning = warning_of(read.dataset("d.yaml", listed(f"input: a\nexpected: {shape.format(written)}")))
    assert (warning.line, warning.key_path) == (6, f"cases[0].expected{path}")
    assert f'"{written}"' in warning.remedy


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("expected: Your order #12 has shipped", "read as a comment"),
        ("expected: #ff0000", "read as a comment"),
        ("expected: #ff0000\n\ntags: [a]", "read as a comment"),
        ("expected: {text: Hello, world}", "a comma ends the text"),
        ("expected: {text: Yes, it's here, n: 1}", "a comma ends the text"),
        ("expected: { text: Hello, world }", "a comma ends the text"),
        ("expected: [1,000]", '"000"'),
    ],
)
def test_text_that_yaml_cuts_short(read, line, said):
    warning = warning_of(read.dataset("d.yaml", listed(f"input: a\n{line}", "input: b")))
    assert (warning.line, warning.path[:3]) == (6, ("cases", 0, "expected"))
    assert said in str(warning)


@pytest.mark.parametrize(
    "line",
    [
        *(f"expected: {number}" for number in ("0", "0.50", "19.90", "100", "1e3", "1e-6", "+5", "1_000", "09:30")),
        'expected: "0123"',
        "expected: agent 007",
        "expected: |\n  zip: 0123\n  order #12\n  {a, b}",
        'expected: "order #12"',
        "expected: 'a' #note",
        "expected: a # note",
        "expected: 5 #note",
        "expected: #note\n  a: 1",
        "expected: {a: [b, c], d: 'e, f', g: null, }",
        "tags: [0123]",
        "x-note: 0123",
        "expected: Open file://a.txt",
        "metadata: {source: file://a.txt}",
    ],
)
def test_honest_yaml(read, line):
    assert is_quiet(read.dataset("d.yaml", listed(f"input: a\n{line}")))


def test_a_slip_in_many_cases_is_one_warning_even_through_a_merge(read):
    text = "x-base: &base {zip: 0123}\n" + listed(*["input: {<<: *base}"] * 30)
    assert "first of 30" in warning_of(read.dataset("d.yaml", text)).message


def test_a_number_in_a_bindings_config(read):
    text, key = f"{PROFILE}        config: {{value: 0123}}\n", "case_groups.0.evaluators.0.config.value"
    assert warning_of(read.profile(text)).line == 15
    assert warning_of(read.profile(PROFILE, f"{key}=0123")).file == "--set"
    assert is_quiet(read.profile(text, f'{key}="0123"'))
    assert is_quiet(read.profile(PROFILE.replace("1.0.0\nagent", "1.10\nagent"), "agent.model=007"))


def test_a_file_reference_in_a_profile(read):
    text = PROFILE.replace("case_groups:", "  config:\n    system_prompt: file://p.md\nx-a: file://b\ncase_groups:")
    warning = warning_of(read.profile(text))
    assert warning.line == 9
    assert "`{$file: PATH}`" in warning.remedy

    prompt = "# Role\n\nYou help: be brief, and cite order #12.\n- Say 'hi'"
    mended = read.profile(text, f"agent.config.system_prompt={prompt}")
    assert is_quiet(mended)
    assert mended.profile.agent.config == {"system_prompt": prompt}


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("d.yaml", listed("input: {document: file://a.txt}"), 5),
        ("d.jsonl", '{"input": "a", "expected": ["file://a.txt"]}', 1),
        ("d.csv", "input\nfile://a.txt", 2),
        ("d.yaml", "- input: file://a.txt", 1),
    ],
)
def test_a_file_reference_in_a_case(read, name, text, line):
    warning = warning_of(read.dataset(name, text))
    assert (warning.line, warning.message) == (line, "`file://a.txt` is taken as written: no file is read")


@pytest.mark.parametrize(
    ("gate", "path"),
    [
        ("gate:", "gate"),
        ("gate:\n  baseline:", "gate.baseline"),
        ("gate:\n  rules:\n    - {id: a, min_pass_rate: 1, max_cost: }", "gate.rules[0].max_cost"),
    ],
)
def test_a_check_of_the_gate_that_is_left_empty(read, gate, path):
    assert warning_of(read.profile(f"{PROFILE}{gate}\n")).key_path == path


def test_an_override_that_drops_keys_or_changes_nothing(read):
    text = f"{PROFILE}gate: {{min_pass_rate: 0.9, rules: [{{id: a, min_pass_rate: 1}}]}}\n"
    assert "drops `rules`" in warning_of(read.profile(text, "gate={min_pass_rate: 0.5}")).message
    assert "changes nothing" in warning_of(read.profile(text, "x-strict.weight=2")).message
    for override in "gate.min_pass_rate=0.5", "gate=null", "gate={}", "gate.baseline=null":
        assert is_quiet(read.profile(text, override))


@pytest.mark.parametrize(("name", "separator"), [("d.csv", ","), ("d.csv", ";"), ("d.csv", ", "), ("d.tsv", "\t")])
@pytest.mark.parametrize(
    ("text", "count"),
    [
        ('id|input|expected\n0|a|b\n1|"Hi|a\n2|Yo|b\n\n3|Hm|c\n4|A nail of 5"|d\n', 4),
        ('input|expected\na|b\n"Hi|a\nBye"|b\n', 2),
        ('input|expected|tags\na|b\nHi|"a\nYo|b|smoke\nBye|c"|smoke\n', 3),
        ('input|expected|x-note\na|b|c\nHi|a|"same\nYo|b|\nBye|c|same"\n', 3),
    ],
)
def test_rows_that_stray_quotes_merge(read, name, separator, text, count):
    warning = warning_of(read.dataset(name, text.replace("|", separator)))
    assert warning.line == 3
    assert f"joins {count} lines" in warning.message


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("header", ["input expected", "id input expected", "id input tags", "expected input"])
@pytest.mark.parametrize(
    "cell",
    [
        "Dear Sam,\nthanks, and goodbye.\nKim",
        "Dear Sam,\nThanks",
        "First, this; then\nsecond, that; or\nlast",
        json.dumps({"a": [1, 2], "b": "c"}, indent=2),
        json.dumps({"a": [1, 2], "b": "c"}, indent="\t"),
        "int a = f(1,2);\nint b = g(3,4);\nreturn a;",
        "def f(a,b):\n\treturn a\n\tpass",
        "Sum this:\nname,size,count,price\ntea,L,1,3\ncake,S,2,4",
    ],
)
def test_honest_cells_of_several_lines(read, separator, header, cell):
    out, names = io.StringIO(), header.split()
    csv.writer(out, delimiter=separator).writerows([names, [cell if name == "input" else "a" for name in names]])
    assert is_quiet(read.dataset("d.csv", out.getvalue()))


def test_a_comma_that_shifts_a_row_whose_last_cell_is_empty(read):
    assert warning_of(read.dataset("d.csv", "input,expected,tags\na,b,\nHello, you,hi,\n")).line == 3


def test_a_second_header_is_never_a_case(read):
    assert len(read.dataset("d.csv", "input,expected\na,b\nInput,Expected\nc,d\n").cases) == 2
    problem = read.dataset("d.csv", "input,expected\na,b\nexpected,input\nd,c\n").problem
    assert (problem.line, "another order" in problem.message) == (3, True)


def test_a_mapping_that_finds_nothing_in_some_records(read):
    text = '{"q": 1, "a": 1}\n{"q": 2, "a": null}\n{"q": 3, "A": 3}\n{"q": 4}\n'
    warning = warning_of(read.dataset("d.jsonl", text, "input=q", "expected=a"))
    assert (warning.line, "no `expected`. It is the first of 2" in warning.message) == (3, True)


def test_unmapped_tags_that_the_first_record_lacks(read):
    text = '{"q": 1}\n{"q": 2, "tags": ["safety"]}\n{"q": 3, "tags": []}\n'
    assert warning_of(read.dataset("d.jsonl", text, "input=q")).line == 2


def test_an_encoding_that_suits_only_one_of_the_files(read):
    old, new = read.write("a.csv", "input\ncafé".encode("cp1252")), read.write("b.csv", "input\nthé")
    marked, plain = read.write("c.csv", "\ufeffinput\nolé"), read.write("d.csv", "input\ntea")
    assert warning_of(read_dataset([old, new, marked, plain], encoding="cp1252")).file == str(new)
