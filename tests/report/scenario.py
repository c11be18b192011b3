"""A small review classifier with every kind of failure, and real runs of it."""

import json
import re
from contextlib import contextmanager

from aiohttp import web

from tests.helpers.project import profile
from vigilo.report.view import RunView, StoredExecutions
from vigilo.store.engine.database import Store
from vigilo.store.read import runs

CHECKS = [
    {
        "ref": "core/json-schema:1.0.0",
        "dimension": "format",
        "blocking": True,
        "config": {"schema": {"required": ["label"]}},
    },
    {"ref": "core/exact-label-match:1.0.0", "dimension": "correctness"},
]
# Each case's text, label and tags.
REVIEWS = {
    "praise": ("I love this kettle.", "positive", ["plain"]),
    "complaint": ("It leaked on the first day.", "negative", ["plain"]),
    "thanks": ("Quick delivery, thank you!", "positive", ["plain"]),
    "refund": ("I want my money back.", "negative", ["plain"]),
    "irony": (
        "Oh, wonderful. It only took three weeks to arrive, and it only leaks when there is water in it. "
        "Just what I always wanted from a kettle. Five stars.",
        "negative",
        ["sarcasm"],
    ),
    "faint-praise": ("Great, if you like cold tea.", "negative", ["sarcasm"]),
    "japanese": ("とても良いケトルです。", "positive", ["foreign"]),
    "question": ("Does it come in red?", "neutral", ["plain"]),
}
FOOLED = {"irony": {"label": "positive"}, "faint-praise": {"label": "positive", "confidence": 0.51}}
PROSE = {"japanese": "Sure!\nThis review sounds positive."}
CRASH = {"question": lambda: web.Response(status=500, text="upstream timed out")}
FILES = ("--profile-file", "profile.json", "--dataset-file", "reviews.jsonl")

_NAMES = {text: name for name, (text, _, _) in REVIEWS.items()}


class Shop:
    """The agent is right about every review but those in `answers`, whose values may be functions."""

    def __init__(self, project, serve):
        self.project, self.answers = project, {}
        self.server = serve(self._answer)
        rows = [
            {"id": name, "input": {"user_message": text}, "expected": {"label": label}, "tags": tags}
            for name, (text, label, tags) in REVIEWS.items()
        ]
        project.save("reviews.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))
        self.configure()

    def configure(self, checks=CHECKS, **fields):
        fields = {"profile_id": "reviews", "defaults": {"max_attempts": 1}, **fields}
        self.project.write(profile(self.server.url, checks, agent={"name": "classifier"}, **fields))

    def test(self, answers, *options):
        self.answers = answers
        return self.project.vigilo("run", "test", *FILES, *options)

    def _answer(self, received):
        name = _NAMES[received.body["input"]["user_message"]]
        answer = self.answers.get(name, {"label": REVIEWS[name][1]})
        return answer() if callable(answer) else answer


def steady(text):
    """Without what differs from one run to the next: ids of runs, and times."""
    text = re.sub(r"\b[0-9a-f]{8}\b(?!-)", "1a2b3c4d", text)
    text = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "2030-01-31 12:00", text)
    text = re.sub(r"(latency_ms +)[\d.]+", r"\g<1>1", text)
    return re.sub(r"\b\d[\d.]* m?s\b", "1 ms", text)


@contextmanager
def view_of(project, name="latest"):
    with Store(project.database_url) as store:
        with store.reading() as db:
            run = runs.document(db, name)
        yield RunView(run, StoredExecutions(store, run.run_id))


def every_format(project, run="latest"):
    """A stored run's summary, list of failures, JUnit and Markdown."""
    outcomes = {
        "summary": project.vigilo("run", "status", run),
        "results": project.vigilo("run", "results", run),
    }
    written = project.vigilo("run", "report", run, "--junit", "junit.xml", "--markdown", "summary.md")
    assert [each.code for each in (*outcomes.values(), written)] == [0, 0, 0], written.err
    return {
        **{name: outcome.out for name, outcome in outcomes.items()},
        "junit": (project.folder / "junit.xml").read_text(encoding="utf-8"),
        "markdown": (project.folder / "summary.md").read_text(encoding="utf-8"),
    }
