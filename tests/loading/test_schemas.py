"""An editor that uses the schemas agrees with Vigilo."""

import jsonschema_rs
import pytest
import yaml_rs

from tests.loading.reading import PROFILE, case_id, listed
from vigilo.loading.schemas import dataset_schema, profile_schema


def write_files(read):
    for name, text in {"a.md": "qa", "tags.yaml": "[a]", "case.yaml": "input: c", "defaults.yaml": "trials: 2"}.items():
        read.write(name, text)


def is_valid(schema, text):
    jsonschema_rs.meta.validate(schema)
    return jsonschema_rs.is_valid(schema, yaml_rs.loads(text, parse_datetime=False))


@pytest.mark.parametrize(
    ("addition", "valid"),
    [
        ("", True),
        ("$schema: p.json\nx-owner: me", True),
        ("description: 1.10", True),
        ("defaults:", True),
        ("        x-why: 1\n        config: {anything: 1}", True),
        ("gate: {rules: [{id: a, min_pass_rate: 1}], baseline: {}}", True),
        ("description: {$file: a.md}\ndefaults: {$file: defaults.yaml}", True),
        ("gate: {rules: [{id: a, min_pass_rate: 1, tags_any: [{$file: a.md}]}]}", True),
        ("defaults: {trials: {file: a.md}}", False),
        ("        blockng: true", False),
        ("        weight: -1", False),
        ("      - ref: a", False),
        ("defaults: {min_execution_score: 85}", False),
        ("defaults: {max_attempts: 0}", False),
        ("persistence: {mode: brief}", False),
    ],
)
def test_profile(read, addition, valid):
    write_files(read)
    assert is_valid(profile_schema(), PROFILE + addition) == read.profile(PROFILE + addition).source.intact == valid


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        (listed(), True),
        (listed("input: 0\ntags: [1, a]\nx-note: b") + "dataset_version: 1.10", True),
        (listed("input:"), False),
        (listed("expected: a"), False),
        (listed("input: a\ntag: [b]"), False),
        (listed("input: a").replace(case_id(0), "first"), False),
        ("cases: []", False),
        ("- input: a\n- {id: 7, input: b, tags: [1], x-note: c}", True),
        ("- {input: {$file: a.md}, tags: {$file: tags.yaml}, task_type: {$file: a.md}}\n- $file: case.yaml", True),
        ("- {input: a, tags: {$file: a.md, more: 1}}", False),
        ("- {input: a, tag: [b]}", False),
        ("- expected: a", False),
        ("- Hello", False),
        (listed("input: a\ntags: {$file: tags.yaml}"), False),
    ],
)
def test_dataset(read, text, valid):
    write_files(read)
    assert is_valid(dataset_schema(), text) == (not read.dataset("d.yaml", text).problems.errors) == valid


@pytest.mark.parametrize(
    ("checks", "in_profile", "in_case"),
    [
        ("[{contains: [a, 5]}, {calls: {name: a, arguments: {b: 1}}}, {not_calls: [a]}, {one_of: [a]}]", True, True),
        ("{contains: a, x-why: b}", True, True),
        ("[{schema: {$file: schema.json}}]", True, True),
        ("", True, True),
        ("[{ref: core/regex:1.0.0, config: {pattern: a}}]", True, False),
        ("[{contain: a}]", False, False),
        ("[{regex: [a]}]", False, False),
        ("[{contains: ''}]", False, False),
        ("[contains]", False, False),
    ],
)
def test_checks(checks, in_profile, in_case):
    assert (
        is_valid(profile_schema(), f"agent: {{python: 'a.py:b'}}\njudge: {{python: 'a.py:c'}}\nchecks: {checks}")
        == in_profile
    )
    assert is_valid(dataset_schema(), f"- input: a\n  checks: {checks}") == in_case
