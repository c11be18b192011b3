"""The pages on which people label a run's draw, and see what their labels say."""

from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection

from vigilo.model.checks import JUDGE_REF
from vigilo.model.execution import Execution
from vigilo.model.jsonvalue import Json
from vigilo.model.limits import DEFAULT_DRAW_SIZE
from vigilo.model.run import RunDocument
from vigilo.policy.redaction import is_redacted
from vigilo.report.review.sample import transcript_of
from vigilo.store import reviews
from vigilo.store.engine.database import Store
from vigilo.store.read import records
from vigilo.viewer.addresses import Query, address, read_number, review_address
from vigilo.viewer.pages import LIMITS, TemplateResponse, stored_execution, stored_run, view_of

MAX_LISTED = 200


@dataclass(frozen=True, slots=True)
class ReviewProgress:
    """How far one reviewer has come through a run's draw."""

    run: RunDocument
    draw: list[int]
    left: list[int]

    @classmethod
    def of(cls, db: Connection, run: RunDocument, reviewer: str | None) -> Self:
        draw = reviews.draw_of(db, run.run_id)
        done = set(reviews.labelled_positions(db, run.run_id, reviewer)) if reviewer else set()
        return cls(run, draw, [position for position in draw if position not in done])

    @property
    def done_count(self) -> int:
        return len(self.draw) - len(self.left)

    def next_address(self, here: int | None = None, *, labelled: int | None = None) -> str:
        """Gives the address of the next case to label, or else of the results. Skipped cases come round last."""
        passed = set(self.draw[: self.draw.index(here) + 1] if here in self.draw else ())
        ahead = [each for each in self.left if each not in passed]
        page = next(iter(ahead), "results")
        return address(review_address(self.run, page), labelled=None if labelled is None else str(labelled))


def start_page(store: Store, given: Query, reviewer: str | None, run: str) -> TemplateResponse:
    with store.reading() as db:
        progress = ReviewProgress.of(db, stored_run(db, run), reviewer)
    return TemplateResponse("review_start.html", {"run": progress.run, "progress": progress, "size": DEFAULT_DRAW_SIZE})


def labelling_page(store: Store, given: Query, reviewer: str | None, run: str, position: str) -> TemplateResponse:
    """It has nothing from the findings, since a verdict that was seen first would sway the label."""
    if not reviewer:
        return start_page(store, given, reviewer, run)
    with store.reading() as db:
        progress = ReviewProgress.of(db, stored_run(db, run), reviewer)
        execution = stored_execution(db, progress.run, int(position))
        last = _last_labelled(db, progress.run, given)
    values = {"run": progress.run, "progress": progress, "execution": execution, "last": last, "limits": LIMITS}
    values |= {"criteria": _criteria(execution), "transcript": transcript_of(execution)}
    return TemplateResponse("review_case.html", values)


def results_page(store: Store, given: Query, reviewer: str | None, run: str) -> TemplateResponse:
    with store.reading() as db:
        progress = ReviewProgress.of(db, stored_run(db, run), reviewer)
        last = _last_labelled(db, progress.run, given)
    review = view_of(store, progress.run).review
    listed = [each.position for some in (review.disagreements, review.disputed) for each in some[:MAX_LISTED]]
    executions = {each.position: each for each in records.scan_at(store, progress.run.run_id, listed)}
    values = {"run": progress.run, "progress": progress, "last": last, "review": review, "executions": executions}
    return TemplateResponse("review_results.html", values | {"size": DEFAULT_DRAW_SIZE, "max_listed": MAX_LISTED})


def _last_labelled(db: Connection, run: RunDocument, given: Query) -> Execution | None:
    position = read_number(given, "labelled")
    return None if position is None else records.at(db, run.run_id, [position]).get(position)


def _criteria(execution: Execution) -> list[Json]:
    """Gives what the reply is held to, in the words of the suite: its checks, and its judges' rubrics."""
    found = []
    for binding in execution.evaluator_manifest:
        if "check" in binding:
            found.append(binding["check"])
        elif binding["ref"] == JUDGE_REF and not is_redacted(config := binding["config"]):
            found.append({"judge": config.get("rubric") or config.get("preset")})
    return [each for each in found if not is_redacted(each)]
