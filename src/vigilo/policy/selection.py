"""Picking cases: by tags for a group or a rule, and by `--tag`, `--case` and `--sample` for a run."""

from collections.abc import Iterable
from functools import lru_cache

from vigilo.model.run import CaseFilter
from vigilo.policy.identity import digest


def has_tags(tags: list[str], any_of: list[str], all_of: list[str]) -> bool:
    """An empty list asks for nothing."""
    if any_of and set(any_of).isdisjoint(tags):
        return False
    return not all_of or set(all_of).issubset(tags)


@lru_cache(maxsize=4096)
def tag_digest(tag: str) -> str:
    """Stands in for a tag, so that a filter still applies to a baseline whose tags are redacted."""
    return digest(tag.encode())[:12]


def sample_rank(case_id: str) -> str:
    """A sample is the cases of lowest rank, so it is the same each time and barely moves as the dataset grows."""
    return digest(case_id.encode())[:16]


def admits(case_filter: CaseFilter, case_id: str, case_name: str | None, tag_digests: Iterable[str]) -> bool:
    if case_filter.cases and case_id not in case_filter.cases and case_name not in case_filter.cases:
        return False
    if case_filter.tags and set(map(tag_digest, case_filter.tags)).isdisjoint(tag_digests):
        return False
    return case_filter.sample_cutoff is None or sample_rank(case_id) <= case_filter.sample_cutoff


def may_have_left_out(
    baseline: CaseFilter, run: CaseFilter | None, case_id: str, case_name: str | None, tag_digests: Iterable[str]
) -> bool:
    """Whether a case that only the run has could be an old one that the baseline's filter passed over."""
    # Tags, and ids that are derived from them, may have changed since. They prove a case new only within one slice.
    is_wider_by_tag = baseline.tags and not (run and run.tags and set(run.tags) <= set(baseline.tags))
    is_wider_by_sample = baseline.sample_cutoff and not (run and run.sample)
    return bool(is_wider_by_tag or is_wider_by_sample) or not admits(baseline, case_id, case_name, tag_digests)
