"""Parts of a profile that no case of the dataset reaches, found before the run is paid for."""

from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches

from vigilo.model.config import quote
from vigilo.model.errors import KeyPath, Problem
from vigilo.model.profile import TAG_SELECTORS, Profile


def misspelt_tags(profile: Profile, dataset_tags: set[str]) -> Iterator[Problem]:
    """Such a tag disables its group, or narrows its rule. One that resembles none may be meant for another dataset."""
    wanted = list(_wanted_tags(profile))
    unwanted = {tag.lower(): tag for tag in sorted(dataset_tags - {tag for _, tag in wanted})}
    for path, tag in wanted:
        if tag not in dataset_tags and (nearest := get_close_matches(tag.lower(), unwanted, n=1, cutoff=0.8)):
            yield Problem(f"no case has the tag {quote(tag)}", f"Did you mean `{unwanted[nearest[0]]}`?", path)


def _wanted_tags(profile: Profile) -> Iterator[tuple[KeyPath, str]]:
    selectors: list[tuple[KeyPath, object]] = [
        *((("case_groups", index, "applies_to"), group.applies_to) for index, group in enumerate(profile.case_groups)),
        *((("gate", "rules", index), rule) for index, rule in enumerate(profile.gate.rules if profile.gate else ())),
    ]
    for path, selector in selectors:
        for key in TAG_SELECTORS:
            yield from (((*path, key), tag) for tag in getattr(selector, key, ()))


def unused_blocking_groups(profile: Profile, used: Collection[int]) -> Iterator[Problem]:
    """`used` are the indexes of the groups that apply to some case. Any other blocks nothing, whatever it says."""
    for index, group in enumerate(profile.case_groups):
        blocking = {name for name, policy in group.aggregation.dimensions.items() if policy.blocking}
        if index not in used and any(each.blocking or each.dimension in blocking for each in group.evaluators):
            yield Problem(
                f"group `{group.id}` applies to no case, so its blocking checks are never made",
                f"Check its task type, {quote(group.applies_to.task_type)}, and its tags against the dataset's.",
                ("case_groups", index, "applies_to"),
            )


def unmatched_rules(profile: Profile, rule_ids_by_case: Iterable[list[str]]) -> Iterator[Problem]:
    """Reads only as many cases as it takes to match every rule."""
    unmatched = {rule.id: index for index, rule in enumerate(profile.gate.rules if profile.gate else ())}
    cases = iter(rule_ids_by_case)
    while unmatched and (rule_ids := next(cases, None)) is not None:
        for rule_id in rule_ids:
            unmatched.pop(rule_id, None)
    for rule_id, index in unmatched.items():
        message = f"rule `{rule_id}` matches none of the run's cases, so the gate will fail"
        yield Problem(
            message, "Check its selectors, and any `--tag`, `--case` or `--sample`.", ("gate", "rules", index)
        )
