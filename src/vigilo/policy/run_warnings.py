"""Warnings that only a finished run can give. They are worked out from its document, so every report has them."""

from functools import reduce
from operator import getitem

from vigilo.model.run import RunDocument, is_recorded
from vigilo.policy.wording import counted

OWN_GATE_NOT_JUDGED = "The run's own gate is not judged here."
"""A comparison that finds no regression says this, so that it does not read as if the run had passed."""


def result_warnings(run: RunDocument) -> list[str]:
    summary, found = run.summary, []
    if summary.web_page_count:
        remedy = "Check that `http.url` is the agent's, and that no sign-in page stands before it."
        if is_recorded(run):
            remedy = "Check that each `reply` was recorded from the agent, and not from a page that stood before it."
        elif run.profile_snapshot["agent"].get("python"):
            remedy = "Check that the function does not pass on a sign-in or error page."
        found.append(
            f"A whole web page was graded as the reply in {counted(summary.web_page_count, 'execution')}. {remedy}"
        )
    if summary.restarted_attempt_count:
        found.append(
            f"The agent's process ended or stalled, so {counted(summary.restarted_attempt_count, 'attempt')} began "
            "again. Look for a crash, a lack of memory, or a blocking call in an `async def`."
        )
    for error, count in summary.failed_teardowns.items():
        found.append(f"After {counted(count, 'attempt')}, {error}. What was set up for them may still be there.")
    for key in summary.empty_paths:
        written = reduce(getitem, key.split("."), run.profile_snapshot["agent"]["response"])
        path = written["path"] if isinstance(written, dict) else written
        found.append(f"`agent.response.{key}` found nothing in any reply. Check its path, `{path}`.")
    if (
        run.baseline
        and run.comparison
        and run.baseline.vigilo_version != run.vigilo_version
        and not run.baseline.rescore
    ):
        found.append(
            f"The baseline was scored by Vigilo {run.baseline.vigilo_version}, and this run by {run.vigilo_version}. "
            "A corrected built-in can change a verdict, and so can a reply that is read differently. "
            "`vigilo run rescore` applies the built-ins to the baseline, but does not parse its replies again: "
            "only a new baseline rules out both."
        )
    return found


def input_warnings(run: RunDocument) -> list[str]:
    """Gives the run's other warnings, which are about its files."""
    own = result_warnings(run)
    return [warning for warning in run.warnings if warning not in own]
