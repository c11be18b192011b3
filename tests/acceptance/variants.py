"""An agent with several models, and a profile with a variant for each."""

from collections import Counter

from aiohttp import web

from tests.helpers.agents import number_of
from tests.helpers.project import FILES, cases, profile

PRICING = {"input_per_million": 100, "output_per_million": 0}


class Models:
    """Each model passes each of `cases(n)` unless it has letters for the number: Pass, Fail, Error or Unauthorized."""

    def __init__(self, project, serve):
        self.project = project
        self.scripts, self.calls = {}, Counter()
        self.wrong = "wrong"
        self.server = serve(self.answer)

    def configure(self, listed, scripts, more=None, defaults=None, **blocks):
        """`listed` is the cases or their number. `more` has further keys for some of the variants."""
        self.scripts = scripts
        variants = {name: {"agent.model": name, **(more or {}).get(name, {})} for name in scripts}
        defaults = {"max_attempts": 1, **(defaults or {})}
        written = profile(self.server.url, agent={"pricing": PRICING}, defaults=defaults, variants=variants, **blocks)
        self.project.write(written, cases(listed) if isinstance(listed, int) else listed)

    def sweep(self, *options):
        return self.project.vigilo("run", "sweep", *FILES, *options)

    def compare(self, *words):
        return self.project.vigilo("run", "compare", *words)

    def answer(self, received):
        model, number = received.body["agent"]["model"], number_of(received)
        letters = self.scripts[model].get(number, "P")
        letter = letters[self.calls[model, number] % len(letters)]
        self.calls[model, number] += 1
        if letter in "EU":
            return web.Response(status=500 if letter == "E" else 401, text="down")
        text = received.body["input"] if letter == "P" else f"{self.wrong} {number}"
        return {"text": text, "metadata": {"usage": {"input_tokens": 100 * len(model), "output_tokens": 10}}}


def failing(numbers, letters="F"):
    return dict.fromkeys(numbers, letters)
