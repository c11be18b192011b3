"""Small profiles, findings and runs for the policy tests."""

from vigilo.model.attempt import Usage
from vigilo.model.case import Case
from vigilo.model.execution import ExecutionFacts
from vigilo.model.finding import Evaluation
from vigilo.model.profile import BaselinePolicy, Gate, Profile
from vigilo.policy.comparison.pairing import Match, Pairing, matches
from vigilo.policy.comparison.regression import case_outcomes, compare
from vigilo.policy.gate.decision import decide
from vigilo.policy.gate.known_failures import KnownFailures
from vigilo.policy.scoring.plan import resolve_plan
from vigilo.policy.scoring.verdict import Scorer
from vigilo.policy.selection import tag_digest
from vigilo.support.spool import Spool

TODAY = "2027-03-01T12:00:00Z"
VERDICTS = {"P": "passed", "F": "failed", "E": "error", "-": None}


def binding(name="check", dimension="quality", **settings):
    return {"ref": f"core/{name}:1.0.0", "dimension": dimension, **settings}


def group(*bindings, id="main", dimensions=None, task_type="qa", **tags):
    return {
        "id": id,
        "applies_to": {"task_type": task_type, **tags},
        "evaluators": list(bindings),
        "aggregation": {"dimensions": dimensions or {}},
    }


def profile(*groups, **blocks):
    agent = {"provider": "test", "name": "agent", "http": {"url": "http://127.0.0.1/"}}
    return Profile.model_validate(
        {"profile_id": "p", "profile_version": "1", "agent": agent, "case_groups": list(groups), **blocks}
    )


def case(task_type="qa", **fields):
    return Case(id="c", task_type=task_type, input="hello", **fields)


def score_under(made, *findings, truncated=False, extra=None):
    """Scores a finding, or a list of them, for each binding of the profile's first group."""
    plan = resolve_plan(made, (0,))
    evaluations = [Evaluation(each if isinstance(each, list) else [each], extra) for each in findings]
    scorer = Scorer(plan, [bool(each.required) for each in plan.bindings], made.persistence)
    return scorer.score(evaluations, truncated=truncated)


def score(*pairs, dimensions=None, **defaults):
    """Scores (binding, findings) pairs."""
    made = profile(group(*(each for each, _ in pairs), dimensions=dimensions), defaults=defaults)
    return score_under(made, *(findings for _, findings in pairs))


def trials_of(letters, **fields):
    """One case of a run: a letter of VERDICTS for each trial, and any facts that differ from the usual."""
    return letters, fields


def facts(*cases):
    """A run's facts. Each case is its verdicts' letters, or `trials_of(...)`."""
    made = []
    for number, each in enumerate(cases):
        letters, fields = (each, {}) if isinstance(each, str) else each
        for letter in letters:
            replied, points = letter in "PF", float(letter == "P")
            usual = {
                "position": len(made),
                "case_id": f"case-{number:06}",
                "case_name": None,
                "case_hash": "content",
                "plan_hash": "plan",
                "verdict": VERDICTS[letter],
                "cause": {"F": "check: wrong", "E": "HTTP 500"}.get(letter),
                "aggregate_score": points if replied else None,
                "dimension_scores": {"quality": points} if replied else {},
                "dimensions": ("quality",),
                "failed_by_blocking": False,
                "evaluator_error_count": 0,
                "rule_ids": [],
                "tags": [],
                "tag_digests": [tag_digest(tag) for tag in fields.get("tags", [])],
                "reply_preview": f"reply {letter}" if replied else None,
                "has_reply": replied,
                "latency_ms": 10.0 if replied else None,
                "failed_attempt_count": int(letter == "E"),
                "usage": Usage(),
                "judge_usage": Usage(),
            }
            made.append(ExecutionFacts(**usual | fields))
    return made


def decided(*cases, gate=None, expected_count=None, comparison=None):
    run = facts(*cases)
    limits = None if gate is None else Gate.model_validate(gate)
    return decide(
        iter(run),
        gate=limits,
        trials=len(run) // len(cases) if cases else 1,
        expected_count=len(run) if expected_count is None else expected_count,
        comparison=comparison,
        known=KnownFailures(limits, TODAY),
    )


def rule_of(decision, rule_id):
    [found] = [rule for rule in decision.rules if rule.id == rule_id]
    return found


def compared(before, after, case_filter=None, baseline_filter=None, dataset=(), **policy):
    """Compares two runs, each a sequence of cases as `facts` takes them. `dataset` is the run's, unfiltered."""
    trials = len(facts(after[0]))

    def outcomes(cases):
        return iter(sorted(case_outcomes(facts(*cases), trials)))

    keys = (key for fact in facts(*dataset) for key in (fact.case_id, fact.case_digests.asked))
    matched = matches(outcomes(before), outcomes(after), Spool(Match))
    pairing = Pairing(matched, trials, case_filter, baseline_filter, dataset_keys=keys)
    return compare(pairing, baseline_run_id="base", policy=BaselinePolicy(**policy))
