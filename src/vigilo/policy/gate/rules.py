"""The gate's rules over slices of a run: whether they are well formed, and which of them cover a case."""

from collections.abc import Iterator, Sequence

from vigilo.model.case import Case
from vigilo.model.checks import DIMENSION
from vigilo.model.errors import Problem, suggest
from vigilo.model.profile import TAG_SELECTORS, Agent, BaselinePolicy, Gate, Profile, Rule
from vigilo.policy.selection import has_tags

BUILT_IN_IDS = ("completeness", "min_pass_rate", "max_error_rate", "max_blocking_failures", "baseline")
TIME_METRICS = ("max_p95_latency_ms", "max_p95_first_token_ms")
METRICS = (
    *("min_pass_rate", "min_case_pass_rate", "min_mean_score", "min_pass_at_k", "min_pass_all_k"),
    *(*TIME_METRICS, "max_cost", "max_attempt_failure_rate"),
)
_SELECTORS = (*TAG_SELECTORS, "task_type", "case_group")
_SURELY_A_PERCENTAGE = 5


def add_pricing(block: str) -> str:
    return f"Add `{block}.pricing`, with `input_per_million` and `output_per_million`."


def policy_of(gate: Gate | None) -> BaselinePolicy:
    return (gate and gate.baseline) or BaselinePolicy()


def thresholds(rule: Rule) -> dict[str, float]:
    return {metric: value for metric in METRICS if (value := getattr(rule, metric)) is not None}


def matching_rules(gate: Gate | None, case: Case, group_ids: Sequence[str]) -> list[str]:
    """Gives the ids of the rules that cover a case. `group_ids` are the groups that it named or matched."""
    if gate is None:
        return []
    return [
        rule.id
        for rule in gate.rules
        if rule.task_type in (None, case.task_type)
        and (rule.case_group is None or rule.case_group in group_ids)
        and has_tags(case.tags, rule.tags_any, rule.tags_all)
        and not any(tag in case.tags for tag in rule.tags_none)
    ]


def check_gate(profile: Profile) -> Iterator[Problem]:
    """Finds the rules that cannot be decided. One that merely matches nothing is left to fail at the gate."""
    seen: set[str] = set()
    for index, rule in enumerate(profile.gate.rules if profile.gate else ()):
        problems = [*_id_problems(rule, seen), *_threshold_problems(rule, profile), *_k_problems(rule, profile)]
        yield from (problem.under("gate", "rules", index) for problem in problems)
        seen.add(rule.id)


def gate_warnings(profile: Profile) -> Iterator[Problem]:
    """Finds the settings that are valid, and unlikely to do what was meant."""
    if (gate := profile.gate) is None:
        return
    for index, rule in enumerate(gate.rules):
        yield from (problem.under("gate", "rules", index) for problem in _rule_warnings(rule, profile))
    if gate.baseline is None:
        if "baseline" in gate.model_fields_set:
            remedy = "Write `baseline: {}` to require one with the default settings, or remove the key."
            yield Problem("`baseline` is empty, so this gate does not require a baseline", remedy, ("gate", "baseline"))
    elif gate.baseline.require == "non_inferior" and not gate.baseline.max_drop:
        yield Problem(
            "`non_inferior` with a `max_drop` of 0 passes only a clear improvement, so an unchanged agent fails",
            "Set `max_drop` to the largest drop that you can accept, such as 0.03.",
            ("gate", "baseline", "require"),
        )
    if gate.baseline:
        yield from (each.under("gate", "baseline") for each in _increase_warnings(gate.baseline, profile.agent))


def _increase_warnings(policy: BaselinePolicy, agent: Agent) -> Iterator[Problem]:
    if policy.max_cost_increase is not None and agent.pricing is None:
        message = "the agent has no `pricing`, so its cost cannot be compared with a baseline's"
        yield Problem(message, add_pricing("agent"), ("max_cost_increase",))
    if policy.max_latency_increase is not None and agent.recorded:
        message = "recorded replies are not timed, so their latency cannot be compared with a baseline's"
        yield Problem(message, "Remove the key.", ("max_latency_increase",))
    for key in ("max_cost_increase", "max_latency_increase"):
        if (allowed := getattr(policy, key) or 0) >= _SURELY_A_PERCENTAGE:
            remedy = f"It is a fraction: for {allowed:g}%, write `{allowed / 100:g}`."
            yield Problem(f"this allows {allowed + 1:g} times the baseline's figure", remedy, (key,))


def _rule_warnings(rule: Rule, profile: Profile) -> Iterator[Problem]:
    agent = profile.agent
    payers = (("agent", "agent", agent), ("simulated user", "agent.simulated_user", agent.simulated_user))
    for name, key, block in payers:
        if rule.max_cost is not None and block and block.pricing is None:
            message = f"the {name} has no `pricing`, so its cost is undefined and rule `{rule.id}` will fail"
            yield Problem(message, add_pricing(key), ("max_cost",))
    for metric in TIME_METRICS if profile.agent.recorded else ():
        if metric in thresholds(rule):
            message = f"recorded replies are not timed, so rule `{rule.id}` will fail"
            yield Problem(message, f"Remove `{metric}`, or run this profile on an agent that is called.", (metric,))
    written = [key for key in _SELECTORS if key in rule.model_fields_set]
    if written and not any(getattr(rule, key) for key in written):
        message = f"`{written[0]}` is empty, so rule `{rule.id}` covers the whole run"
        yield Problem(message, "Fill it in, or remove the key.", (written[0],))


def _id_problems(rule: Rule, seen: set[str]) -> Iterator[Problem]:
    if rule.id in BUILT_IN_IDS:
        yield Problem(f"`{rule.id}` is the id of a built-in rule", "Give this rule another `id`.", ("id",))
    elif rule.id in seen:
        yield Problem(f"the rule id `{rule.id}` is repeated", "Give each rule an `id` of its own.", ("id",))


def _threshold_problems(rule: Rule, profile: Profile) -> Iterator[Problem]:
    if not thresholds(rule):
        yield Problem(f"rule `{rule.id}` has no threshold, so it checks nothing", f"Add one of: {', '.join(METRICS)}.")
    if rule.dimension is None:
        return
    if rule.min_mean_score is None:
        message = f"`dimension: {rule.dimension}` applies only to `min_mean_score`, which this rule lacks"
        yield Problem(message, "Add `min_mean_score`, or remove `dimension`.", ("dimension",))
    used = {binding.dimension for _, binding in profile.bindings()}
    # Cases may bring checks. If none does, the rule has no score to read, and fails.
    if rule.dimension not in (*used, DIMENSION):
        yield Problem(f"no binding uses dimension `{rule.dimension}`", suggest(rule.dimension, used), ("dimension",))


def _k_problems(rule: Rule, profile: Profile) -> Iterator[Problem]:
    needs_k = [metric for metric in thresholds(rule) if metric.endswith("_k")]
    trials = profile.defaults.trials
    if rule.k is None:
        if needs_k:
            remedy = "Add `k`: how many of a case's trials to consider."
            yield Problem(f"`{needs_k[0]}` needs `k`", remedy, (needs_k[0],))
    elif not needs_k:
        message = f"`k: {rule.k}` applies only to `min_pass_at_k` and `min_pass_all_k`, which this rule lacks"
        yield Problem(message, "Add one of them, or remove `k`.", ("k",))
    elif rule.k > trials:
        remedy = f"Lower `k`, or raise `defaults.trials` (or `--trials`) to {rule.k}."
        yield Problem(f"`k: {rule.k}` is more than the number of trials, {trials}", remedy, ("k",))
