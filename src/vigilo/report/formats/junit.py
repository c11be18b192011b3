"""JUnit XML: a test case for each gate rule and each execution. Memory does not grow with the run."""

import html
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal, NamedTuple, TextIO, TypeAlias

from vigilo.model.comparison import Comparison
from vigilo.model.execution import EvaluatorResult, Execution
from vigilo.model.run import RunDocument
from vigilo.policy.comparison.regression import is_inconclusive
from vigilo.policy.wording import binding_name
from vigilo.report.case_summary import aligned, case_title, shortfall
from vigilo.report.comparison_summary import changed_case_fields
from vigilo.report.first_difference import narrowed_fields
from vigilo.report.run_summary import INCONCLUSIVE, excuse_for, gate_rules, headline, identity, notices
from vigilo.report.text import one_line, visible
from vigilo.report.view import RunView

TITLE = "JUnit"

MAX_VALUE = 1_000
MAX_NAME = 200
MAX_FINDINGS = 10

_Outcome: TypeAlias = Literal["failure", "error", "skipped"] | None


class _TestCase(NamedTuple):
    classname: str
    name: str
    outcome: _Outcome = None
    message: str = ""
    body: str = ""
    seconds: float | None = 0.0


def write(view: RunView, out: TextIO) -> None:
    run = view.document
    if view.comparison_only:
        suites = {"gate": _gate_cases(view), "newly failing": _newly_failing(run)}
    else:
        suites = {"gate": _gate_cases(view), "cases": (_case_of(each, run) for each in view.executions.scan())}
    started = datetime.fromisoformat(run.created_at).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S")

    # Counts come first in the file, and are those of what was written even if the run is still going.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as body:
        totals: Counter[str] = Counter()
        for title, cases in suites.items():
            name = _attribute(f"{run.profile.profile_id} {title}{_scope(run)}")
            with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as spool:
                counts = _write_cases(cases, spool)
                body.write(f'  <testsuite name="{name}" {_counts(counts)} timestamp="{started}">\n')
                body.writelines(_properties(view))
                spool.seek(0)
                shutil.copyfileobj(spool, body)
            body.write("  </testsuite>\n")
            totals.update(counts)
        out.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="vigilo" {_counts(totals)}>\n')
        body.seek(0)
        shutil.copyfileobj(body, out)
        out.write("</testsuites>\n")


def _scope(run: RunDocument) -> str:
    return " (filtered)" if run.filter else ""


def _gate_cases(view: RunView) -> Iterator[_TestCase]:
    run = view.document
    # GitLab shows neither a suite's name nor its properties.
    classname = f"{run.profile.profile_id}.gate{_scope(run)}"
    tone, word, sentence = headline(view)
    is_unfinished = run.status != "completed" and tone != "fail"
    if is_unfinished or (tone not in ("pass", "doubt") and all(rule.passed for rule in run.gate)):
        yield _TestCase(classname, "the run completed", "error", f"{word}: {sentence}", f"{word}: {sentence}")
    for rule in gate_rules(run):
        statement = [_statement(run.comparison)] if run.comparison and rule.id == "baseline" else []
        outcome: _Outcome = None if rule.passed else "error" if rule.undermines_trust else "failure"
        yield _TestCase(classname, rule.id, outcome, rule.detail, "\n".join([*statement, rule.detail]))


def _statement(comparison: Comparison) -> str:
    return f"{INCONCLUSIVE}: {comparison.statement}" if is_inconclusive(comparison) else comparison.statement


def _case_of(execution: Execution, run: RunDocument) -> _TestCase:
    classname = ".".join(filter(None, (run.profile.profile_id, "cases", execution.task_type)))
    name = _unique(case_title(execution, run.trials), execution.case_id)
    times = [attempt.latency_ms for attempt in execution.attempts]
    seconds = None if None in times else sum(filter(None, times)) / 1000
    if excuse := excuse_for(execution, run):
        message = f"known failure, {excuse}"
        return _TestCase(classname, name, "skipped", message, f"{message}\n{execution.cause or ''}", seconds)
    if execution.verdict == "passed":
        return _TestCase(classname, name, body="\n".join(_findings(execution.uncounted_faults)), seconds=seconds)
    if execution.verdict is None:
        return _TestCase(classname, name, "skipped", "not checked: the run did not get to it")
    cause = execution.cause or execution.verdict
    # GitLab shows the element's text and not its message, so the text starts with the cause.
    why = shortfall(execution, run)
    lines = [f"{cause} ({why})" if why else cause, "", *aligned(narrowed_fields(execution, MAX_VALUE), MAX_VALUE)]
    if len(faults := [each for each in execution.evaluator_results if each.status in ("failed", "error")]) > 1:
        lines += ["", *_findings(faults)]
    return _TestCase(
        classname, name, "error" if execution.verdict == "error" else "failure", cause, "\n".join(lines), seconds
    )


def _findings(results: list[EvaluatorResult]) -> list[str]:
    chosen = results[:MAX_FINDINGS]
    return [
        one_line(f"{each.status}: {binding_name(each.binding_id)}: {each.reason or ''}", MAX_VALUE) for each in chosen
    ]


def _newly_failing(run: RunDocument) -> Iterator[_TestCase]:
    for case in run.comparison.newly_failing if run.comparison else ():
        cause = case.cause or "newly failing"
        body = "\n".join(aligned(changed_case_fields(case), MAX_VALUE))
        name = _unique(case.case_name or case.case_id, case.case_id)
        yield _TestCase(f"{run.profile.profile_id}.baseline", name, "failure", cause, body)


def _unique(title: str, case_id: str) -> str:
    """GitLab drops a test whose name it has seen, and shortening can make two names one."""
    name = one_line(title, MAX_NAME)
    return name if name == title else f"{name} [{case_id}]"


def _write_cases(cases: Iterable[_TestCase], out: TextIO) -> Counter[str]:
    counts: Counter[str] = Counter()
    for classname, name, outcome, message, body, seconds in cases:
        counts["tests"] += 1
        start = f'    <testcase classname="{_attribute(classname)}" name="{_attribute(name)}"'
        if seconds is not None:
            counts["milliseconds"] += round(seconds * 1000)
            start += f' time="{seconds:.3f}"'
        text = html.escape(visible(body), quote=False)
        if outcome:
            counts[outcome] += 1
            inside = f'<{outcome} message="{_attribute(message)}">{text}</{outcome}>'
        else:
            inside = text and f"<system-out>{text}</system-out>"
        out.write(f"{start}>\n      {inside}\n    </testcase>\n" if inside else f"{start}/>\n")
    return counts


def _counts(counts: Counter[str]) -> str:
    outcomes = f'failures="{counts["failure"]}" errors="{counts["error"]}" skipped="{counts["skipped"]}"'
    return f'tests="{counts["tests"]}" {outcomes} time="{counts["milliseconds"] / 1000:.3f}"'


def _properties(view: RunView) -> Iterator[str]:
    _, word, sentence = headline(view)
    properties = [("run_id", view.document.run_id), ("verdict", f"{word}: {sentence}")]
    if comparison := view.document.comparison:
        properties.append(("comparison", _statement(comparison)))
    properties += [(label.lower(), value) for label, value in identity(view.document)]
    properties += [
        (f"notice.{number}", " ".join([text, *values])) for number, (text, values, _) in enumerate(notices(view), 1)
    ]
    yield "    <properties>\n"
    yield from (f'      <property name="{name}" value="{_attribute(value)}"/>\n' for name, value in properties)
    yield "    </properties>\n"


def _attribute(text: str) -> str:
    return html.escape(one_line(text))
