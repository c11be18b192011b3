"""Small runs with something of everything to look at."""

import json
from itertools import cycle

from aiohttp import web

from tests.helpers.project import profile

FILES = ("--profile-file", "profile.json", "--dataset-file", "cases.jsonl")
ONE_ATTEMPT = {"max_attempts": 1}


def scripted(received):
    """Answers with the case's `metadata.reply`, or the reply under its model's name. A number is an HTTP status."""
    metadata = received.body["case"]["metadata"]
    reply = metadata.get(received.body["agent"]["model"], metadata["reply"])
    return web.Response(status=reply, text="the backend is down") if isinstance(reply, int) else {"text": reply}


def asks(name, question, expected, reply, tags=(), **other_replies):
    metadata = {"reply": reply, **other_replies}
    return {"id": name, "input": question, "expected": expected, "tags": list(tags), "metadata": metadata}


CAPITALS = [
    asks("france", "Capital of France?", "Paris", "Paris", ["europe"], worse="Lyon"),
    asks("australia", "Capital of Australia?", "It is Canberra", "It is Sydney", ["oceania"]),
    asks("norway", "Capital of Norway?", "Oslo", 500, ["europe"]),
    asks("turkey", "Capital of Turkey?", "Ankara", "Istanbul", ["europe", "asia"], worse="Ankara"),
    asks("japan", "Capital of Japan?", "Tokyo", "Tokyo", ["asia"]),
]
FAILURES_FIRST = ["norway", "australia", "turkey", "france", "japan"]


def answering(serve, **replies):
    """Gives the address of an agent that takes turns through its model's replies. No case holds them, for a search."""
    turns = {model: cycle(each) for model, each in replies.items()}
    return serve(lambda received: {"text": next(turns[received.body["agent"]["model"]])}).url


def run(project, url, listed=CAPITALS, *options, **fields):
    """Returns the run document."""
    project.write(profile(url, **{"defaults": ONE_ATTEMPT, **fields}))
    project.save("cases.jsonl", "".join(json.dumps(each) + "\n" for each in listed))
    outcome = project.vigilo("run", "test", *FILES, "--json", *options)
    assert "run_id" in outcome.json, outcome.out
    return outcome.json


def weaken(project, serve):
    """Makes a run in which 15 cases pass 1 trial of 3, against a baseline in which they passed all."""
    url = answering(serve, steady=["100"], shaky=["100", "99", "99"])
    listed = [{"id": f"sum-{number:02}", "input": "50 + 50", "expected": "100"} for number in range(15)]
    options = ("--trials", 3, "--concurrency", 1, "--set")
    run(project, url, listed, *options, "agent.model=steady", "--label", "main")
    return run(project, url, listed, *options, "agent.model=shaky", "--baseline", "main")
