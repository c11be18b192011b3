"""Content hashes, which say whether two things are the same thing."""

from blake3 import blake3

from vigilo.model.case import Case
from vigilo.model.jsonvalue import Json, canonical


def digest(content: bytes) -> str:
    return blake3(content).hexdigest()


def value_hash(value: Json) -> str:
    return digest(canonical(value).encode())


def case_hash(case: Case) -> str:
    """Covers the case's content and not its id."""
    return value_hash(
        {
            "task_type": case.task_type,
            "case_group": case.case_group,
            "input": case.input,
            "expected_output": case.expected,
            "context": case.context,
            "tags": sorted(case.tags),
            "metadata": case.metadata,
        }
    )


class DatasetHasher:
    """Identifies a dataset version by its id, its label and its cases in order."""

    def __init__(self) -> None:
        self._cases = blake3()

    def add(self, case_id: str, content_hash: str) -> None:
        self._cases.update(f"{case_id}:{content_hash}\n".encode())

    def result(self, dataset_id: str, label: str | None) -> str:
        return value_hash([dataset_id, label, self._cases.hexdigest()])
