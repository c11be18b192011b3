"""A run that broke cases gains no pass from what is done to their tags, or to its baseline's filter."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.policy.builders import compared, trials_of
from vigilo.loading.datasets.ids import derived_uuid
from vigilo.model.case import Case
from vigilo.model.run import CaseFilter
from vigilo.policy.identity import case_digests, case_hash, labels_read
from vigilo.policy.selection import sample_rank

SIZE = 40
NUMBERS = st.integers(0, SIZE - 1)
SOME = st.sets(NUMBERS, max_size=12)
POLICIES = st.fixed_dictionaries(
    {
        "require": st.sampled_from(["no_detected_drop", "non_inferior", "no_newly_failing"]),
        "max_drop": st.sampled_from([0, 0.15]),
        "min_paired_fraction": st.sampled_from([0, 0.9]),
    }
)


def run_of(failing, tags_of=lambda _: [], *, has_ids=True, tags_matter=None, numbers=range(SIZE)):
    """`tags_matter` is `plan` if a tag moves its case to another group, and `path` if a binding reads it."""
    return [
        trials_of("F" if number in failing else "P", **facts_of(number, tuple(tags_of(number)), has_ids, tags_matter))
        for number in numbers
    ]


@cache
def facts_of(number, tags, has_ids, tags_matter):
    case = Case(id="", task_type="qa", input=number, tags=list(tags))
    content = case_hash(case)
    return {
        "case_id": f"case-{number:02}" if has_ids else derived_uuid("content", content),
        "case_hash": content,
        "case_digests": case_digests(case, ["tags"] if tags_matter == "path" else []),
        "plan_hash": "other" if tags_matter == "plan" and case.tags else "plan",
        "tags": case.tags,
    }


def passes(comparison):
    return not comparison.regression and not comparison.unusable


@settings(max_examples=300)
@given(SOME, SOME, SOME, POLICIES, st.booleans(), st.sampled_from([None, "plan", "path"]), st.booleans())
def test_tags_gain_no_pass(failed, broke, also_tagged, policy, has_ids, tags_matter, tags_the_broken):
    tagged = also_tagged | broke if tags_the_broken else also_tagged
    kind = {"has_ids": has_ids, "tags_matter": tags_matter}
    before = run_of(failed, **kind)
    honest = compared(before, run_of(failed | broke, **kind), **policy)
    retagged = compared(before, run_of(failed | broke, lambda n: ["flaky"] * (n in tagged), **kind), **policy)
    if tags_matter is None:
        assert (passes(retagged), retagged.paired_case_count) == (passes(honest), SIZE)
    elif broke - failed:
        assert passes(honest) or not passes(retagged)


@settings(max_examples=300)
@given(SOME, SOME, SOME, POLICIES, st.booleans())
def test_a_new_id_gains_no_pass(failed, broke, others, policy, had_ids):
    before, after = (run_of(failing, has_ids=had_ids) for failing in (failed, failed | broke))
    renamed = [
        (verdicts, facts | {"case_id": f"new-{number:02}"} if number in broke | others else facts)
        for number, (verdicts, facts) in enumerate(after)
    ]
    comparison = compared(before, renamed, **policy)
    assert comparison.unpaired_failing_count == len(broke - failed)
    assert not broke - failed or passes(compared(before, after, **policy)) or not passes(comparison)


@settings(max_examples=300)
@given(SOME, SOME, SOME, POLICIES, st.booleans(), st.booleans())
def test_a_baselines_filter_gains_no_pass(failed, broke, also_left_out, policy, has_ids, tagged_since):
    kept = sorted(set(range(SIZE)) - broke - also_left_out)
    after = run_of(failed | broke, lambda n: ["kept"] * (tagged_since or n in kept), has_ids=has_ids)
    whole = compared(run_of(failed, has_ids=has_ids), after, **policy)
    partial_baseline = run_of(failed, lambda _: ["kept"], has_ids=has_ids, numbers=kept)
    partial = compared(partial_baseline, after, baseline_filter=CaseFilter(tags=["kept"]), **policy)
    assert not broke - failed or passes(whole) or not passes(partial)


@settings(max_examples=300)
@given(SOME, SOME, SOME, POLICIES, st.booleans(), st.booleans(), st.booleans())
def test_leaving_the_runs_own_filter_gains_no_pass(failed, broke, others, policy, has_ids, untags_broken, is_known):
    untagged, smoke = others | broke if untags_broken else others, CaseFilter(tags=["smoke"])
    before, after = (run_of(failing, lambda _: ["smoke"], has_ids=has_ids) for failing in (failed, failed | broke))
    dataset = run_of(failed | broke, lambda n: ["smoke"] * (n not in untagged), has_ids=has_ids)
    selected = [case for number, case in enumerate(dataset) if number not in untagged]
    honest = compared(before, after, smoke, **policy)
    retagged = compared(before, selected, smoke, dataset=dataset if is_known else (), **policy)
    assert not broke - failed or passes(honest) or not passes(retagged)


def test_a_case_with_no_id_is_not_retagged_out_of_a_sample():
    before, dataset = run_of((), has_ids=False), run_of({0}, lambda n: ["flaky"] * (n == 0), has_ids=False)
    sample = CaseFilter(sample=SIZE, sample_cutoff=max(sample_rank(facts["case_id"]) for _, facts in before))
    assert "could hide" in compared(before, dataset[1:], sample, dataset=dataset, require="no_newly_failing").unusable


@pytest.mark.parametrize("has_ids", [True, False])
def test_deleting_a_few_cases_is_not_taken_for_retagging_them(has_ids):
    before = run_of((), lambda _: ["smoke"], has_ids=has_ids)
    for case_filter in (None, CaseFilter(tags=["smoke"])):
        assert passes(compared(before, before[2:], case_filter, dataset=before[2:], require="no_newly_failing"))
    assert passes(compared(before, before[2:], require="no_newly_failing"))


def test_cases_that_ask_the_same_thing_go_to_their_closest_likeness():
    def twins(tags, *expected_and_verdicts):
        cases = [(Case(id="", task_type="qa", input="Hi", expected=e, tags=tags), v) for e, v in expected_and_verdicts]
        return [
            trials_of(
                v,
                case_id=derived_uuid("content", case_hash(c)),
                case_hash=case_hash(c),
                case_digests=case_digests(c, []),
            )
            for c, v in cases
        ]

    comparison = compared(
        twins([], ("a", "P"), ("b", "F"), ("c", "P")), twins(["x"], ("b", "F"), ("d", "F"), ("a", "P"))
    )

    assert (comparison.paired_case_count, comparison.newly_failing_count) == (2, 0)
    assert (comparison.unpaired_counts, comparison.unpaired_failing_count) == ({"case_changed": 1}, 1)


def test_which_labels_a_binding_reads():
    assert labels_read([{"expected_path": "$.metadata.answer"}, {"source_path": "$['tags'][0]"}]) == [
        "metadata",
        "tags",
    ]
    assert labels_read([{"actual_path": "$.actual.retrieved[?@.id == $.metadata.id]"}]) == ["metadata"]
    assert labels_read([{"rubric": "It suits {{ tags | join(', ') }}."}]) == ["tags"]
    assert labels_read([{"actual_path": "$.actual.metadata.x", "rubric": "No tags in {{ actual.metadata }}."}]) == []
