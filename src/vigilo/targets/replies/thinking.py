"""Parting a model's thinking from its answer, where both come in one text."""

import re
from typing import NamedTuple

from vigilo.model.jsonvalue import parse

_OPEN, _CLOSE = "<think>", "</think>"
_LEADING_BLOCK = re.compile(r"\s*<think>(.*?)(?:</think>|\Z)", re.DOTALL)
_FENCED = re.compile(r"(`{3,9}+|~{3,9}+)[ \t]*+(?:[A-Za-z][\w+-]*+(?=[\s{\[]))?(.*)\1", re.DOTALL)


class Parted(NamedTuple):
    answer: str | None
    reasoning: str
    unopened: str
    """The part of `reasoning` that no tag opened. It may have been meant for the user after all."""


def parted(text: str) -> Parted:
    answer, opened, unopened = text, "", ""
    if block := _LEADING_BLOCK.match(text):
        answer, opened = text[block.end() :].lstrip(), block[1].strip()
    # Some chat templates put the opening tag in the prompt, so the reply has only the closing one.
    before_any_block = answer.partition(_OPEN)[0]
    if _CLOSE in before_any_block and not _is_json(answer):
        first, last = before_any_block.find(_CLOSE), before_any_block.rfind(_CLOSE)
        end = first if _is_json(answer[first + len(_CLOSE) :]) else last
        answer, unopened = answer[end + len(_CLOSE) :].lstrip(), answer[:end].strip()
    return Parted(answer if answer or not text else None, "\n".join(filter(None, (opened, unopened))), unopened)


def unfenced(text: str) -> str:
    fenced = _FENCED.fullmatch(text.strip())
    return fenced[2] if fenced else text


def _is_json(text: str) -> bool:
    try:
        parse(unfenced(text))
    except ValueError:
        return False
    return True
