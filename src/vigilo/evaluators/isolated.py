"""Evaluators that run in a child process: users' Python classes, and WebAssembly components."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeAlias, cast

from vigilo.evaluators.bound import ConfiguredEvaluator
from vigilo.evaluators.findings import errored, one_line, raised
from vigilo.evaluators.unknown import guarded, unknown_field_error
from vigilo.isolation.child import CallTimeoutError, ChildGoneError, LoadError, LoadTimeoutError, end_if_fork
from vigilo.model.case import AttemptIds, Case
from vigilo.model.finding import Evaluation
from vigilo.model.output import AgentOutput

if TYPE_CHECKING:
    from vigilo.evaluators.host import EvaluatorHost

Evaluate: TypeAlias = Callable[[Case, AgentOutput, AttemptIds], Evaluation]
"""Returns well-formed findings, as `findings.checked` makes them. Whatever it raises becomes an error finding."""


class IsolatedEvaluator(ConfiguredEvaluator):
    """Runs what `build` returns. `build` is called once in each child, and so must pickle."""

    def __init__(self, build: Callable[[], Evaluate]) -> None:
        self._factory = partial(_load, build)

    async def run(self, host: "EvaluatorHost", case: Case, actual: AgentOutput, ids: AttemptIds) -> Evaluation:
        try:
            return await host.children.submit(self._factory, case, actual, ids)
        except LoadError as error:
            return cast(Evaluation, error.details)
        except LoadTimeoutError as error:
            return errored(f"the evaluator {error} to load")
        except CallTimeoutError as error:
            return timed_out(error.secs)
        except ChildGoneError as error:
            return errored("the evaluator's process died", detail=f"It {error}.")
        except OSError as error:
            return errored("the evaluator's process could not be started", detail=one_line(error))


def timed_out(secs: float) -> Evaluation:
    remedy = "`defaults.evaluator_timeout_secs` sets the limit."
    return errored(f"the evaluator timed out after {secs:g} s", detail=remedy)


# The two functions below run in the child, where an exception still has its traceback.


def _load(build: Callable[[], Evaluate]) -> Evaluate:
    try:
        return partial(_evaluate, build())
    except BaseException as error:
        end_if_fork(error)
        raise LoadError(raised(error)) from None


def _evaluate(evaluate: Evaluate, case: Case, actual: AgentOutput, ids: AttemptIds) -> Evaluation:
    handed = guarded(actual)
    try:
        evaluation = evaluate(case, handed, ids)
    except BaseException as error:
        end_if_fork(error)
        evaluation = raised(error)
    return unknown_field_error(handed) or evaluation
