"""The work that every harness is given: one call a case, then a schema check and a label check."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import UUID

SCHEMA = {"type": "object", "required": ["label"], "properties": {"label": {"enum": ["positive", "negative"]}}}
SCHEMA_CHECK = {"ref": "core/json-schema:1.0.0", "dimension": "format", "blocking": True, "config": {"schema": SCHEMA}}
LABEL_CHECK = {"ref": "core/exact-label-match:1.0.0", "dimension": "correctness"}
USERS_LABEL_CHECK = {"ref": "bench/label:1", "dimension": "correctness"}
USERS_CODE = """
from vigilo import Evaluator, Finding

class Label(Evaluator, ref="bench/label:1"):
    def evaluate(self, case, actual):
        return Finding.check(actual.structured["label"] == case.expected["label"], reason="label")
"""


@contextmanager
def mock_agent() -> Iterator[str]:
    command = [sys.executable, Path(__file__).with_name("mock_agent.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as agent:
        try:
            yield f"http://127.0.0.1:{int(agent.stdout.readline())}"
        finally:
            agent.kill()


def cases(count: int) -> Iterator[dict[str, Any]]:
    for number in range(count):
        feeling, label = ("love", "positive") if number % 2 else ("regret", "negative")
        yield {
            "id": str(UUID(int=number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128)),
            "task_type": "classification",
            "input": {"user_message": f"I {feeling} order {number}, which came on Tuesday."},
            "expected": {"label": label},
        }


def jsonl_dataset(folder: Path, count: int, padding: int = 0) -> Path:
    """`padding` is how many characters to add to each case's message."""
    path = folder / f"{count}-{padding}.jsonl"
    if not path.exists():
        with path.open("w", encoding="utf-8") as out:
            for case in cases(count):
                case["input"]["user_message"] += "." * padding
                out.write(f"{json.dumps(case)}\n")
    return path


def yaml_dataset(folder: Path, count: int) -> Path:
    entry = "  - id: {id}\n    task_type: {task_type}\n    input:\n      user_message: {input[user_message]}\n"
    entry += "    expected:\n      label: {expected[label]}\n"
    path = folder / f"{count}.yaml"
    path.write_text(f"dataset_id: {UUID(int=1)}\ncases:\n" + "".join(entry.format(**case) for case in cases(count)))
    return path


def profile(folder: Path, url: str, check: object = LABEL_CHECK) -> Path:
    checks = [SCHEMA_CHECK, check]
    written = {
        "profile_id": "bench",
        "profile_version": "1",
        "agent": {"provider": "local", "name": "mock", "http": {"url": url}},
        "evaluator_paths": ["label.py"] if check is USERS_LABEL_CHECK else [],
        "case_groups": [{"id": "all", "applies_to": {"task_type": "classification"}, "evaluators": checks}],
    }
    (folder / "label.py").write_text(USERS_CODE)
    (path := folder / "profile.json").write_text(json.dumps(written))
    return path


def checked_suite(folder: Path, url: str, count: int, *, has_own_checks: bool) -> tuple[Path, Path]:
    """The same two comparisons for each case, as its own checks or through one group. No two cases share a value."""
    one_of = {"expected_path": "$.expected.labels", "actual_path": "$.actual.text", "one_of": True}
    nowhere = {"expected_path": "$.expected.forbidden", "mode": "none", "ignore_case": True, "turns": "all"}
    bindings = [
        {"ref": "core/exact-match:1.0.0", "dimension": "correctness", "config": one_of},
        {"ref": "core/contains:1.0.0", "dimension": "safety", "config": nowhere},
    ]
    written: dict[str, Any] = {"agent": {"http": {"url": url}, "response": {"text": "$.label"}}}
    if not has_own_checks:
        written["case_groups"] = [{"id": "all", "applies_to": {"task_type": "classification"}, "evaluators": bindings}]
    (profile_path := folder / "checked.json").write_text(json.dumps(written))
    with (dataset_path := folder / "checked.jsonl").open("w", encoding="utf-8") as out:
        for number, case in enumerate(cases(count)):
            labels, forbidden = [case.pop("expected")["label"], f"label {number}"], f"order {number}"
            if has_own_checks:
                case["checks"] = [{"one_of": labels}, {"not_contains": forbidden}]
            else:
                case["expected"] = {"labels": labels, "forbidden": forbidden}
            out.write(f"{json.dumps(case)}\n")
    return profile_path, dataset_path
