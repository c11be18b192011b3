"""`--dataset-file`, given more than once."""

import json

import pytest

from tests.helpers.project import Project, echo, profile
from tests.loading.reading import DATASET_ID, case_id, listed, read_dataset

WITH_ID = {
    "yaml": (listed("input: a"), 3),
    "json": (json.dumps({"dataset_id": DATASET_ID, "cases": [{"id": case_id(0), "task_type": "qa", "input": 1}]}), 1),
    "jsonl": (f'\n\n\n{{"id": "{case_id(0)}", "input": "a"}}', 4),
    "csv": (f"id,input\n{case_id(0)},a\n", 2),
}


def test_the_cases_follow_one_another_in_any_mix_of_types(read):
    files = {"a.csv": "input\na\nb", "b.yaml": listed("input: c"), "c.jsonl": '{"input": "d"}', "d.tsv": "input\ne"}
    assert [case.input for case in read_dataset([read.write(*file) for file in files.items()]).cases] == list("abcde")


@pytest.mark.parametrize("first", WITH_ID)
@pytest.mark.parametrize("second", WITH_ID)
def test_an_id_in_two_files_names_both_places(read, first, second):
    one, two = read.write(f"one.{first}", WITH_ID[first][0]), read.write(f"two.{second}", WITH_ID[second][0])
    problem = read_dataset([one, read.write("between.csv", "input\nb"), two]).problem
    assert (problem.file, problem.line) == (str(two), WITH_ID[second][1])
    assert problem.message.startswith(f"in {one}, ")
    assert f"on line {WITH_ID[first][1]}" in problem.message


def test_a_file_given_twice_is_refused_under_any_name(read):
    path = read.write("a.csv", "input\na")
    (link := path.with_name("link.csv")).symlink_to(path)
    for again in path, link:
        assert read_dataset([path, again]).problem.message == f"the file was given already, as {path}"


def test_equal_cases_without_ids_are_copies_as_in_one_file(read):
    files = [read.write("a.csv", "input\nx\nx"), read.write("b.jsonl", '{"input": "x"}')]
    assert read_dataset(files).cases == read.dataset("all.csv", "input\nx\nx\nx").cases


@pytest.mark.parametrize(("name", "text"), [("b.csv", "input\n"), ("b.jsonl", ""), ("b.yaml", listed())])
def test_a_file_without_cases_is_refused(read, name, text):
    problem = read_dataset([read.write("a.csv", "input\na"), empty := read.write(name, text)]).problem
    assert (problem.file, problem.message) == (str(empty), "the file has no cases")


def test_each_files_problem_is_reported_once(read):
    files = [read.folder / "missing.csv", read.write("a.csv", "input,tags\n,a"), read.write("b.jsonl", "{")]
    assert [problem.file for problem in read_dataset(files).problems.errors] == list(map(str, files))


def test_mappings_and_the_encoding_apply_where_they_can(read):
    files = [read.write("a.yaml", listed("input: a")), read.write("b.csv", "q\ncafé".encode("cp1252"))]
    assert [case.input for case in read_dataset(files, "input=q", encoding="cp1252").cases] == ["a", "café"]
    assert read_dataset([files[0], read.write("c.yaml", listed())], "input=q").problem.file == "--map"


def test_one_file_keeps_its_identity_and_several_have_their_own(read):
    def identity(source):
        dataset = read_dataset(source).source
        return dataset.dataset_id, dataset.dataset_version

    one, two = read.write("a.yaml", "dataset_version: v1\n" + listed("input: a")), read.write("b.csv", "input\nb")
    assert identity([one]) == identity(one) == (DATASET_ID, "v1")
    assert identity([one, two]) == identity([two, one]) == ("3ab6937b-e0bb-8ebb-8d8a-eb9f89e0046e", None)


def test_a_failure_in_the_first_file_fails_the_run(tmp_path, serve):
    project = Project(tmp_path)
    project.write(profile(serve(echo).url))
    project.save("a.csv", "input,expected\nyes,no")
    project.save("b.jsonl", '{"input": "yes", "expected": "yes"}')
    options = "--profile-file", "profile.json", "--dataset-file", "a.csv", "--dataset-file", "b.jsonl"

    assert project.vigilo("run", "validate", *options, "--json").json["case_count"] == 2
    assert project.vigilo("run", "test", *options).code == 1
    assert [each["verdict"] for each in project.executions()] == ["failed", "passed"]
    assert project.vigilo("run", "test", *options, "--dataset-file", "./a.csv").code == 2
