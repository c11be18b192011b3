"""Picking cases: by tags for a group or a rule, and by its filter for a run."""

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


def has_derived_id(case_id: str, case_name: str | None) -> bool:
    """A derived UUID is of version 8. One that was derived from a written id has that id as its name."""
    return case_name is None and case_id[14:15] == case_id[19:20] == "8"


class Selection:
    """A run's filter, ready to be asked about any number of cases."""

    def __init__(self, case_filter: CaseFilter) -> None:
        self._filter = case_filter
        self._cases = set(case_filter.cases)
        self._tags = set(map(tag_digest, case_filter.tags))

    def admits(self, case_id: str, case_name: str | None, tag_digests: Iterable[str]) -> bool:
        if self._cases and case_id not in self._cases and case_name not in self._cases:
            return False
        if self._tags and self._tags.isdisjoint(tag_digests):
            return False
        return self._filter.sample_cutoff is None or sample_rank(case_id) <= self._filter.sample_cutoff

    def may_have_left_out(
        self, run: CaseFilter | None, case_id: str, case_name: str | None, tag_digests: Iterable[str]
    ) -> bool:
        """Whether a case that only the run has could be an old one that this, its baseline's filter, passed over."""
        # Tags, and ids that are derived from them, may have changed since. They prove a case new only within one slice.
        is_wider_by_tag = self._tags and not (run and run.tags and set(run.tags) <= set(self._filter.tags))
        is_wider_by_sample = self._filter.sample_cutoff and not (run and run.sample)
        return bool(is_wider_by_tag or is_wider_by_sample) or not self.admits(case_id, case_name, tag_digests)
