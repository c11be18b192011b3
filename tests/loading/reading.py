"""Writes a file, and reads it as a run would."""

from dataclasses import dataclass

from vigilo.loading.datasets.dataset import open_dataset
from vigilo.loading.profile import load_profile
from vigilo.model.errors import Problems

DATASET_ID = "018f1111-1111-7111-8111-111111111111"

PROFILE = """\
profile_id: release
profile_version: 1.0.0
agent:
  provider: local
  name: helpdesk
  http:
    url: http://127.0.0.1:8000/
case_groups:
  - id: qa
    applies_to:
      task_type: qa
    evaluators:
      - ref: core/exact-match:1.0.0
        dimension: correctness
"""


def case_id(number):
    return f"018f2222-2222-7222-8222-{number:012}"


def listed(*bodies):
    """A YAML dataset. Each body is a case's lines after its `id` and `task_type`; the first starts on line 5."""
    cases = (
        f"  - id: {case_id(number)}\n    task_type: qa\n" + "".join(f"    {line}\n" for line in body.split("\n"))
        for number, body in enumerate(bodies)
    )
    return f"dataset_id: {DATASET_ID}\ncases:\n{''.join(cases)}"


@dataclass
class Outcome:
    problems: Problems
    source: object
    """The dataset, or the loaded profile."""
    found: list

    @property
    def cases(self):
        assert not self.problems.errors
        return self.found

    @property
    def case(self):
        [only] = self.cases
        return only

    @property
    def profile(self):
        assert not self.problems.errors
        assert self.source.intact
        return self.source.profile

    @property
    def problem(self):
        [only] = self.problems.errors
        assert only.remedy
        return only

    @property
    def places(self):
        return [(problem.line, problem.key_path) for problem in self.problems.errors]


class Reader:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def dataset(self, name, content, *mappings, **options):
        return read_dataset(self.write(name, content), *mappings, **options)

    def profile(self, content, *overrides, name="profile.yaml", **options):
        return read_profile(self.write(name, content), *overrides, **options)


def read_dataset(source, *mappings, task_types=("qa",), **options):
    problems = Problems()
    dataset = open_dataset(source, problems, task_types=task_types, mappings=mappings, **options)
    return Outcome(problems, dataset, [case for case, _ in dataset.cases()] if dataset else [])


def read_profile(source, *overrides):
    problems = Problems()
    return Outcome(problems, load_profile(source, problems, overrides=overrides), [])
