"""An editor that uses the schemas agrees with Vigilo."""

import jsonschema_rs
import pytest
import yaml_rs

from tests.loading.reading import PROFILE, case_id, listed
from vigilo.loading.schemas import dataset_schema, profile_schema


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
        ("        blockng: true", False),
        ("        weight: -1", False),
        ("      - ref: a", False),
        ("defaults: {min_execution_score: 85}", False),
        ("defaults: {max_attempts: 0}", False),
        ("persistence: {mode: brief}", False),
    ],
)
def test_profile(read, addition, valid):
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
    ],
)
def test_dataset(read, text, valid):
    assert is_valid(dataset_schema(), text) == (not read.dataset("d.yaml", text).problems.errors) == valid
