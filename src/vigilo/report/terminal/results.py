"""`run results`: every failure in brief, or one case in full."""

from collections.abc import Sequence
from typing import TextIO

from vigilo.model.attempt import Attempt
from vigilo.model.execution import Execution
from vigilo.model.jsonvalue import Json, as_text, dump
from vigilo.model.output import spell_call
from vigilo.policy.redaction import is_redacted
from vigilo.policy.scoring.explanation import explain
from vigilo.policy.scoring.verdict import deciding_finding
from vigilo.policy.wording import binding_name, counted, format_duration, format_score
from vigilo.report.case_summary import caption, field, paths_in_place_of, spell_check
from vigilo.report.review.summary import spell_label
from vigilo.report.run_summary import excuse_for, next_steps, results_command
from vigilo.report.terminal.page import Page, Styled
from vigilo.report.terminal.summary import print_case_fields, print_identity, print_steps, print_verdict
from vigilo.report.text import one_line
from vigilo.report.timeline import TimelineRow, timeline
from vigilo.report.view import RunView, faulty_executions

MARKS = {
    "passed": Styled("passed", "pass"),
    "failed": Styled("FAILED", "fail"),
    "error": Styled("ERROR", "error"),
    "skipped": Styled("skipped", "faint"),
    None: Styled("not checked", "pending"),
}
_COMPACT_JSON = 60
_BAR_WIDTH = 24


def print_results(view: RunView, out: TextIO) -> None:
    page, first = Page(out), None
    print_identity(page, view)
    for execution in faulty_executions(view):
        first = first or execution
        page.gap()
        page.text(Styled(caption(execution, view.document), "strong"), lead=[MARKS[execution.verdict], "  "])
        _print_excuse(page, view, execution)
        page.text(one_line(execution.cause or _uncounted_fault(execution)), indent=2)
        print_case_fields(page, execution, indent=2, lines=4)
    print_verdict(page, view)
    print_steps(page, [step for step in next_steps(view, first) if step.command != results_command(view)])


def _print_excuse(page: Page, view: RunView, execution: Execution) -> None:
    if excuse := excuse_for(execution, view.document):
        page.text(one_line(f"Known failure, {excuse}"), indent=2)


def _uncounted_fault(execution: Execution) -> str:
    if (finding := deciding_finding(execution)) is None:
        return ""
    what = "Not scored" if finding.status == "error" else "Failed, with no score,"
    return f"{what} by {binding_name(finding.binding_id)}: {finding.reason or 'it gave no reason'}"


def print_case(view: RunView, executions: Sequence[Execution], out: TextIO) -> None:
    """Nothing is shortened. A case's trials share one copy of its input."""
    page, case_id = Page(out), None
    print_identity(page, view)
    for execution in executions:
        if execution.case_id != case_id:
            case_id = execution.case_id
            _print_case_itself(page, execution)
        if view.document.trials > 1:
            page.gap()
            page.line(Styled(f"--- Trial {execution.trial}: ", "strong"), MARKS[execution.verdict])
        _print_reply(page, execution.actual)
        _print_attempts(page, execution.attempts)
        _print_findings(page, execution)
        defaults = view.document.profile_snapshot["defaults"]
        page.heading("Scoring")
        for step in explain(execution, defaults["min_execution_score"], defaults["fail_on_any_blocking_failure"]):
            page.text(one_line(step), indent=2)
        _print_excuse(page, view, execution)
        if execution.labels:
            page.heading("Labels")
        for label in execution.labels:
            page.text(spell_label(label), indent=2)


def _print_case_itself(page: Page, execution: Execution) -> None:
    page.heading(f"Case {one_line(execution.title)}")
    tags = execution.tags if is_redacted(execution.tags) else ", ".join(execution.tags) or None
    rows = {"id": execution.case_name and execution.case_id, "task": execution.task_type or None}
    rows |= {"groups": execution.profile_group_id or None, "tags": tags, "input": execution.input_payload}
    rows |= {"expected": execution.expected_output, "context": execution.case_context or None}
    _print_values(page, rows | {"user": execution.case_user, "metadata": execution.case_metadata or None})


def _print_reply(page: Page, actual: Json) -> None:
    if actual is None:
        return
    if is_redacted(actual):
        page.heading("Reply")
        page.text(_value(actual), indent=2)
        return
    if actual["trace"]:
        page.heading("Transcript")
        page.table(map(_event, actual["trace"]))
    page.heading("Reply")
    metadata = dict(actual["metadata"])
    rows = [("reasoning", metadata.pop("reasoning", None)), ("text", actual["text"])]
    rows.append(("structured", actual["structured"]))
    for call in actual["tool_calls"]:
        rows += [("tool call", spell_call(call)), ("  result", call.get("result"))]
    rows += [("retrieved", item) for item in actual["retrieved"]]
    rows.append(("end state", actual.get("state")))
    if all(value is None for _, value in rows):
        rows.append(("raw", actual["raw"]))
    if isinstance(usage := metadata.get("usage"), dict):
        metadata["usage"] = ", ".join(f"{key} {count}" for key, count in usage.items() if count is not None) or None
    rows += [(one_line(key, 24), value) for key, value in metadata.items()]
    page.table([(Styled(label, "faint"), _value(value)) for label, value in rows if value is not None])
    if spans := actual.get("spans"):
        page.heading("Spans")
        page.table(map(_span, timeline(spans)), right=(1,))


def _span(row: TimelineRow) -> tuple[Styled, str, Styled]:
    start = min(round(row.start * _BAR_WIDTH), _BAR_WIDTH - 1)
    bar = ("." * start + "#" * max(1, round(row.length * _BAR_WIDTH))).ljust(_BAR_WIDTH, ".")[:_BAR_WIDTH]
    name, error = "| " * row.depth + one_line(row.span["name"]), row.span["error"]
    shown = Styled(name) if error is None else Styled(f"{name}: {error or 'failed'}", "fail")
    return Styled(bar, "faint"), format_duration(row.span["duration_ms"]), shown


def _event(event: Json) -> tuple[Styled, Styled]:
    """An agent may report a trace of any shape."""
    match event:
        case {"kind": "tool_call", "name": name, "payload": payload}:
            return Styled("tool call", "faint"), Styled(spell_call({"name": name, "arguments": payload}))
        case {"kind": str(kind), "payload": payload}:
            source = f"{event['name']}: " if event.get("name") else ""
            return Styled(one_line(kind.replace("_", " "), 16), "faint"), Styled(source + as_text(payload))
    return Styled("event", "faint"), Styled(as_text(event))


def _print_attempts(page: Page, attempts: list[Attempt]) -> None:
    if attempts:
        page.heading("Attempts")
    for attempt in attempts:
        parts = [attempt.error or "replied"]
        parts += [] if attempt.latency_ms is None else [format_duration(attempt.latency_ms)]
        parts += [f"throttled {counted(attempt.throttled_count, 'time')}"] if attempt.throttled_count else []
        parts += [f"restarted {counted(attempt.restart_count, 'time')}"] if attempt.restart_count else []
        page.text(one_line(", ".join(parts)), indent=2, lead=[f"{attempt.number}. "])
        _print_values(page, {"response": attempt.error_body}, indent=5)
        _print_values(page, {"afterwards": attempt.teardown_error, "response": attempt.teardown_error_body}, indent=5)


def severity_trait(severity: str | None) -> str | None:
    return None if severity in (None, "none") else f"{severity} severity"


def _print_findings(page: Page, execution: Execution) -> None:
    if execution.evaluator_results:
        page.heading("Findings")
    for result in execution.evaluator_results:
        traits = [result.dimension, *(["blocking"] if result.blocking else [])]
        traits += [] if result.score is None else [f"score {format_score(result.score)}"]
        traits += filter(None, (severity_trait(result.severity), result.failure_category))
        mark = MARKS[result.status]
        title = f"{binding_name(result.binding_id)} ({', '.join(traits)})"
        page.text(one_line(title), indent=2, lead=[mark, " " * (9 - len(mark.text))])
        print_evidence(page, result.reason, result.evidence, indent=11, check=spell_check(execution, result))


def print_evidence(page: Page, reason: str | None, evidence: Json, *, indent: int, check: str | None = None) -> None:
    if listed := paths_in_place_of(evidence):
        _print_values(page, {"check": check, "reason": reason}, indent=indent)
        for each in listed:
            page.text(Styled(each["path"], "strong"), indent=indent)
            for side, style in (("expected", "pass"), ("actual", "fail")):
                shown = Styled(dump(each[side]), style) if side in each else Styled("(nothing)", "faint")
                page.text(shown, indent=indent + 2, lead=[Styled(f"{side:<10}", "faint")])
        return
    spread = isinstance(evidence, dict) and not is_redacted(evidence) and "reason" not in evidence
    _print_values(
        page, {"check": check, "reason": reason, **(evidence if spread else {"evidence": evidence})}, indent=indent
    )


def _print_values(page: Page, values: dict[str, Json], indent: int = 2) -> None:
    rows = [(Styled(one_line(key, 24), "faint"), _value(value)) for key, value in values.items() if value is not None]
    page.table(rows, indent=indent)


def _value(value: Json) -> Styled:
    shown = field("", value)
    text, is_note = shown.text, shown.is_note
    if isinstance(value, dict | list) and not is_note and len(text) > _COMPACT_JSON:
        text = dump(value, indent=2)
    return Styled(text, "faint" if is_note else None)
