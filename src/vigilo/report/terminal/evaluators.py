"""`evaluators list`, `show` and `test`."""

from collections.abc import Sequence
from typing import TextIO

from vigilo.evaluators.description import Description, settings
from vigilo.model.finding import Evaluation
from vigilo.policy.wording import format_score
from vigilo.report.terminal.page import Page, Styled
from vigilo.report.terminal.results import MARKS, print_grounds, severity_trait


def print_catalogue(descriptions: Sequence[Description], out: TextIO) -> None:
    page = Page(out)
    for origin in dict.fromkeys(each.origin for each in descriptions):
        page.heading(origin)
        page.table([(Styled(each.ref, "code"), each.summary) for each in descriptions if each.origin == origin])
    page.gap()
    page.line("See one's config with: ", Styled("vigilo evaluators show REF", "code"))


def print_description(description: Description, out: TextIO) -> None:
    page = Page(out)
    page.line(Styled(description.ref, "strong"), Styled(f"  ({description.origin})", "faint"))
    for paragraph in filter(None, description.doc.split("\n\n")):
        page.gap()
        page.text(" ".join(paragraph.split()))
    if found := settings(description.config_schema):
        page.heading("Config")
    for key, kind, required, default, about in found:
        note = "; required" if required else f"; default {default}" if default else ""
        page.text(Styled(f"({kind}{note})", "faint"), indent=2, lead=[Styled(key, "code"), " "])
        if about:
            page.text(about, indent=6)
    if description.example:
        page.heading("Example, with a reply that passes and one that fails")
        for line in description.example.splitlines():
            page.line(line, indent=2)


def print_evaluation(evaluation: Evaluation, out: TextIO) -> None:
    page = Page(out)
    for finding in evaluation.findings:
        page.gap()
        traits = [] if finding.score is None else [f"score {format_score(finding.score)}"]
        severity = severity_trait(finding.severity)
        traits += filter(None, ("blocking" if finding.blocking else None, severity, finding.failure_category))
        page.text(", ".join(traits), lead=[MARKS[finding.status], "  "])
        print_grounds(page, finding.reason, finding.evidence, indent=2)
    if evaluation.extra:
        page.gap()
        print_grounds(page, None, {key: value for key, value in evaluation.extra.items() if value}, indent=0)
