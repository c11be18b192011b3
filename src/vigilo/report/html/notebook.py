"""A run as a piece of HTML for a notebook's cell: the verdict, and a few failures of each cause."""

from vigilo.report.case_summary import caption
from vigilo.report.first_difference import narrowed_fields
from vigilo.report.html.rendering import environment
from vigilo.report.run_summary import failure_groups
from vigilo.report.view import RunView

_CAUSES = 5
_EXAMPLES_PER_CAUSE = 3
_VALUE_CHARS = 300


def notebook_html(view: RunView) -> str:
    """It has no script and no style sheet, which would reach the rest of the notebook."""
    run = view.document
    groups = [
        (cause, [(caption(each, run), narrowed_fields(each, _VALUE_CHARS)) for each in examples])
        for cause, examples in failure_groups(view, run.summary.causes[:_CAUSES], _EXAMPLES_PER_CAUSE, ())
    ]
    return environment().get_template("notebook.html").render(view=view, run=run, groups=groups, limit=_VALUE_CHARS)
