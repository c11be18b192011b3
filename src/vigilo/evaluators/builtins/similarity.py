"""How alike two texts are."""

from collections import Counter
from typing import Literal

import regex
from pydantic import Field
from rapidfuzz.distance import Levenshtein

from vigilo.evaluators.builtins.common.base import ExpectedValueCheck, UnusableError, expected_at, passing_score
from vigilo.evaluators.builtins.common.evidence import compared, listed
from vigilo.evaluators.builtins.common.numbers import Number, numerals_in, standard
from vigilo.evaluators.builtins.common.selector import ExpectedPath
from vigilo.evaluators.builtins.common.text import composed, folded, is_text_or_number, text_of
from vigilo.model.config import Fraction
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json, as_text

_MAX_EDIT_CELLS = 10**10
"""The product of the two lengths, beyond which an edit distance would hold up every other case."""


class Similarity(ExpectedValueCheck, ref="core/similarity:1.0.0"):
    """Scores how close the reply's wording is to the expected text.

    `edit` is 1 minus the Levenshtein distance over the longer length, after trimming; case counts. `token_f1` is the F1
    of the two bags of words; case, punctuation and order don't count. A number is one word with its sign, however its
    thousands are grouped. In Chinese, Japanese, Thai, Lao, Khmer and Burmese each character, with its marks, is a word,
    so unrelated texts score higher there. Neither metric reads meaning: adding "not" barely moves the score.
    """

    expected_path: ExpectedPath = expected_at("$.expected")
    metric: Literal["edit", "token_f1"] = Field("edit", description="How likeness is measured.")
    threshold: Fraction = passing_score()

    example = """
        config: {metric: token_f1, threshold: 0.8}
        expected: The shop opens at nine.
        passes: {text: "At nine, the shop opens!"}
        fails: {text: The shop is closed today.}
    """

    def read_expected(self, value: Json) -> str:
        if not is_text_or_number(value):
            raise UnusableError("is not text", "Give a text, or point `config.expected_path` at one.")
        if self.metric == "token_f1" and not _words(as_text(value)):
            raise UnusableError("has no words", "Give it some, or use `metric: edit`.")
        return as_text(value)

    def compare(self, expected: str, found: Json) -> Finding:
        text = text_of(found)
        if self.metric == "edit" and len(expected) * len(text) > _MAX_EDIT_CELLS:
            return Finding(status="error", reason="the texts are too long for `metric: edit`; use `token_f1`")
        score, how = _edit(expected, text) if self.metric == "edit" else _token_f1(expected, text)
        finding = Finding.scored(score, self.threshold, evidence=compared(expected, found, how))
        if finding.status == "failed":
            finding.reason = f"the reply is not similar enough ({self.metric} is below {self.threshold:g})"
        return finding


def _edit(expected: str, found: str) -> tuple[float, str | None]:
    expected, found = composed(expected).strip(), composed(found).strip()
    distance, length = Levenshtein.distance(expected, found), max(len(expected), len(found))
    return (1 - distance / length, f"{distance:,} of {length:,} characters differ.") if distance else (1.0, None)


def _token_f1(expected: str, found: str) -> tuple[float, str | None]:
    wanted, got = _words(expected), _words(found)
    score = 2 * (wanted & got).total() / (wanted.total() + got.total())
    sides = (("Missing", wanted - got), ("Extra", got - wanted))
    return score, " ".join(f"{side} words: {listed(list(words), ', ')}." for side, words in sides if words)


def _words(text: str) -> Counter[str]:
    text = standard(text).replace(_FENCE, " ")
    pieces, place = [], 0
    for number in numerals_in(text, "."):
        pieces += [text[place : number.start], _spelling(number)]
        place = number.end
    fenced = _FENCE.join([*pieces, text[place:]])
    return Counter(word.replace(_FENCE, "") for word in _WORD.findall(folded(fenced)))


def _spelling(number: Number) -> str:
    """Equal values may still be different words: the code `007` is not `7`, and the date `3/6` is not `1/2`."""
    is_only_a_value = number.value is not None and "/" not in number.written and not regex.match(r"0\d", number.written)
    return str(number.value) if is_only_a_value else number.written


# It stands on both sides of a number, whose punctuation then does not split the word that it is in.
_FENCE = "\0"
_UNSPACED = r"[\p{Han}\p{Hira}\p{Kana}\p{Line_Break=Complex_Context}]"
# Unlike `re`, this engine counts combining marks as part of a word, which Hindi and Thai need.
_WORD = regex.compile(rf"(?V1)(?:[\w--{_UNSPACED}]++|{_FENCE}[^{_FENCE}]*+{_FENCE})++|{_UNSPACED}\p{{M}}*+")
