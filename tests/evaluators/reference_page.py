"""Writes docs/built-in-evaluators.md. Run it as `python -m tests.evaluators.reference_page`."""

from tests.helpers.data import ROOT
from vigilo.evaluators.catalog import builtin_entries
from vigilo.evaluators.description import settings

PAGE = "docs/built-in-evaluators.md"

INTRODUCTION = """\
<!-- Generated from the evaluators' own docstrings: python -m tests.evaluators.reference_page -->
# Built-in evaluators

Bind one as `core/NAME:1.0.0`. [Evaluators](evaluators.md) explains bindings and the two paths, and
`vigilo evaluators show REF` prints any entry below. Each example has a binding's `config`, a case's `expected`, an
agent's reply that `passes` and one that `fails`.
"""


def page():
    entries = {
        ref.removeprefix("core/").partition(":")[0]: entry.describe() for ref, entry in builtin_entries().items()
    }
    index = table(
        ["Name", "What it checks"], ([f"[`{name}`](#{name})", each.summary] for name, each in entries.items())
    )
    return "\n".join([INTRODUCTION, index, *(section(name, each) for name, each in entries.items())])


def section(name, description):
    rows = (
        [f"`{key}`", kind, "required" if required else f"`{default}`" if default else "", about]
        for key, kind, required, default, about in settings(description.config_schema)
    )
    config = table(["Key", "Value", "Default", "Meaning"], rows)
    more = " See [The LLM judge](judge.md)." if name == "llm-judge" else ""
    return f"## {name}\n\n{description.doc}{more}\n\n{config}\n```yaml\n{description.example}\n```\n"


def table(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


if __name__ == "__main__":
    (ROOT / PAGE).write_text(page(), encoding="utf-8")
