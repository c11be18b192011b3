"""Warnings about an expected text that is taken as it stands, though it was probably meant as something else."""

import re
from collections.abc import Iterator

from vigilo.model.config import quote
from vigilo.model.errors import Problem
from vigilo.model.jsonvalue import Json

HOW_TO_WRITE_A_LIST = 'Write a list as JSON, such as `["a", "b"]`. In a table, end the column\'s header in `:json`.'

_PYTHON_LIST = re.compile(
    r"""\s*(?:\[\s*(?:['"{].*|)\]|\(\s*(?:'[^']*'|"[^"]*")\s*,.*\)|\{\s*'.*'\s*\})\s*""", re.DOTALL
)
_LISTED_WORDS = re.compile(r"\n|\A\[.*,.*\]\Z|\A[^\W\d]+(?: ?[,;|] ?[^\W\d]+)+\Z")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_ASSERTION = re.compile(
    r"(?P<negated>not-)?(?P<kind>i?contains(?:-any|-all|-json)?|equals|regex|starts-with|is-json|similar|levenshtein"
    r"|llm-rubric|grade|factuality|model-graded-[a-z]+|javascript|python|fn)(?:\([\d.]+\))?:"
)
_EVALUATORS = {
    "contains": ("contains", "contains-all", "contains-any", "icontains", "icontains-all", "icontains-any"),
    "exact-match": ("equals",),
    "regex": ("regex", "starts-with"),
    "json-schema": ("is-json", "contains-json"),
    "similarity": ("similar", "levenshtein"),
    "llm-judge": ("llm-rubric", "grade", "factuality", "model-graded-closedqa", "model-graded-factuality"),
}


def is_python_list(value: Json) -> bool:
    return isinstance(value, str) and _PYTHON_LIST.fullmatch(value) is not None


def python_list(value: Json) -> Iterator[Problem]:
    if is_python_list(value):
        yield Problem(f"{quote(value)} looks like a Python list, but is taken as one text", HOW_TO_WRITE_A_LIST)


def list_in_one_text(value: Json) -> Iterator[Problem]:
    """A ban on several words that is taken as one long text would find none of them."""
    if isinstance(value, str) and _LISTED_WORDS.search(value.strip()) and not is_python_list(value):
        remedy = 'To forbid each by itself, write a list, such as `["a", "b"]`. In a table, end the header in `:json`.'
        yield Problem(f"{quote(value)} looks like a list, but is forbidden only as a whole", remedy)


def number_as_text(value: Json) -> Iterator[Problem]:
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        remedy = "To find the number whole, write it without quotes. In a table, end the column's header in `:json`."
        yield Problem(f"{quote(value)} is text, so it is also found inside a longer number", remedy)


def promptfoo_assertion(value: Json) -> Iterator[Problem]:
    if isinstance(value, str) and (found := _ASSERTION.match(value)):
        message = f"{quote(value)} is taken as it stands: `{found[0]}` is promptfoo's spelling, and means nothing here"
        yield Problem(message, _instead(found["kind"], negated=bool(found["negated"])))


def _instead(kind: str, *, negated: bool) -> str:
    name = next((name for name, kinds in _EVALUATORS.items() if kind in kinds), None)
    if name is None:
        return "Write the check as an evaluator of your own, and name its file in `evaluator_paths`."
    settings = {
        "`ignore_case: true`": kind.startswith("icontains"),
        "`mode: any`": kind.endswith("-any") and not negated,
        "`mode: none`": name == "contains" and negated,
        "`must_match: false`": name == "regex" and negated,
    }
    needed = " and ".join(setting for setting, applies in settings.items() if applies)
    return f"Leave out the prefix, and bind `core/{name}:1.0.0`{f' with {needed}' if needed else ''}."
