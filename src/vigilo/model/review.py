"""People's labels on replies, and what they say of a run's verdicts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

LabelValue: TypeAlias = Literal["pass", "fail"]

SAMPLE_COLUMNS = ("case", "trial", "input", "expected", "reply", "label", "note")
MAX_NOTE_CHARS = 10_000
MAX_REVIEWER_CHARS = 100


@dataclass(slots=True, kw_only=True)
class Label:
    label: LabelValue
    note: str | None
    reviewer: str | None
    created_at: str


def label_by(labels: Iterable[Label], reviewer: str | None) -> Label | None:
    return next((each for each in labels if each.reviewer == reviewer), None)


class Candidate(NamedTuple):
    """An execution that passed or failed, and so may be drawn for review."""

    position: int
    reply_id: str
    is_drawn: bool


@dataclass(slots=True, kw_only=True)
class Confusion:
    both_pass: int = 0
    both_fail: int = 0
    only_vigilo_pass: int = 0
    only_reviewer_pass: int = 0


@dataclass(slots=True, kw_only=True)
class Agreement:
    labelled_count: int
    """The labelled executions that Vigilo passed or failed."""
    agreement: float | None
    kappa: float | None
    """It is undefined where both sides gave one and the same answer throughout."""
    confusion: Confusion


@dataclass(slots=True, kw_only=True)
class BindingAgreement(Agreement):
    binding_id: str


@dataclass(slots=True, kw_only=True)
class LabelledExecution:
    position: int
    case_id: str
    case_name: str | None
    trial: int
    verdict: str | None
    label: LabelValue
    """It is `fail` if any of `labels` is."""
    labels: list[Label]

    @property
    def title(self) -> str:
        return self.case_name or self.case_id


@dataclass(slots=True, kw_only=True)
class Review(Agreement):
    """What `review show --json` prints."""

    run_id: str
    evaluators: list[BindingAgreement]
    pass_rate: float | None
    corrected_pass_rate: float | None
    corrected_interval: list[float] | None
    is_exact: bool
    drawn_count: int
    unlabelled_count: int
    """These are in the draw, and have no label yet."""
    used_count: int
    """The corrected rate rests on this many labelled executions."""
    disagreements: list[LabelledExecution]
    """On these the reviewers disagree with Vigilo."""
    disputed: list[LabelledExecution]
    """On these they disagree with one another."""
