"""Which cases of two runs are compared, and when too few are."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.policy.builders import compared, trials_of
from vigilo.model.comparison import MeanChange
from vigilo.model.run import CaseFilter
from vigilo.policy.comparison.pairing import MAX_LISTED
from vigilo.policy.selection import sample_rank


def named(verdicts):
    return [trials_of(letters, case_id=case_id) for case_id, letters in verdicts.items()]


RUNS = st.dictionaries(st.sampled_from("abcdefgh"), st.sampled_from("PFE"), min_size=1)


@given(RUNS, RUNS)
def test_every_case_is_paired_by_id_or_listed_with_its_cause(before, after):
    comparison = compared(named(before), named(after))
    shared = before.keys() & after.keys()
    paired = {each for each in shared if before[each] != "E"}
    assert (comparison.paired_case_count, comparison.baseline_case_count) == (len(paired), len(before))
    assert {each.case_id: each.cause for each in comparison.unpaired} == (
        dict.fromkeys(before.keys() - shared, "removed")
        | dict.fromkeys(after.keys() - shared, "added")
        | dict.fromkeys(shared - paired, "baseline_error")
    )
    failing = [each for each in after if each in paired and before[each] == "P" != after[each]]
    assert [each.case_id for each in comparison.newly_failing] == failing


@pytest.mark.parametrize(
    ("edit", "cause", "remedy"),
    [
        ({"case_hash": "easier"}, "case_changed", "edited cases"),
        ({"plan_hash": "looser"}, "plan_changed", "run rescore"),
    ],
)
def test_an_easier_case_or_a_looser_plan_is_no_improvement(edit, cause, remedy):
    comparison = compared("P" * 10 + "F" * 10, [*"P" * 10, *[trials_of("P", **edit)] * 10])
    assert (comparison.verdict, comparison.newly_passing_count) == ("inconclusive", 0)
    assert comparison.unpaired_counts == {cause: 10}
    assert remedy in comparison.unusable


@pytest.mark.parametrize(("kept", "usable"), [(90, True), (89, False)])
def test_deleted_cases_are_listed_and_past_a_tenth_the_baseline_is_unusable(kept, usable):
    comparison = compared("P" * kept + "F" * (100 - kept), "P" * kept)
    assert (comparison.unusable is None, comparison.pass_rate_difference) == (usable, 0)
    assert len(comparison.unpaired) == 100 - kept
    assert f"Not compared: {100 - kept} missing from this run." in comparison.statement


def test_added_cases_do_not_count_against_the_baseline_nor_make_up_for_deleted_ones():
    assert compared("P" * 10, "P" * 100).unusable is None
    assert compared("P" * 100, [*"P" * 50, *named({f"new {each}": "P" for each in range(99)})]).unusable


def test_an_error_in_any_baseline_trial_unpairs_the_case():
    comparison = compared(["PP"] * 8 + ["PE", "P-"], ["PP"] * 10)
    assert comparison.unpaired_counts == {"baseline_error": 2}
    assert "vigilo run retry" in comparison.unusable


def test_an_error_in_the_run_stays_paired_and_has_not_passed():
    comparison = compared("P" * 10, "E" * 10)
    assert (comparison.newly_failing_count, comparison.regression) == (10, True)
    assert "10 cases had an error" in comparison.statement


@pytest.mark.parametrize("require", ["no_detected_drop", "non_inferior", "no_newly_failing"])
def test_with_no_pair_at_all_no_setting_makes_the_baseline_usable(require):
    comparison = compared(named({"a": "P"}), named({"b": "P"}), require=require, min_paired_fraction=0)
    assert comparison.unusable
    assert (comparison.p_value, comparison.interval, comparison.pass_rate_difference) == (None, None, None)


def test_only_baseline_cases_within_the_run_s_filter_are_missed():
    smoke, only_smoke = [trials_of("P", tags=["smoke"])] * 10, CaseFilter(tags=["smoke"])
    assert compared([*smoke, *"P" * 90], smoke, only_smoke).unusable is None
    assert compared([*smoke, *"P" * 90], smoke[:8], only_smoke).unpaired_counts == {"removed": 2}
    assert "none of the cases" in compared(named({"a": "P"}), smoke, only_smoke).unusable


def test_a_deleted_case_that_the_sample_would_have_drawn_is_missed():
    ids = sorted((f"case {each}" for each in range(50)), key=sample_rank)
    sample = CaseFilter(sample=10, sample_cutoff=sample_rank(ids[12]))
    comparison = compared(named(dict.fromkeys(ids, "P")), named(dict.fromkeys(ids[3:13], "P")), sample)
    assert [each.case_id for each in comparison.unpaired] == ids[:3]


def test_a_changed_case_comes_with_both_replies_and_its_cause():
    [failing] = compared(["PP", "PP"], ["PF", "FF"]).newly_failing
    assert (failing.position, failing.baseline_passes, failing.passes) == (2, 2, 0)
    assert (failing.baseline_reply, failing.reply, failing.cause) == ("reply P", "reply F", "check: wrong")


def test_long_lists_keep_the_earliest_cases_and_the_whole_count():
    ids = [f"case {each}" for each in range(1000)]
    comparison = compared(named(dict.fromkeys(ids, "P")), named(dict.fromkeys(ids, "F")))
    assert comparison.newly_failing_count == 1000
    assert [each.case_id for each in comparison.newly_failing] == ids[:MAX_LISTED]


def test_differences_by_tag_and_dimension_are_over_the_pairs():
    before = [trials_of("PP", tags=["a"]), trials_of("PF", tags=["a", "b"]), trials_of("EE", tags=["b"])]
    after = [trials_of("FF", tags=["a"]), trials_of("PP", tags=["a", "b"]), trials_of("FF", tags=["b"])]
    comparison = compared(before, after)
    overall = MeanChange(case_count=2, baseline=0.75, run=0.5, difference=-0.25)
    assert comparison.by_tag == {"a": overall, "b": MeanChange(case_count=1, baseline=0.5, run=1, difference=0.5)}
    assert comparison.by_dimension == {"quality": overall}


def test_a_baseline_does_not_bring_back_tags_that_the_run_redacted():
    assert compared([trials_of("P", tags=["private"])], "P").by_tag == {}


def test_a_run_matches_its_baseline_only_if_every_case_was_compared():
    smoke = [trials_of("P", tags=["smoke"])] * 20
    deleted, renamed = smoke[:19], [*smoke[:19], trials_of("F", case_id="renamed")]
    partial = [compared(smoke, deleted), compared(smoke, renamed)]
    partial.append(compared([*smoke, "P"], smoke, CaseFilter(tags=["smoke"])))
    assert {each.statement.split(":")[0] for each in partial} == {"The compared cases match the baseline"}
    assert "Not compared: 1 missing from this run, 1 not in the baseline." in partial[1].statement
    assert compared(smoke, smoke).statement.startswith("This run matches the baseline:")
