"""Which texts can name a run."""

from vigilo.model.errors import Problem

LATEST = "latest"
NO_BASELINE = "none"


def label_problem(label: object) -> Problem | None:
    """Gives what is wrong with a label, without a place."""
    if label in (LATEST, NO_BASELINE):
        return Problem(f"`{label}` has a meaning of its own", "Choose another label.")
    if not (isinstance(label, str) and label.strip() and label.isprintable()):
        return Problem(f"{label!r} is not a usable label", "Write one line of text.")
    return None
