"""What the terminal, the viewer and a run's reports all say of a review, in the same words."""

from vigilo.model.finding import reaches
from vigilo.model.review import Agreement, Label, Review
from vigilo.model.run import RunDocument
from vigilo.policy.wording import UNDEFINED, counted, format_interval, percent


def corrected_rate(review: Review) -> str | None:
    """Gives the rate with its grounds, as in `71% (95% interval 62% to 79%), from 50 labels drawn at random`."""
    if review.corrected_pass_rate is None:
        return None
    rate = percent(review.corrected_pass_rate)
    if review.is_exact:
        return f"{rate} exactly, since every verdict has a label"
    interval = format_interval(review.corrected_interval)
    return f"{rate} (95% interval {interval}), from {counted(review.used_count, 'label')} drawn at random"


def is_settled(review: Review) -> bool:
    """Tells whether there is a corrected rate that waits on no label, and so may stand as a figure by itself."""
    return review.corrected_pass_rate is not None and (review.is_exact or not review.unlabelled_count)


def is_overstated(review: Review) -> bool:
    """Tells whether the labels show that the run's own pass rate is too high."""
    interval, own = review.corrected_interval, review.pass_rate
    return interval is not None and own is not None and not reaches(interval[1], own)


def estimate_remark(review: Review, run: RunDocument) -> str | None:
    """Says why there is no corrected rate, or why it rests on only a part of the draw."""
    if run.status != "completed":
        return "The run did not complete, so it has no pass rate to correct."
    if review.is_exact:
        return None
    if not review.drawn_count:
        return "A corrected rate needs labels on a random draw, since cases that people picked would bias it."
    if review.unlabelled_count:
        waiting = f"{review.unlabelled_count:,} of the {review.drawn_count:,} drawn still lack a label"
        return f"{waiting}. The corrected rate uses the draw only up to the first of them."
    return None


def agreement_sentence(found: Agreement) -> str:
    if not found.labelled_count:
        return "No verdict has a label yet."
    agreed = found.confusion.both_pass + found.confusion.both_fail
    return (
        f"Reviewers agree with {agreed:,} of {counted(found.labelled_count, 'verdict')} ({percent(found.agreement)})."
    )


def format_kappa(kappa: float | None) -> str:
    return UNDEFINED if kappa is None else f"{round(kappa, 2) + 0.0:.2f}"


def spell_label(label: Label) -> str:
    """Gives text such as `fail by Ann: the sum is wrong`."""
    return label.label + (f" by {label.reviewer}" if label.reviewer else "") + (f": {label.note}" if label.note else "")
