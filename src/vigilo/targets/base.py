"""The interface between an attempt and whatever answers it."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

from vigilo.model.attempt import FailureKind
from vigilo.model.case import AttemptIds, Case
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json, JsonObject, as_text
from vigilo.model.output import AgentOutput, ToolCall
from vigilo.model.profile import Agent, Defaults
from vigilo.support.secrets import Secrets

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from contextvars import Context

    from vigilo.targets.python.function import Function
    from vigilo.targets.python.source import Source

TokenCounts: TypeAlias = tuple[int | None, int | None]
"""Input and output tokens. A count that the reply did not report is None."""

OWN_CONFIG_KEYS = ("request_format", "system_prompt", "user_template", "body", "conversation")
"""These keys of `agent.config` instruct Vigilo, and are no parameter of a model."""


@dataclass(slots=True)
class Meter:
    """What the calls of one attempt have taken so far. A target adds to it as it goes, so failed calls count too."""

    latency_ms: float = 0.0
    throttled_count: int = 0
    throttled_secs: float = 0.0
    answered_calls: int = 0
    tokens: list[TokenCounts] = field(default_factory=list)
    """A target adds those of failed calls. Those of a reply are added for it."""
    http_status: int | None = None
    is_web_page: bool = False
    is_timed: bool = True
    """A target that calls nothing clears this, and the attempt then has no latency."""

    def count_failed_call(self, *reports: TokenCounts) -> None:
        """What a failed call does not report counts as zero. Several reports are running totals."""
        input_tokens, output_tokens = (max(count or 0 for count in counts) for counts in zip(*reports, strict=True))
        if input_tokens or output_tokens:
            self.tokens.append((input_tokens, output_tokens))


@dataclass(slots=True)
class Turn:
    """What one call is built from. A target must never pass on the case's `expected`."""

    case: Case
    ids: AttemptIds
    meter: Meter = field(default_factory=Meter)
    messages: list[Json] | None = None
    """In a conversation, these are all messages up to now. Outside one, this is None."""
    text: str = ""
    """In a conversation, this is the user's latest text."""
    previous: Json = None
    """The body of the attempt's last reply."""
    state: JsonObject = field(default_factory=dict)
    """A target keeps here what it must remember between the calls of one attempt."""
    setup: Json = None
    """What the environment's `setup` step returned."""
    traceparent: str | None = None
    before_sending: Callable[[], Awaitable[None]] | None = None
    """A target that has kept the call waiting awaits this, which may raise CallError."""

    @property
    def chat(self) -> list[Json]:
        """The messages so far, in or outside a conversation, ending with the user's."""
        return MessageFormat().opening(self) if self.messages is None else self.messages

    def variables(self) -> JsonObject:
        """All that a request's templates may see."""
        case, ids = self.case, self.ids
        names = {
            "input": case.input,
            "context": case.context,
            "metadata": case.metadata,
            "tags": case.tags,
            "id": case.id,
            "trial": ids.trial,
            "run_id": ids.run_id,
            "execution_id": ids.execution_id,
            "attempt_id": ids.attempt_id,
            "previous": self.previous,
            "setup": self.setup,
        }
        return names if self.messages is None else names | {"turn": self.text, "messages": self.messages}

    @property
    def user_text(self) -> str:
        """What the user says in this call."""
        return self.text if self.messages is not None else opening_text(self.case)


@dataclass(slots=True)
class Reply:
    """What one call answered. Only `output` is required."""

    output: AgentOutput
    message: Json = None
    """A chat reply's message is kept as the provider sent it, to go back in the history."""
    requests: list[ToolCall] = field(default_factory=list)
    """These of the output's tool calls wait for a result. The provider has run any others itself."""
    call_ids: list[Json] = field(default_factory=list)
    """The provider gave these ids to `requests`."""
    earlier_messages: list[tuple[int, str]] = field(default_factory=list)
    """What the agent said before `output.text`, each with the number of tool calls that it had made by then."""
    tokens: TokenCounts = (None, None)
    first_token_ms: float | None = None
    """A streamed reply took this long to bring its first text or tool call."""
    empty_paths: list[str] = field(default_factory=list)
    """The paths under these keys of `agent.response` found nothing."""


class CallError(Exception):
    """Ends an attempt. The message is in Vigilo's own words, and what the target said goes in `body`."""

    def __init__(self, kind: FailureKind, message: str, body: Json = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.body = body
        self.cause_kind: FailureKind | None = None
        self.http_status: int | None = None
        """These two are of the call that failed, if that was not the agent's."""


class ToolAnswer(NamedTuple):
    call_id: str
    content: str
    is_error: bool


class MessageFormat:
    """Writes a conversation's history in the form that a target takes. This one is plain roles and texts."""

    answers_tools = False
    """Whether the target waits for the results of its tool calls, which `tool_messages` must then write."""

    def opening(self, turn: Turn) -> list[Json]:
        """Gives the messages of a case that has no `turns`."""
        messages = input_field(turn.case, "messages")
        return list(messages) if isinstance(messages, list) else [self.user_message(turn)]

    def user_message(self, turn: Turn) -> Json:
        return {"role": "user", "content": turn.user_text}

    def assistant_messages(self, reply: Reply) -> list[Json]:
        output = reply.output
        answer = output.structured if output.text is None else output.text
        return [{"role": "assistant", "content": "" if answer is None else as_text(answer)}]

    def tool_messages(self, answers: list[ToolAnswer]) -> list[Json]:
        return [{"role": "tool", "tool_call_id": answer.call_id, "content": answer.content} for answer in answers]


class Target(Protocol):
    """Something that answers: the agent under test, or a judge."""

    message_format: MessageFormat

    async def call(self, turn: Turn) -> Reply:
        """Makes one call, and adds its time to `turn.meter`. Raises CallError if no whole answer comes."""


class TargetLease(AbstractAsyncContextManager[Any, None], Protocol):
    """Keeps the calls of one attempt in one process, while it is entered."""

    was_interrupted: bool
    """The attempt was lost through no fault of its own, and is to be made again under this same lease."""


@runtime_checkable
class LeasedTarget(Protocol):
    """A target whose attempts share a process, and so can be lost with it."""

    def for_attempt(self, case: Case, leases: dict[object, Any]) -> Target:
        """Adds its TargetLease to the attempt's `leases`, unless another target of the same process has."""


class GivenFunction(NamedTuple):
    """An agent in the caller's own process."""

    reference: str
    function: Callable[..., object]
    context: "Context"
    loop: "AbstractEventLoop | None"
    """An async function runs on this, since what it closes over may belong to it."""


class Program(NamedTuple):
    """The functions that share a process, so that an environment's steps see what the agent keeps in memory."""

    agent: str | None
    steps: tuple[str, ...] = ()
    environ: tuple[tuple[str, str], ...] = ()
    """These variables are set for it."""

    @property
    def references(self) -> list[str]:
        return [*filter(None, [self.agent]), *self.steps]


@dataclass(slots=True)
class Functions:
    """Says where a run's Python functions are, and keeps those that were imported."""

    folder: Path = Path()
    """A new run's functions are named relative to this."""
    given: GivenFunction | None = None
    folders: dict[str, list[str]] = field(default_factory=dict)
    """For each function, this has the folder that it was named from and the one that it works in."""
    fingerprints: Mapping[str, str] | None = None
    """A stored run began with these, and no other code is imported for it."""
    allowed: Sequence[str] | None = None
    """A worker imports only these, from its own files."""
    sources: "dict[str, tuple[Source, Path]]" = field(default_factory=dict)
    """Each function's code is read once. Beside it is the folder that it works in."""
    loaded: "dict[Program, Function | tuple[Problem, ...]]" = field(default_factory=dict)

    def close(self) -> None:
        """Ends the processes that no run has taken."""
        for function in self.loaded.values():
            if not isinstance(function, tuple):
                function.close()


class Fingerprint(NamedTuple):
    """What `resume` and `retry` hold fixed about a target, beyond the profile's text."""

    key: str
    """Tells this target from the run's others."""
    digest: str
    if_changed: Problem


class TargetSpec(ABC):
    """An `agent` block of one kind. It checks the block without calling anything, and opens it as a Target."""

    def __init__(self, agent: Agent) -> None:
        """The constructor must not raise, however faulty the block is."""
        self.agent = agent

    @abstractmethod
    def open(
        self, defaults: Defaults, secrets: Secrets, concurrency: int
    ) -> AbstractAsyncContextManager[Target | LeasedTarget]:
        """Gives the target for a block that has no problems. Up to `concurrency` calls will be under way at once."""

    @abstractmethod
    def fingerprint(self, secrets: Secrets) -> Fingerprint:
        """Raises InputError if it cannot be taken."""

    @abstractmethod
    def problems(self, secrets: Secrets | None) -> Iterable[Problem]:
        """Gives paths relative to the block. Without `secrets`, the environment is not looked at."""

    def warnings(self) -> Iterable[Problem]:
        return ()

    def learn_secrets(self, secrets: Secrets) -> None:  # noqa: B027 (not every target has any)
        """Tells `secrets` of each credential that a call would use. Raises nothing."""

    def message_format(self) -> MessageFormat | None:
        """Gives None if the block is too faulty to try a case on, with `case_problems` or `rehearse`."""
        return MessageFormat()

    def carries_tool_calls(self) -> bool:
        """Whether a reply has a place for them, without `response.tool_calls`."""
        return True

    def has_several_messages(self) -> bool:
        """Whether one reply may hold several of the assistant's messages."""
        return False

    def case_problems(self, case: Case) -> Iterable[Problem]:
        """Gives paths relative to the case."""
        return ()

    def rehearse(self, turns: Iterable[Turn]) -> None:  # noqa: B027 (not every target can fail to build a request)
        """Builds the request for each turn, and sends none. Raises RequestError."""


def input_field(case: Case, name: str) -> Json:
    return case.input.get(name) if isinstance(case.input, dict) else None


def has_later_turns(case: Case) -> bool:
    return bool(case.user or input_field(case, "turns"))


def opening_text(case: Case) -> str:
    for name in ("user_message", "prompt"):
        if (value := input_field(case, name)) is not None:
            return as_text(value)
    return as_text(case.input)
