"""Templates to text. Every value is escaped, and a page may run and load nothing but its own style and script."""

import html
import re
from base64 import b64encode
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Self

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from vigilo.policy import run_warnings, wording
from vigilo.policy.gate.tally import OTHER_CAUSES
from vigilo.policy.redaction import is_redacted
from vigilo.report import comparison_summary, run_summary
from vigilo.report.html import listing, tables
from vigilo.report.review import summary as review_summary
from vigilo.report.text import one_line, visible
from vigilo.report.variants import summary as variants_summary

HERE = Path(__file__).parent
_SHARED_ASSETS = ("base.css", "run.css", "case.css", "variants.css", "keys.js")
_TONES = {"pass": "passed", "fail": "failed", "error": "error", "doubt": "error", "pending": "unfinished"}
_CODE = re.compile("`([^`]+)`")
_JOINT = re.compile(r"(?<=[(,:_])(?=[^\s\d])")

_JSON_STRING = re.compile(r'"((?:[^"\\\n]|\\.)*)"?')
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


@dataclass(frozen=True, slots=True)
class Assets:
    """They are written into each page, which then needs no other file."""

    style: Markup
    script: Markup

    @classmethod
    def shared_and(cls, *own: Path) -> Self:
        paths = [*(HERE / "assets" / name for name in _SHARED_ASSETS), *own]

        def joined(suffix: str) -> Markup:
            return Markup("".join(path.read_text(encoding="utf-8") for path in paths if path.suffix == suffix))

        return cls(joined(".css"), joined(".js"))

    def policy(self, *further: str) -> str:
        own = (f"style-src {_digest(self.style)}", f"script-src {_digest(self.script)}", "img-src data:")
        return "; ".join(("default-src 'none'", "base-uri 'none'", *own, *further))


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def environment(*more_templates: Path) -> Environment:
    templates = Environment(
        loader=FileSystemLoader([*more_templates, HERE / "templates"]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(run_summary=run_summary, comparison_summary=comparison_summary, wording=wording)
    templates.globals.update(short_title=listing.short_title, other_causes=OTHER_CAUSES, run_warnings=run_warnings)
    templates.globals.update(variants_summary=variants_summary, short_names=listing.short_names)
    templates.globals.update(review_summary=review_summary)
    templates.tests["redacted"] = is_redacted
    templates.tests["bidirectional_json"] = lambda text: text.startswith(("[", "{")) and _RIGHT_TO_LEFT.search(text)
    templates.filters.update(
        count="{:,}".format,
        score=wording.format_score,
        percent=wording.percent,
        duration=wording.format_duration,
        cost=wording.format_cost,
        line=one_line,
        sentence=_sentence,
        breakable=_breakable,
        isolated=_isolated,
        moment=_moment,
        tone=_TONES.__getitem__,
        outcome=tables.outcome,
        outcome_word=tables.OUTCOME_WORDS.__getitem__,
        column_width=tables.column_width,
        name_width=listing.name_width,
    )
    return templates


def _shown(value: object) -> object:
    return visible(value) if type(value) is str else value


def _sentence(text: str) -> Markup:
    """Escapes one of Vigilo's own sentences, and marks what is between backticks as code."""
    return Markup(_CODE.sub(r"<code>\1</code>", html.escape(visible(text))))


def _breakable(text: str) -> Markup:
    """JSON and calls have no spaces, and would wrap in the middle of a word."""
    return Markup("<wbr>").join(_JOINT.split(text))


def _isolated(json: str) -> Markup:
    """Each right-to-left string of the JSON is set apart, or its words would change places with its neighbour's."""
    json, parts, done = visible(json), list[str](), 0
    for string in _JSON_STRING.finditer(json):
        if _RIGHT_TO_LEFT.search(string[1]):
            parts += [json[done : string.start(1)], Markup("<bdi>{}</bdi>").format(string[1])]
            done = string.end(1)
    return Markup().join([*parts, json[done:]])


def _moment(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone(UTC):%Y-%m-%d %H:%M} UTC"
