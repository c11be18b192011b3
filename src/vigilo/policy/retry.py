"""When an attempt is made again, and which findings `run retry` keeps."""

from typing import NamedTuple

from vigilo.model.attempt import Attempt, FailureKind
from vigilo.model.finding import Evaluation

MAX_BACKOFF_SECS = 30.0


class RetryDecision(NamedTuple):
    retry: bool
    wait_secs: float = 0.0


def decide_retry(attempt: Attempt, max_attempts: int, jitter: float, first_secs: float) -> RetryDecision:
    """Only a failure is tried again, never a bad answer. An empty account will not be filled by waiting."""
    if attempt.status == "completed" or attempt.number >= max_attempts:
        return RetryDecision(False)
    if is_locked_out(attempt) or met_spending_cap(attempt) or root_kind(attempt) == "rejected":
        return RetryDecision(False)
    return RetryDecision(True, backoff_secs(attempt.number, jitter, first_secs))


def root_kind(attempt: Attempt) -> FailureKind | None:
    """Gives how the call failed, whether it was the agent's, a step's or the simulated user's."""
    return attempt.cause_kind or attempt.error_kind


def is_locked_out(attempt: Attempt) -> bool:
    """Whether the provider will answer no call until someone sees to the account."""
    return root_kind(attempt) in ("quota", "invalid_key")


def met_spending_cap(attempt: Attempt) -> bool:
    return root_kind(attempt) == "spending_cap"


def backoff_secs(failures: int, jitter: float, first_secs: float) -> float:
    """The wait after the nth failure. `jitter`, from 0 to 1, adds up to a quarter, and the cap holds regardless."""
    doubled = first_secs * 2.0 ** min(failures - 1, 16)
    return min(doubled, MAX_BACKOFF_SECS / 1.25) * (1 + jitter / 4)


def stands(earlier: Evaluation) -> bool:
    """Whether a binding has had its say on a reply. Asking it again would re-roll that, so only errors are redone."""
    findings = earlier.findings
    has_judged = any(each.score is not None or each.status == "failed" for each in findings)
    return has_judged and all(each.status != "error" for each in findings)


def with_earlier_failures(redone: Evaluation, earlier: Evaluation) -> Evaluation:
    """A binding that both failed and errored is asked again, and that must not lift its failure."""
    if all(each.status != "failed" for each in redone.findings):
        redone.findings += [each for each in earlier.findings if each.status == "failed"]
    return redone
