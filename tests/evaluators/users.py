"""Evaluators as users write them, in files."""

from textwrap import dedent, indent

from tests.evaluators.harness import bind, case, evaluate_all
from vigilo.evaluators.catalog import Catalog

REF = "acme/check:1.0.0"


def source(body="return Finding.check(True)", *, ref=REF, fields="", kind="def"):
    return (
        "import asyncio, os, signal, subprocess, sys, time\n"
        "from pathlib import Path\n"
        "from vigilo import Evaluator, Finding\n\n"
        f"class Check(Evaluator, ref={ref!r}):\n"
        '    """Checks a reply."""\n'
        f"    {fields}\n"
        f"    {kind} evaluate(self, case, actual):\n{indent(dedent(body), ' ' * 8)}\n"
    )


def catalog_of(folder, body, **options):
    (folder / "check.py").write_text(source(body, **options))
    catalog = Catalog([folder / "check.py"])
    assert catalog.problems == []
    return catalog


def answers(catalog, texts, config=None, **options):
    """The findings on each reply."""
    pairs = [(case(), {"text": text}) for text in texts]
    return [
        each.findings for each in evaluate_all(bind(REF, config, catalog=catalog), pairs, catalog=catalog, **options)
    ]
