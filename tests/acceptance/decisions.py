"""An agent whose answers a test can change between runs."""

from collections import Counter

from aiohttp import web

from tests.helpers.project import EXACT_MATCH, cases, profile

# A reply of `Scripted` then costs 0.01, and an answer of `judging.says` 0.001.
PRICING = {"input_per_million": 10, "output_per_million": 0}


class Scripted:
    """Passes each of `cases(n)` unless `script` has letters for its number: Pass, Fail or Error, call after call."""

    def __init__(self, project, serve):
        self.project = project
        self.server = serve(self._answer)
        self.plays()

    def plays(self, script=None):
        self.script, self.calls = script or {}, Counter()

    def fails(self, numbers):
        self.plays(dict.fromkeys(numbers, "F"))

    def configure(self, listed=None, evaluators=(EXACT_MATCH,), defaults=None, **blocks):
        """`listed` is the cases or their number. Without it the dataset stays as it is."""
        written = profile(self.server.url, evaluators, defaults={"max_attempts": 1, **(defaults or {})}, **blocks)
        self.project.write(written, cases(listed) if isinstance(listed, int) else listed)

    def run(self, *options):
        return document(self.project.test("--json", *options))

    def _answer(self, received):
        text = received.body["input"]
        number = int(text.split()[-1])
        letters = self.script.get(number, "P")
        letter = letters[self.calls[number] % len(letters)]
        self.calls[number] += 1
        if letter == "E":
            return web.Response(status=500, text="down")
        usage = {"input_tokens": 1000, "output_tokens": 100}
        return {"text": text if letter == "P" else f"wrong {number}", "metadata": {"usage": usage}}


def document(outcome):
    """The run document, having checked that the command exited with its gate."""
    run = outcome.json
    assert "run_id" in run, outcome.out + outcome.err
    assert run["exit_code"] == outcome.code
    assert (run["gate_status"] == "pass") == (outcome.code == 0)
    return run


def failed_rules(run):
    return [rule["id"] for rule in run["gate"] if not rule["passed"]]


def rule_of(run, rule_id):
    [found] = [rule for rule in run["gate"] if rule["id"] == rule_id]
    return found


def words(text):
    """Output without its line wrapping."""
    return " ".join(text.split())
