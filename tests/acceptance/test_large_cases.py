"""Memory is bounded by size, and not only by a count of cases."""

import json
import tracemalloc
from collections import deque

import vigilo
from tests.helpers.checks import RECORDED

COUNT, SIZE = 80, 512 * 1024


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def write_cases(project, count, **fields):
    cases = ({"id": number, "input": f"{number} {'x' * SIZE}", "reply": "yes", **fields} for number in range(count))
    project.save("cases.jsonl", "\n".join(map(json.dumps, cases)))


def test_no_command_holds_most_of_the_cases_at_once(project, database_url):
    project.save("profile.yaml", json.dumps(RECORDED | {"checks": [{"equals": "yes"}]}))
    test = ("run", "test", "--dataset-file", "cases.jsonl", "--concurrency", 2)
    write_cases(project, 1)
    assert project.vigilo(*test).code == 0  # Imports are not to be counted.
    write_cases(project, COUNT, tags=["before"])
    assert project.vigilo(*test, "--label", "before").code == 0
    write_cases(project, COUNT)

    def read_back():
        deque(vigilo.open_run("latest", database_url=database_url).executions(), maxlen=0)
        return project.vigilo("run", "status", "latest")

    for work in (
        lambda: project.vigilo(*test, "--baseline", "before"),
        lambda: project.vigilo(*test, "--fail-fast"),
        lambda: project.vigilo("run", "rescore", "before"),
        read_back,
    ):
        outcome, peak = peak_of(work)
        assert f"{COUNT} of {COUNT} cases passed" in outcome.out
        assert peak < COUNT * SIZE * 0.6
