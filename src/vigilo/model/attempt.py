"""One try at getting a reply from an agent, and the tokens that it took."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from vigilo.model.jsonvalue import Json

FailureKind: TypeAlias = Literal[
    "unreachable",  # a refused connection, or a DNS or TLS failure
    "timeout",
    "connection",  # broken once made
    "http_status",
    "throttled",  # back-pressure outlasted `max_throttled_secs`
    "quota",
    "invalid_key",
    "rejected",  # the server says that the same request would fail again
    "bad_reply",
    "bad_request",  # the request could not be built from this case
    "exception",  # a Python agent raised one, or its process ended
    "environment",  # its `setup` or `inspect` step failed
    "simulated_user",
    "trace",  # its spans did not come whole
    "spending_cap",  # the run reached `--max-spend` before one of its calls
]


@dataclass(slots=True)
class Usage:
    """Tokens spent on calls. None means that some reply did not say, or for `cost` that there is no pricing."""

    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        inputs, outputs, cost = other.input_tokens, other.output_tokens, other.cost
        return Usage(
            None if self.input_tokens is None or inputs is None else self.input_tokens + inputs,
            None if self.output_tokens is None or outputs is None else self.output_tokens + outputs,
            None if self.cost is None or cost is None else self.cost + cost,
        )


@dataclass(slots=True, kw_only=True)
class Attempt:
    attempt_id: str
    number: int = 1
    """Counted from 1 within its execution."""
    status: Literal["completed", "failed"]
    latency_ms: float | None
    """Time spent in calls, as Vigilo measured it: no queueing, and no waiting out back-pressure. None if recorded."""
    first_token_ms: float | None = None
    """The longest that one of its streamed replies took to begin. None if it failed, or nothing was streamed."""
    http_status: int | None = None
    throttled_count: int = 0
    restart_count: int = 0
    """It was begun again this often, after the process of a Python agent ended or stalled under it."""
    error_kind: FailureKind | None = None
    cause_kind: FailureKind | None = None
    """How the step or the simulated user failed, if one of those did."""
    error: str | None = None
    """What went wrong, in Vigilo's own words, the same for the same cause. It holds no case or reply text."""
    error_body: Json = None
    """What the server said, which may be redacted."""
    usage: Usage = field(default_factory=Usage)
    simulated_user_usage: Usage = field(default_factory=Usage)
    teardown_error: str | None = None
    teardown_error_body: Json = None
    is_web_page: bool = False
    """The reply was a whole web page, as a wrong path or a sign-in gateway sends."""
    empty_paths: list[str] = field(default_factory=list)
    """The keys of `agent.response` whose paths found nothing in any reply of this attempt."""
