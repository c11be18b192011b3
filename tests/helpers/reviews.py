"""Runs for people to review, and their labels."""

import csv
import io
import json

from tests.helpers.checks import RECORDED, write_suite
from tests.helpers.project import EXACT_MATCH


def answers(count, failing=()):
    """Vigilo passes each but those whose numbers are `failing`."""
    return [
        {
            "id": f"q{n}",
            "input": f"Question {n}",
            "expected": f"Answer {n}",
            "reply": f"{'Guess' if n in failing else 'Answer'} {n}",
        }
        for n in range(count)
    ]


def recorded_run(project, cases, *options, **fields):
    write_suite(project, cases, RECORDED | {"checks": [EXACT_MATCH]} | fields)
    outcome = project.vigilo("run", "test", "--json", *options)
    assert "run_id" in outcome.json, outcome.out
    return outcome.json


def sample(project, size, run="latest"):
    outcome = project.vigilo("review", "sample", run, "--size", size)
    assert outcome.code == 0, outcome.err
    return list(csv.DictReader(io.StringIO(outcome.out, newline="")))


def give_labels(project, labels, run="latest", **fields):
    """`labels` has each case's label, by its name."""
    lines = [json.dumps({"case": case, "label": label, **fields}) for case, label in labels.items()]
    outcome = project.vigilo("review", "import", run, project.save("labels.jsonl", "\n".join(lines)))
    assert outcome.code == 0, outcome.err
    return outcome


def shown(project, run="latest"):
    outcome = project.vigilo("review", "show", run, "--json")
    assert outcome.code == 0, outcome.err
    return outcome.json


def stored_labels(project, run="latest"):
    return {
        each["case_name"]: [(label["label"], label["reviewer"], label["note"]) for label in each["labels"]]
        for each in project.executions(run)
        if each["labels"]
    }
