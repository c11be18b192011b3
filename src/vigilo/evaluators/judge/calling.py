"""Judges as targets: checking a `judge` block, and putting questions to it with the agent's retries."""

import asyncio
import time
from contextlib import AsyncExitStack

from vigilo.attempt.caller import Caller, open_caller
from vigilo.attempt.checks import check_asked, placed_under
from vigilo.attempt.run import AttemptResult
from vigilo.attempt.spending import RunBudget
from vigilo.evaluators.base import configure
from vigilo.evaluators.bound import BoundEvaluator
from vigilo.evaluators.description import Description, describe
from vigilo.evaluators.findings import errored
from vigilo.evaluators.judge.judge import Judge
from vigilo.evaluators.judge.prompt import as_case
from vigilo.evaluators.unknown import guarded, unknown_field_error
from vigilo.model.attempt import Attempt, Usage
from vigilo.model.case import AttemptIds, Case
from vigilo.model.checks import JUDGE_REF
from vigilo.model.errors import InputError, Problem
from vigilo.model.finding import Evaluation, Finding
from vigilo.model.jsonvalue import as_text, shorten
from vigilo.model.output import AgentOutput
from vigilo.model.profile import Agent, Binding, Defaults
from vigilo.policy.retry import MAX_BACKOFF_SECS
from vigilo.policy.stopping import OutageRule, RunTotals
from vigilo.support.secrets import Secrets
from vigilo.targets.base import Functions
from vigilo.targets.kinds import target_spec


def describe_judge() -> Description:
    return describe(Judge, JUDGE_REF, "built-in", Judge.example)


def bind_judge(binding: Binding, secrets: Secrets | None, functions: Functions) -> BoundEvaluator:
    judge = configure(Judge, binding.config)
    if problems := check_judge(judge.judge, secrets, functions):
        raise InputError(*placed_under(problems, "config", "judge"))
    # A function's code decides verdicts as an evaluator's does, so it is part of the plan.
    code = target_spec(judge.judge, functions).fingerprint(secrets or Secrets({})) if judge.judge.python else None
    return BoundEvaluator(binding, judge, code and code.digest, judge.judge)


def check_judge(agent: Agent, secrets: Secrets | None, functions: Functions) -> list[Problem]:
    return check_asked(agent, "judge", as_case("", ""), secrets, functions)


class _JudgeClient:
    """Calls one judge. Where the agent's outage would stop the run, a judge's only has it left alone for a time."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._totals = RunTotals()
        self._outage: Attempt | None = None
        self._outage_ends = 0.0

    async def ask(self, case: Case, ids: AttemptIds) -> tuple[AttemptResult, Usage | None]:
        """Gives the last attempt, and the tokens of all that were made."""
        if self._outage and time.monotonic() < self._outage_ends:
            return AttemptResult(self._outage, None), None
        spent: list[Usage] = []

        async def back_off(failed: AttemptResult, secs: float) -> bool:
            spent.append(failed.attempt.usage)
            return await asyncio.sleep(secs, True)

        result = await self._caller.attempt_with_retries(case, lambda: ids, back_off)
        assert result is not None
        self._totals.add(result.attempt)
        if OutageRule().check(self._totals):
            self._outage, self._outage_ends = result.attempt, time.monotonic() + MAX_BACKOFF_SECS
        return result, sum(spent, result.attempt.usage)


class Judges:
    def __init__(
        self,
        defaults: Defaults,
        secrets: Secrets,
        concurrency: int,
        opened: AsyncExitStack,
        functions: Functions,
        budget: RunBudget | None,
    ) -> None:
        self._functions = functions
        self._budget = budget
        self._defaults = defaults
        self._secrets = secrets
        self._concurrency = concurrency
        self._opened = opened
        self._clients: dict[str, _JudgeClient] = {}
        self._opening = asyncio.Lock()

    async def ask(self, judge: Judge, case: Case, actual: AgentOutput, ids: AttemptIds) -> Evaluation:
        handed = actual if judge.can_do_without_calls(actual) else guarded(actual)
        try:
            question = judge.question(case, handed, ids)
        except Exception:  # Writing JSON wraps the error that an unknown field raises.
            if not unknown_field_error(handed):
                raise
        if lack := unknown_field_error(handed):
            return lack
        if isinstance(question, Finding):
            return Evaluation([question])
        client = await self._client_of(judge.judge)
        (attempt, answer), usage = await client.ask(as_case(case.id, question), ids)
        evaluation = (
            _unanswered(attempt, judge.judge) if answer is None else Evaluation([judge.finding(case, actual, answer)])
        )
        evaluation.judge_usage = usage
        return evaluation

    async def _client_of(self, agent: Agent) -> _JudgeClient:
        """Bindings with the same `judge` block share a client, and so its rate caps."""
        key = agent.model_dump_json()
        async with self._opening:
            if key not in self._clients:
                agent = agent.unwrapping_fences()
                opening = open_caller(
                    agent, self._defaults, self._secrets, self._concurrency, self._functions, budget=self._budget
                )
                self._clients[key] = _JudgeClient(await self._opened.enter_async_context(opening))
        return self._clients[key]


def _unanswered(attempt: Attempt, judge: Agent) -> Evaluation:
    reason = f"the judge gave no answer: {attempt.error}"
    if attempt.error_body is None:
        return errored(reason)
    if judge.python:
        return errored(reason, detail=as_text(attempt.error_body))
    return errored(reason, detail=f"The judge's server said: {shorten(as_text(attempt.error_body), 600)}")
