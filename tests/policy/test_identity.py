"""Content hashes, and the filters that pick a run's cases."""

from dataclasses import replace

import pytest
from blake3 import blake3

from tests.policy.builders import case
from vigilo.model.profile import DimensionPolicy
from vigilo.model.run import CaseFilter
from vigilo.policy.identity import DatasetHasher, case_hash, hashed_form
from vigilo.policy.selection import Selection, sample_rank, tag_digest


def test_a_case_hash_is_blake3_of_compact_sorted_json():
    written = (
        '{"case_group":null,"context":null,"expected_output":{"a":"é","b":1},"input":"hello",'
        '"metadata":{},"tags":["x","y"],"task_type":"qa"}'
    )
    assert case_hash(case(expected={"b": 1, "a": "é"}, tags=["y", "x"])) == blake3(written.encode()).hexdigest()


def test_every_field_of_a_case_counts_but_its_id():
    changes = [{"case_group": "main"}, {"task_type": "b"}, {"input": "b"}, {"context": {}}, {"tags": ["b"]}]
    changes += [{"metadata": {"b": 1}}, {"expected": 0}, {"expected": False}, {"expected": ""}, {}]
    assert len({case_hash(replace(case(), **change)) for change in changes}) == len(changes)
    assert case_hash(replace(case(), id="another", name="named")) == case_hash(case())


def test_a_dataset_version_is_its_id_label_and_cases_in_order():
    def version(dataset_id="d", label="1", cases=(("a", "x"), ("b", "y"))):
        hasher = DatasetHasher()
        for case_id, content_hash in cases:
            hasher.add(case_id, content_hash)
        return hasher.result(dataset_id, label)

    edits = [("b", "y"), ("a", "x")], [("a", "x")], [("a", "x"), ("b", "z")], [("a", "x"), ("c", "y")]
    versions = [version(), version("e"), version(label=None), *(version(cases=cases) for cases in edits)]
    assert len(set(versions)) == len(versions)
    assert version() == versions[0]


@pytest.mark.parametrize(
    ("settings", "admitted"),
    [
        ({}, True),
        ({"tags": ["smoke", "other"]}, True),
        ({"tags": ["other"]}, False),
        ({"cases": ["the-id"]}, True),
        ({"cases": ["the name"]}, True),
        ({"cases": ["other"]}, False),
        ({"cases": ["the-id"], "tags": ["other"]}, False),
    ],
)
def test_a_case_must_pass_every_filter(settings, admitted):
    assert Selection(CaseFilter(**settings)).admits("the-id", "the name", [tag_digest("smoke")]) == admitted


def test_a_sample_is_the_cases_of_lowest_rank():
    ids = [f"case-{number}" for number in range(100)]
    sample = CaseFilter(sample=10, sample_cutoff=sorted(map(sample_rank, ids))[9])
    drawn = [each for each in ids if Selection(sample).admits(each, None, [])]
    assert len(drawn) == 10
    assert drawn != ids[:10]


def test_a_key_that_is_added_to_a_block_is_hashed_only_where_it_is_used():
    class Later(DimensionPolicy):
        floor: float = 0.0

    released = {"method": "weighted_mean", "blocking": False, "weight": 1.0}
    assert hashed_form(Later()) == hashed_form(Later(floor=0)) == released
    assert hashed_form(Later(floor=0.5)) == released | {"floor": 0.5}
