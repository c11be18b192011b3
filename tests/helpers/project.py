"""A user's folder: a profile, a dataset and a store, with the real command run in it."""

import io
import json
import os
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch
from uuid import UUID

from tests.helpers.launcher import launch
from vigilo.cli import main

DATASET_ID = str(UUID(int=1))
FILES = ("--profile-file", "profile.json", "--dataset-file", "dataset.json")
EXACT_MATCH = {"ref": "core/exact-match:1.0.0", "dimension": "correctness"}


def case_id(number):
    return str(UUID(int=1000 + number))


def case(number, **fields):
    """A case that `echo` passes."""
    text = f"text {number}"
    return {"id": case_id(number), "task_type": "qa", "input": text, "expected": text, **fields}


def cases(count, **fields):
    return [case(number, **fields) for number in range(count)]


def dataset(listed, **fields):
    return {"dataset_id": DATASET_ID, "cases": listed, **fields}


def profile(url, evaluators=(EXACT_MATCH,), *, agent=None, **fields):
    return {
        "profile_id": "tests",
        "profile_version": "1",
        "agent": {"provider": "local", "name": "mock", "http": {"url": url}, **(agent or {})},
        "case_groups": [{"id": "all", "applies_to": {"task_type": "qa"}, "evaluators": list(evaluators)}],
        **fields,
    }


def echo(received):
    """An agent for `serve`."""
    return {"text": received.body["input"]}


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Project:
    def __init__(self, folder, database_url=None):
        self.folder = folder
        self.database_url = database_url or f"sqlite:///{folder / '.vigilo' / 'vigilo.db'}"
        self._processes = []

    def write(self, profile_json=None, listed=None, **dataset_fields):
        if profile_json is not None:
            self.save("profile.json", json.dumps(profile_json))
        if listed is not None:
            self.save("dataset.json", json.dumps(dataset(listed, **dataset_fields)))

    def save(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")
        return self.folder / name

    def vigilo(self, *words):
        """Runs the command in this process, which is quicker than `start`."""
        out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
        store = patch.dict(os.environ, VIGILO_DATABASE_URL=self.database_url)
        with store, chdir(self.folder), redirect_stdout(out), redirect_stderr(err):
            code = main([str(word) for word in words])
        return Outcome(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())

    def test(self, *options):
        return self.vigilo("run", "test", *FILES, *options)

    def status(self, run="latest"):
        return self.vigilo("run", "status", run, "--json").json

    def executions(self, run="latest"):
        exported = self.vigilo("run", "export", run)
        assert exported.code == 0, exported.err
        return [json.loads(line) for line in exported.out.splitlines()[1:]]

    def verdicts(self, run="latest"):
        return [execution["verdict"] for execution in self.executions(run)]

    def export(self, name, run="latest"):
        return self.save(name, self.vigilo("run", "export", run).out)

    def start(self, *words, env=None, **options):
        """Runs the command as a process of its own. To test how Python itself starts or ends, pass `fresh=True`."""
        env = {**os.environ, "VIGILO_DATABASE_URL": self.database_url, **(env or {})}
        process = launch([str(word) for word in words], cwd=self.folder, env=env, **options)
        self._processes.append(process)
        return process

    def stored_bytes(self):
        """All of a SQLite store, its journal included."""
        return b"".join(path.read_bytes() for path in self.folder.rglob("vigilo.db*") if path.is_file())

    def close(self):
        for process in self._processes:
            with process:
                process.kill()


def ended(process):
    out, err = process.communicate(timeout=120)
    return Outcome(process.returncode, out, err)


def python_evaluator(project, body, *, imports="", **binding):
    """Saves an evaluator whose `evaluate` has this one-line body. The profile needs `evaluator_paths=["checks.py"]`."""
    project.save(
        "checks.py",
        f"{imports}\nfrom vigilo import Evaluator, Finding\n"
        'class Check(Evaluator, ref="tests/check:1"):\n'
        f"    def evaluate(self, case, actual):\n        {body}\n",
    )
    return {"ref": "tests/check:1", "dimension": "correctness", **binding}
