"""The baseline that a reader is comparing with. Every mark, pair and reply of a baseline on a page comes from here."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from vigilo.model.comparison import ChangedCase, Comparison
from vigilo.model.errors import InputError, RunError
from vigilo.model.execution import Execution
from vigilo.model.jsonvalue import Json
from vigilo.model.output import PREVIEW_LENGTH, preview, spell_call
from vigilo.policy.redaction import is_redacted
from vigilo.report.case_summary import Field, reply_field
from vigilo.report.comparison_summary import baseline_preview, run_preview
from vigilo.report.first_difference import FITS_A_CELL, narrowed
from vigilo.report.html.listing import Links, case_titles
from vigilo.report.html.settings import ChangedSetting, changed_settings
from vigilo.report.html.tables import CaseRow, row_of
from vigilo.report.view import RunView


class ChangeKind(NamedTuple):
    label: str
    tone: str


CHANGES = {
    "newly-failing": ChangeKind("Newly failing", "failed"),
    "fewer-trials": ChangeKind("Passes less", "failed"),
    "newly-passing": ChangeKind("Newly passing", "passed"),
    "more-trials": ChangeKind("Passes more", "passed"),
    "still-failing": ChangeKind("Still failing", "neutral"),
    "still-passing": ChangeKind("Still passing", "neutral"),
}
"""The table lists them in this order."""


def change_of(baseline_passes: int, passes: int, trials: int) -> str:
    if passes == baseline_passes:
        return "still-passing" if passes == trials else "still-failing"
    if abs(passes - baseline_passes) == trials:
        return "newly-passing" if passes else "newly-failing"
    return "more-trials" if passes > baseline_passes else "fewer-trials"


class Pair(NamedTuple):
    """A case in both runs. Each position is that of the trial which shows the case best."""

    position: int
    passes: int
    baseline_position: int | None
    baseline_passes: int
    change: str
    kept: ChangedCase | None = None
    """This is what the run stored of the pair, if the comparison is its own."""

    @property
    def kind(self) -> ChangeKind:
        return CHANGES[self.change]


class Counterpart(NamedTuple):
    """One side of a pair, as the other side's page shows it."""

    pair: Pair
    run_name: str
    reply: Field
    cause: str | None
    execution: Execution | None
    """It is None if only the preview that the run kept is at hand."""
    is_baseline: bool = True

    @property
    def passes(self) -> int:
        return self.pair.baseline_passes if self.is_baseline else self.pair.passes

    @property
    def searched_values(self) -> Json:
        """Gives the reply as values, since a search must not match its JSON keys."""
        actual = self.execution and self.execution.actual
        return [actual.get(key) for key in ("text", "structured", "tool_calls")] if actual else self.reply.text

    @property
    def is_cut(self) -> bool:
        return self.execution is None and len(self.reply.text) >= PREVIEW_LENGTH


class PairSide(NamedTuple):
    passes: int
    actual: Field
    aside: Field | None
    link: str | None = None


class PairRow(NamedTuple):
    pair: Pair
    title: str
    asked: CaseRow | None
    baseline: PairSide
    run: PairSide


@dataclass(frozen=True)
class ChosenBaseline:
    view: RunView
    """This is the later run, with its comparison against this baseline."""
    base: RunView | None
    """It is None if the baseline cannot be read any more."""
    pairs: Mapping[str, Sequence[Pair]]
    """They are keyed by kind of change, and each list is in dataset order."""
    is_recorded: bool = False
    """The pairs are those that the run stored: the first changed cases of each kind, and no others."""

    @classmethod
    def recorded(cls, view: RunView) -> Self | None:
        """Gives the run's own baseline, if it has one."""
        if (comparison := view.document.comparison) is None:
            return None
        pairs = {
            change: [
                Pair(each.position, each.passes, each.baseline_position, each.baseline_passes, change, each)
                for each in cases
            ]
            for change, (cases, _) in _recorded(comparison).items()
        }
        return cls(view, view.baselines.find(comparison.baseline_run_id), pairs, is_recorded=True)

    @property
    def comparison(self) -> Comparison:
        assert self.view.document.comparison is not None
        return self.view.document.comparison

    @property
    def name(self) -> str:
        return (self.base and self.base.document.label) or self.comparison.baseline_run_id[:8]

    def listed(self, change: str = "") -> list[Pair]:
        return [pair for kind in CHANGES if change in ("", kind) for pair in self.pairs.get(kind, ())]

    def kinds(self) -> list[tuple[str, ChangeKind, int]]:
        """Gives each kind of change that is listed, with its name in an address and its number of pairs."""
        return [(change, kind, len(self.pairs[change])) for change, kind in CHANGES.items() if self.pairs.get(change)]

    def unlisted_count(self) -> int:
        """Gives the number of changed cases that did not fit in the run's own lists."""
        kinds = _recorded(self.comparison).values() if self.is_recorded else ()
        return sum(count - len(cases) for cases, count in kinds)

    def settings(self) -> list[ChangedSetting]:
        if self.base is None:
            return []
        return changed_settings(self.base.document.profile_snapshot, self.view.document.profile_snapshot)

    def pair_of(self, execution: Execution, *, in_baseline: bool = False) -> Pair | None:
        """Gives the pair of a case, from any of its trials in the run, or in the baseline."""
        by_number = self._by_baseline_number if in_baseline else self._by_number
        return by_number.get(execution.position // self.view.document.trials)

    @cached_property
    def _by_number(self) -> dict[int, Pair]:
        return {pair.position // self.view.document.trials: pair for pair in self.listed()}

    @cached_property
    def _by_baseline_number(self) -> dict[int, Pair]:
        trials = self.view.document.trials
        return {pair.baseline_position // trials: pair for pair in self.listed() if pair.baseline_position is not None}

    def counterparts(self, pairs: Sequence[Pair]) -> dict[int, Counterpart]:
        """Gives the baseline's side of each pair, by the pair's position."""
        found = self._baseline_executions(pairs)
        return {pair.position: self._counterpart(pair, found.get(pair.position)) for pair in pairs}

    def later_side(self, pair: Pair) -> Counterpart:
        """Gives the run's side of a pair, for the page of the baseline's case."""
        run, execution = self.view.document, self.view.executions.at([pair.position])[pair.position]
        name = run.label or run.short_id
        return Counterpart(pair, name, whole_reply(execution), execution.cause, execution, is_baseline=False)

    def _baseline_executions(self, pairs: Sequence[Pair]) -> dict[int, Execution]:
        found: dict[int, Execution] = {}
        if self.base is None or not pairs:
            return found
        # The baseline may be deleted while it is read, or its export be cut short. The previews then stand in.
        with suppress(InputError, RunError):
            at = self.base.executions.at(
                [each.baseline_position for each in pairs if each.baseline_position is not None]
            )
            for pair in pairs:
                if pair.kept and pair.baseline_position is None:
                    trials = self.base.executions.of_case(pair.kept.case_id)
                else:
                    trials = [at[pair.baseline_position]] if pair.baseline_position in at else []
                if execution := next((each for each in trials if _matches_preview(each, pair.kept)), None):
                    found[pair.position] = execution
        return found

    def _counterpart(self, pair: Pair, execution: Execution | None) -> Counterpart:
        if (kept := pair.kept) is None:
            reply = whole_reply(execution) if execution else Field("reply", "(the run was deleted)", "note")
            return Counterpart(pair, self.name, reply, execution.cause if execution else None, execution)
        # A rescored baseline has other verdicts than its stored executions, so the cause is the one that was kept.
        cause = kept.baseline_cause or (kept.cause if pair.change == "newly-passing" else None)
        reply = whole_reply(execution) if execution else baseline_preview("reply", kept)
        return Counterpart(pair, self.name, reply, cause, execution)

    def rows(
        self,
        pairs: Sequence[Pair],
        counterparts: Mapping[int, Counterpart],
        executions: Mapping[int, Execution],
        links: Links,
        baseline_links: Links | None = None,
    ) -> list[PairRow]:
        """`executions` are those of the run that have a page. Without `baseline_links`, the baseline has none."""
        cases = [pair.kept or executions[pair.position] for pair in pairs]
        titles, rows = case_titles(cases), []
        for pair, case in zip(pairs, cases, strict=True):
            other = counterparts[pair.position]
            if other.execution and baseline_links:
                before = _side(row_of(other.execution), other.passes, baseline_links)
            else:
                before = PairSide(other.passes, other.reply, Field("cause", other.cause) if other.cause else None)
            if isinstance(known := executions.get(pair.position, case), Execution):
                asked = row_of(known)
                after = _side(asked, pair.passes, links)
                replies = other.reply, whole_reply(known)
            else:
                asked, reply = None, run_preview("reply", known)
                has_failed = known.cause and pair.passes < self.view.document.trials
                after = PairSide(pair.passes, reply, Field("cause", known.cause or "") if has_failed else None)
                replies = other.reply, reply
            if not other.is_cut:
                before, after = _at_first_difference(before, after, *replies)
            rows.append(PairRow(pair, titles[case.case_id], asked, before, after))
        return rows


def whole_reply(execution: Execution) -> Field:
    """Gives all that a preview is cut from: the tool calls, and then the text or the JSON."""
    reply = reply_field("reply", actual := execution.actual)
    if reply.is_note or not actual.get("tool_calls") or not (actual.get("text") or actual.get("structured")):
        return reply
    return reply._replace(text="\n".join([*map(spell_call, actual["tool_calls"]), reply.text]))


def _recorded(comparison: Comparison) -> dict[str, tuple[list[ChangedCase], int]]:
    return {
        "newly-failing": (comparison.newly_failing, comparison.newly_failing_count),
        "fewer-trials": (comparison.fewer_trials, comparison.fewer_trials_count or 0),
        "newly-passing": (comparison.newly_passing, comparison.newly_passing_count),
        "more-trials": (comparison.more_trials, comparison.more_trials_count or 0),
    }


def _matches_preview(execution: Execution, kept: ChangedCase | None) -> bool:
    """A run in summary mode kept no preview, and so its report shows no more of its baseline than of itself."""
    if kept is None:
        return True
    if not (actual := execution.actual) or is_redacted(actual):
        return False
    return preview(actual.get("text"), actual.get("structured"), actual.get("tool_calls")) == kept.baseline_reply


def _side(row: CaseRow, passes: int, links: Links) -> PairSide:
    aside = Field("cause", row.why) if row.why else row.aside
    return PairSide(passes, row.actual, aside, links.case(row.execution.position))


def _at_first_difference(before: PairSide, after: PairSide, old: Field, new: Field) -> tuple[PairSide, PairSide]:
    """Where two long replies differ, their cells show the first difference, and not the same start twice."""
    is_long = min(len(old.text), len(new.text)) > FITS_A_CELL
    if not is_long or old.is_note or new.is_note or old.text == new.text:
        return before, after
    if max(len(before.actual.text), len(after.actual.text)) <= FITS_A_CELL and before.actual != after.actual:
        return before, after
    left, right = narrowed(old.text, new.text)
    return before._replace(actual=old._replace(text=left)), after._replace(actual=new._replace(text=right))
