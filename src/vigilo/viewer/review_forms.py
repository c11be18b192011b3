"""What the viewer's forms change. Each function stores one change, and gives the address to show next."""

from urllib.parse import parse_qsl, urlencode

from vigilo.loading.labels import checked_note
from vigilo.model.errors import InputError, Problem
from vigilo.model.review import Label
from vigilo.runner.commands.review import draw, secrets_of
from vigilo.store import reviews
from vigilo.store.engine.database import Store
from vigilo.support.timings import now
from vigilo.viewer.addresses import Query, read_choice, read_number, review_address
from vigilo.viewer.pages import stored_execution, stored_run
from vigilo.viewer.review_pages import ReviewProgress


def start_review(store: Store, form: Query, reviewer: str, run: str) -> str:
    """With a `size`, the draw is made or extended to it."""
    with store.reading() as db:
        document = stored_run(db, run)
    if size := read_number(form, "size", least=1):
        draw(store, document, size)
    with store.reading() as db:
        return ReviewProgress.of(db, document, reviewer).next_address()


def give_label(store: Store, form: Query, reviewer: str, run: str, position: str) -> str:
    """The `label` is `pass`, `fail`, or `none` to take one back. A form on a case's own page has `back`."""
    if not (label := read_choice(form, "label", ("pass", "fail", "none"))):
        raise InputError(Problem("the form has no label", "Go back, and choose Pass or Fail."))
    note = checked_note(form.get("note", "").replace("\r\n", "\n"))
    with store.reading() as db:
        document = stored_run(db, run)
        execution = stored_execution(db, document, int(position))
    note = secrets_of(document).scrub(note)
    if not execution.reply_id:
        raise InputError(Problem("this case has no reply to label"))
    with store.writing() as db:
        if label == "none":
            reviews.remove_label(db, execution.reply_id, reviewer)
        else:
            given = Label(label="pass" if label == "pass" else "fail", note=note, reviewer=reviewer, created_at=now())
            reviews.add_labels(db, [(execution.reply_id, given)])
    if (back := form.get("back")) is not None:
        return f"/runs/{document.run_id}/cases/{execution.position}?{urlencode(parse_qsl(back))}#labels"
    if label == "none":
        return review_address(document, execution.position)
    with store.reading() as db:
        return ReviewProgress.of(db, document, reviewer).next_address(execution.position, labelled=execution.position)
