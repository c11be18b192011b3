"""Lists and descriptions: `run list`, `run validate`, and `evaluators list`, `show` and `test`."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TextIO

from vigilo.evaluators.description import Description, settings
from vigilo.model.finding import Evaluation
from vigilo.model.run import Coverage, RunDocument, Stall
from vigilo.policy.wording import binding_name, counted, format_score
from vigilo.report.run_summary import profile_title, run_state, selection_notices
from vigilo.report.terminal.page import Cell, Page, Styled
from vigilo.report.terminal.results import MARKS, print_evidence, severity_trait
from vigilo.report.terminal.summary import name, print_notices
from vigilo.report.text import one_line


def print_runs(documents: Sequence[RunDocument], out: TextIO, stalls: Mapping[str, Stall | None]) -> None:
    """`stalls` is by run id."""
    page = Page(out)
    if not documents:
        page.line("No runs yet. `vigilo run test` makes one.")
        return
    rows: list[list[Cell]] = [[Styled(title, "faint") for title in ("RUN", "STARTED", "RESULT", "PASSED", "NAME")]]
    for run in documents:
        tone, word = run_state(run, stalls.get(run.run_id))
        started = datetime.fromisoformat(run.created_at).astimezone().strftime("%Y-%m-%d %H:%M")
        passed = f"{run.passed_execution_count:,}/{run.expected_execution_count:,}"
        marks = [*(["filtered"] if run.filter else []), *([run.kind] if run.source_run_id else [])]
        title = name(run.label or run.profile.profile_id) + (f" ({', '.join(marks)})" if marks else "")
        rows.append([run.short_id, started, Styled(word.lower(), tone), passed, title])
    page.table(rows, indent=0, right=[3], wraps=False)


def print_coverage(coverage: Coverage, out: TextIO) -> None:
    page = Page(out)
    for group in coverage.groups:
        page.gap()
        count = counted(group.case_count, "case")
        page.line(Styled(f"Group {group.id}", "strong"), "  ", Styled(count, None if group.case_count else "error"))
        page.table(
            (name(binding_name(each.id)), one_line(each.dimension) + (", blocking" if each.blocking else ""))
            for each in group.evaluators
        )
    if coverage.check_case_counts:
        page.heading("Checks")
        page.table(
            (name(binding_name(check)), counted(count, "case")) for check, count in coverage.check_case_counts.items()
        )
    if coverage.rule_case_counts:
        page.heading("Gate rules")
        page.table(
            (name(rule), counted(count, "case") if count else Styled("matches no case, so it will fail", "fail"))
            for rule, count in coverage.rule_case_counts.items()
        )
    whole = coverage.dataset.case_count
    print_notices(page, selection_notices(coverage.filter, coverage.overrides, coverage.case_count, whole))
    size = counted(coverage.case_count, "case")
    if coverage.trials > 1:
        size += f", {coverage.trials} trials each ({coverage.expected_execution_count:,} executions)"
    if coverage.paired_case_count is not None:
        size += f", {coverage.paired_case_count:,} of them paired with the baseline"
    profile = f"Profile {title}" if (title := profile_title(coverage.profile)) else "The profile"
    page.gap()
    page.text(one_line(f"{profile} covers {size}. The agent was not called."), lead=[Styled("VALID", "pass"), "  "])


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
        print_evidence(page, finding.reason, finding.evidence, indent=2)
    if evaluation.extra:
        page.gap()
        print_evidence(page, None, {key: value for key, value in evaluation.extra.items() if value}, indent=0)
