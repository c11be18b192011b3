"""`{$file: path}` in a profile, in `--set` and in a list of cases."""

import json
import os
from contextlib import chdir

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers.project import Project, profile
from tests.loading.reading import PROFILE, listed, read_dataset, read_profile
from tests.loading.values import json_values
from vigilo.model.limits import MAX_CASE_BYTES, MAX_DOCUMENT_BYTES, MIB


def with_config(value):
    """The value is on line 8."""
    return PROFILE.replace("case_groups:", f"  config: {value}\ncase_groups:")


@given(json_values, st.data())
def test_any_part_of_a_value_may_be_moved_to_a_file(read, value, data):
    names = (f"part{number}.json" for number in range(10**6))

    def scattered(part):
        if isinstance(part, dict):
            part = {key: scattered(item) for key, item in part.items()}
        elif isinstance(part, list):
            part = [scattered(item) for item in part]
        if part is None or data.draw(st.booleans()):
            return part
        return {"$file": read.write(next(names), json.dumps(part)).name}

    case = {"input": "a", "expected": value}
    assert read.dataset("d.json", json.dumps([scattered(case)])).case == read_dataset([case]).case


def test_text_is_taken_as_it_is_but_for_its_line_ends(read):
    read.write("p.md", "\ufeff# Hi: {$file: x}\r\n007\r\n")
    assert read.profile(with_config("{p: {$file: p.md}}")).profile.agent.config == {"p": "# Hi: {$file: x}\n007\n"}


def test_a_path_starts_at_the_file_that_names_it(read):
    read.write("a/config.YML", "prompt: {$file: b/p.txt}\nagain: {$file: ../top.txt}")
    read.write("a/b/p.txt", "inner")
    read.write("top.txt", "outer")
    config = read.profile(with_config("{$file: a/config.YML}")).profile.agent.config
    assert config == {"prompt": "inner", "again": "outer"}


def test_overrides_and_python_values_start_at_the_current_folder(read):
    path = read.write("elsewhere/profile.yaml", PROFILE)
    read.write("here.txt", "hello")
    with chdir(read.folder):
        assert read_profile(path, "description={$file: here.txt}").profile.description == "hello"
        assert read_profile(profile("http://a/", description={"$file": "here.txt"})).profile.description == "hello"
        assert read_dataset([{"input": {"$file": "here.txt"}}]).case.input == "hello"
        assert read_profile(path, "description={$file: gone.txt}").problem.file == "--set"
        assert "single quotes" in read_profile(path, "description={: here.txt}").problem.remedy
        assert "part of a key" in read_profile(path, "agent.config.p.$file=here.txt").problem.message


def test_an_override_changes_one_use_of_a_file(read):
    read.write("shared.yaml", "n: 1")
    text = with_config("{a: {$file: shared.yaml}, b: {$file: shared.yaml}}")
    assert read.profile(text, "agent.config.a.n=2").profile.agent.config == {"a": {"n": 2}, "b": {"n": 1}}


def test_a_number_keeps_its_spelling_only_where_text_is_due(read):
    read.write("v.yaml", "[1.10]")
    case = read.dataset("d.yaml", "- {input: {$file: v.yaml}, tags: {$file: v.yaml}}").case
    assert (case.input, case.tags) == ([1.1], ["1.10"])


@pytest.mark.parametrize(
    ("text", "said"),
    [("\ntrails: 2", "unknown key"), ("trials: 1\ntrials: 2", "repeated"), ("a: 1\nb: c: d", "not valid YAML")],
)
def test_a_fault_is_located_in_the_file_that_has_it(read, text, said):
    inner = read.write("faulty.yaml", text)
    read.write("between.json", '{"$file": "faulty.yaml"}')
    problem = read.profile(PROFILE + "defaults: {$file: between.json}").problem
    assert (problem.file, problem.line) == (str(inner), 2)
    assert said in problem.message


def test_so_is_a_doubt(read):
    inner = read.write("doubtful.yaml", "\nzip: 01234")
    [warning] = read.dataset("d.yaml", "- input: {$file: doubtful.yaml}").problems.warnings
    assert (warning.file, warning.line, warning.key_path) == (str(inner), 2, "[0].input.zip")


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        ("{$file: gone.md}", "starts at the file that names it"),
        ("{$file: empty.yaml}", "holds no value"),
        ("{$file: .}", "folder"),
        ("{$file: p.md, more: 1}", "stands alone"),
        ("{$file: [p.md]}", "takes a path"),
        ("{$file:p.md}", "a space after the colon"),
    ],
)
def test_a_faulty_reference_is_located(read, reference, said):
    read.write("empty.yaml", "# To do\n")
    outcome = read.profile(with_config(f"{{p: {reference}}}"))
    assert outcome.places == [(8, "agent.config.p")]
    assert said in str(outcome.problem)


def test_each_missing_file_is_reported_once(read):
    outcome = read.dataset("d.yaml", "".join(f"- input: {{$file: {name}.gone}}\n" for name in "aab"))
    assert outcome.places == [(1, "[0].input"), (3, "[2].input")]


def test_a_cycle(read):
    read.write("one.yaml", "a: {$file: sub/two.yaml}")
    read.write("sub/two.yaml", "b: {$file: ../one.yaml}")
    assert "names itself" in read.profile(with_config("{$file: one.yaml}")).problem.message


def test_a_dataset_is_confined_to_its_folder_and_a_profile_is_not(read):
    outside = read.write("outside.txt", "private")
    folder = read.write("suite/sub/via.yaml", "$file: ../../outside.txt").parent.parent
    (folder / "link.txt").symlink_to(outside)
    (folder / "up").symlink_to(read.folder)
    for name in "../outside.txt", "../not-there.txt", outside, "link.txt", "up/outside.txt", "sub/via.yaml":
        assert "outside the dataset's" in read.dataset("suite/d.yaml", f"- input: {{$file: {name}}}").problem.message
    text = PROFILE + "description: {$file: link.txt}"
    assert read.profile(text, name="suite/p.yaml").profile.description == "private"


def test_a_dataset_names_no_hidden_file_but_may_lie_in_a_hidden_folder(read):
    for name in ".env", ".git/config", "open.txt":
        path = read.write(f".suite/{name}", "text")
    path.with_name("env.txt").symlink_to(".env")
    for name in ".env", ".git/config", "env.txt":
        assert "hidden" in read.dataset(".suite/d.yaml", f"- input: {{$file: {name}}}").problem.message
    assert read.dataset(".suite/d.yaml", "- input: {$file: open.txt}").case.input == "text"


def test_a_dataset_names_no_dataset_of_the_run(read):
    other = read.write("answers.csv", "input,expected\na,b")
    os.link(other, other.with_name("copy.txt"))
    for name in "d.yaml", "answers.csv", "copy.txt":
        path = read.write("d.yaml", f"- input: {{$file: {name}}}")
        assert "a dataset of this run" in read_dataset([path, other]).problem.message


def test_a_dataset_does_not_wait_on_a_pipe(read):
    os.mkfifo(read.folder / "pipe")
    assert "ordinary file" in read.dataset("d.yaml", "- input: {$file: pipe}").problem.message


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("d.yaml", listed("input: {$file: p.md}")),
        ("d.jsonl", '{"input": {"$file": "p.md"}}'),
        ("d.csv", "input\n{$file: p.md}"),
    ],
)
def test_other_datasets_read_no_file_and_say_so(read, name, text):
    read.write("p.md", "private")
    outcome = read.dataset(name, text)
    assert "$file" in str(outcome.case.input)
    assert "no file is read" in outcome.problems.warnings[0].message


def test_files_count_toward_the_limits(read):
    read.write("large.txt", "x" * (MAX_CASE_BYTES // 2 + 1))
    assert "16 MiB" in read.dataset("d.yaml", "- input: [{$file: large.txt}, {$file: large.txt}]").problem.message
    many = "- input: {$file: large.txt}\n" * (MAX_DOCUMENT_BYTES // (8 * MIB))
    assert "256 MiB" in read.dataset("d.yaml", many).problem.message
    read.write("deep.json", "[" * 99 + "]" * 99)
    assert "100 levels" in read.dataset("d.yaml", "- input: {$file: deep.json}").problem.message


@pytest.mark.parametrize(("copies", "levels", "said"), [(9, 12, "10,000,000 values"), (1, 60, "50 deep")])
def test_runaway_references(read, copies, levels, said):
    read.write("level0.json", "1")
    for level in range(levels):
        read.write(f"level{level + 1}.json", json.dumps([{"$file": f"level{level}.json"}] * copies))
    assert said in read.dataset("d.yaml", f"- input: {{$file: level{levels}.json}}").problem.message


def test_a_run_is_as_if_it_were_written_in_place_and_needs_the_files_no_more(tmp_path, serve):
    project, answers = Project(tmp_path), iter([{"error": "down"}] * 2 + [{"text": "Hi"}])
    agent = serve(lambda received: next(answers))

    def run(value):
        project.write(profile(agent.url, agent={"config": {"prompt": value}}))
        project.save("dataset.json", json.dumps([{"input": value, "expected": "Hi"}]))
        assert project.test("--set", "defaults.max_attempts=1").code == 3
        return project.status()["profile"], project.executions()[0]["case_hash"]

    named = project.save("hello.txt", "Hello")
    assert run("Hello") == run({"$file": "hello.txt"})
    named.unlink()
    assert project.vigilo("run", "retry", "latest").code == 0
    assert (agent.received[-1].body["input"], agent.received[-1].body["agent"]["config"]) == (
        "Hello",
        {"prompt": "Hello"},
    )
