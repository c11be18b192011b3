"""An export is read back whole, or not at all."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers.project import Project, case, cases, echo, profile
from tests.helpers.server import Server
from vigilo.loading.export import read_export, skim_export
from vigilo.model.errors import InputError
from vigilo.model.jsonvalue import dump


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    project, agent = Project(tmp_path_factory.mktemp("run")), Server(echo)
    try:
        project.write(profile(agent.url), [*cases(2), case(2, input="é\u2028\0😀")])
        assert project.test().code == 1
    finally:
        agent.close()
    return project.vigilo("run", "export", "latest").out


def read_back(read, content):
    run, executions = read_export(read.write("run.jsonl", content))
    return [run, *executions]


def refusal(read, content):
    with pytest.raises(InputError) as raised:
        read_back(read, content)
    [problem] = raised.value.problems
    assert problem.file.endswith("run.jsonl")
    assert problem.remedy
    return problem


def test_nothing_is_lost(read, exported):
    written = [json.loads(line) for line in exported.splitlines()]
    for record in written:
        del record["type"]
    del written[0]["format_version"]
    assert json.loads(dump(read_back(read, exported))) == written


@pytest.mark.parametrize("codec", ["utf-16", "utf-8-sig"])
def test_a_powershell_redirect(read, exported, codec):
    assert read_back(read, f"{exported}\n".replace("\n", "\r\n").encode(codec)) == read_back(read, exported)


def test_whole_numbers_may_have_a_point(read, exported):
    rewritten = exported.replace('"trials":1', '"trials":1.0').replace('"trial":1', '"trial":1.0')
    assert rewritten != exported
    assert [each.trial for each in read_back(read, rewritten)[1:]] == [1, 1, 1]


def test_fields_added_later_are_ignored(read, exported):
    assert read_back(read, exported.replace('{"type":', '{"new":[1],"type":')) == read_back(read, exported)


@given(st.data())
def test_a_cut_anywhere_is_refused(read, exported, data):
    whole = exported.rstrip().encode()
    refusal(read, whole[: data.draw(st.integers(0, len(whole) - 1))])


@pytest.mark.parametrize(
    ("order", "said"),
    [
        ("", "it is empty"),
        ("012", "truncated: it has 2 of 3"),
        ("013", "missing or out of order"),
        ("0113", "repeated"),
        ("01230123", "goes on after"),
        ("123", "not an export"),
    ],
)
def test_lines_lost_or_repeated(read, exported, order, said):
    lines = exported.splitlines(keepends=True)
    assert said in refusal(read, "".join(lines[int(index)] for index in order)).message


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ('"format_version":1', '"format_version":2', 1, "Upgrade Vigilo"),
        ('"format_version":1,', "", 1, "format_version"),
        ('"verdict":"passed"', '"verdict":"fine"', 2, "verdict"),
        pytest.param('"case_context":null', f'"case_context":{"[" * 300}{"]" * 300}', 2, "damaged", id="deep"),
        ('"aggregate_score":1.0', '"aggregate_score":NaN', 2, "aggregate_score"),
    ],
)
def test_a_newer_or_damaged_file(read, exported, old, new, line, said):
    problem = refusal(read, exported.replace(old, new))
    assert problem.line == line
    assert said in str(problem)


def damaged_copies(record):
    """Yields the record without each of its fields, and with a value of each other type in it, at any depth."""
    for key, value in record.items() if isinstance(record, dict) else enumerate(record):
        inner = damaged_copies(value) if isinstance(value, dict | list) else ()
        for other in (None, "x", 1, 1.5, True, [], {}, *inner):
            changed = record.copy()
            changed[key] = other
            yield changed
        changed = record.copy()
        del changed[key]
        yield changed


def test_skimming_refuses_just_what_reading_does(read, exported):
    head, first, *rest = exported.splitlines()
    refused_count = 0
    for record in damaged_copies(json.loads(first)):
        path, outcomes = read.write("run.jsonl", "\n".join([head, json.dumps(record), *rest])), []
        for executions in (read_export(path)[1], skim_export(path, "actual")):
            try:
                outcomes.append([(each.verdict, each.actual, each.simulated_user_usage.cost) for each in executions])
            except InputError as error:
                outcomes.append(str(error))
        assert outcomes[0] == outcomes[1]
        refused_count += isinstance(outcomes[0], str)
    assert refused_count > 300
