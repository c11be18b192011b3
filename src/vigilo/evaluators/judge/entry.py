"""The judge in the catalogue."""

from collections.abc import Iterator

from vigilo.attempt.checks import case_checker, check_agent
from vigilo.evaluators.base import configure
from vigilo.evaluators.bound import BoundEvaluator
from vigilo.evaluators.description import Description, describe
from vigilo.evaluators.judge.judge import REF, Judge
from vigilo.evaluators.judge.prompt import as_case
from vigilo.model.agent import Agent
from vigilo.model.errors import InputError, Problem
from vigilo.model.jsonvalue import dump
from vigilo.model.profile import Binding
from vigilo.support.secrets import Secrets


def describe_judge() -> Description:
    return describe(Judge, REF, "built-in", Judge.example)


def bind_judge(binding: Binding, secrets: Secrets | None) -> BoundEvaluator:
    judge = configure(Judge, binding.config)
    problems = list(check_agent(judge.judge, secrets)) or list(_unfit_to_judge(judge.judge))
    if problems:
        raise InputError(*(problem.under("config", "judge") for problem in problems))
    return BoundEvaluator(binding, judge, judge=judge.judge)


def _unfit_to_judge(agent: Agent) -> Iterator[Problem]:
    """A judge that never saw the question could still answer `pass`."""
    for key in ("user_template", "conversation"):
        if agent.config.get(key) is not None:
            yield Problem(f"a judge cannot have `{key}`", "Remove it. The rubric says what to ask.", ("config", key))
            return
    if agent.config.get("request_format") == "template" and "input" not in dump(agent.config.get("body")):
        yield Problem("the body leaves out the question", "Use `{{ input.messages }}` in it.", ("config", "body"))
    for problem in case_checker(agent)(as_case("", "")):
        yield Problem(problem.message, "A judge's templates see the question, as `input.messages`, and not the case.")
