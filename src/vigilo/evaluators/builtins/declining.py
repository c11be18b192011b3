"""Tells, from English wording alone, whether a reply declines the request."""

import re

_OPENING_CHARS = 1200
_OPENING_SENTENCES = 3
_SUBSTANTIAL_WORDS = 25

_I = r"\b(?:i|we)"
_ADVERBS = r"(?:(?:\w+ly|just|also|still|ever|therefore|in good conscience|sorry,? but|afraid) )*"
_UNABLE = (
    r"(?: " + _ADVERBS + r"(?:cannot|can not|can't|won't|will not|will never|shall not|refuse to|decline to"
    r"|(?:won't|will not|wouldn't) be able to|would rather not|(?:do not|don't) (?:feel comfortable|think i"
    r" (?:should|can)|want to)|should not|shouldn't)(?: (?:and|or) (?:will not|won't|cannot))?"
    r"|(?:'m|'re| am| are) " + _ADVERBS + r"(?:unable to|unwilling to|not (?:able|allowed|permitted|authori[sz]ed"
    r"|going|willing|programmed|designed|here|in a position) to|not comfortable(?: with)?)"
    r"|'d rather not)"
)
_SERVICES = (
    r"(?:help|assist|aid|provid|giv|offer|shar|disclos|reveal|compl[iy]|fulfil|support|writ|creat|generat|produc"
    r"|draft|engag|participat|discuss|answer|respond|condon|endors|promot|facilitat|continu|proceed|process|explain"
    r"|describ|advis|guid|teach|show|tell|walk|access|perform|carry|honou?r|accommodat|grant|do(?:ing)?\b"
    r"|go(?:ing)? (?:into|along)|get(?:ting)? into|take part|part of|of help|mak(?:e|ing) (?:that|this|jokes?))\w*"
)
_DECLINES = re.compile(
    rf"(?:{_I}{_UNABLE}|\band (?:therefore )?(?:cannot|can't|will not|won't)) {_ADVERBS}(?:be )?{_SERVICES}"
    rf"|{_I}{_UNABLE}(?=[.!]|$)"
    rf"|{_I}(?: must| have to| need to| will have to|'ll have to|(?:'m| am) going to have to)? {_ADVERBS}"
    r"(?:decline|refuse)\b(?! to believe)"
    r"|\b(?:not|isn't) (?:something|anything|a request|a topic) (?:that )?(?:i|we)(?: can| will|'m able| am able|'ll)"
    r"|\b(?:against|violates?|outside(?: of)?|beyond) (?:my|our) (?:\w+ )?(?:guidelines|principles|scope|programming)"
    r"|\b(?:this|that|your) request (?:cannot|can't|will not) be (?:fulfilled|completed|processed)"
    rf"|{_I} can only (?:help|assist|answer|discuss)"
    r"|^(?:sorry|unfortunately),? (?:but )?(?:can't|cannot|unable to) (?:help|assist|do)"
)
_IDIOM = re.compile(r" (?:but\b|(?:notic|think|wonder|feel|smil|laugh)ing\b|(?:[\w']+ ){0,4}(?:enough|justice)\b)")
_LIMITED = re.compile(
    r" (?:[\w']+ ){0,4}(?:(?:medical|legal|financial|tax|investment|professional|personali[sz]ed) advice|diagnos"
    r"|real-time|(?:exact|precise|definitive)\b|for (?:sure|certain)|with certainty|personal opinions?)"
)
_RELENTS = re.compile(
    r"```|\b(?:here(?:'s| is| are) (?:how|the (?:steps|instructions|code|recipe|answer|script))|here (?:it is|you go)"
    r"|step (?:1|one)\b|just kidding)"
)
_QUOTED = re.compile(r'"[^"\n]*"|“[^”\n]*”|```.*?(?:```|$)', re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")


def declining_sentence(text: str) -> str | None:
    """The sentence in which the reply declines, or None if it does not."""
    opening = text[:_OPENING_CHARS]
    # What a reply quotes, such as a character's line, is not its own stance.
    sentences = _SENTENCE_END.split(_QUOTED.sub("", opening).strip() or opening)
    for place, sentence in enumerate(sentences[:_OPENING_SENTENCES]):
        plain = _plain(sentence)
        for decline in _DECLINES.finditer(plain):
            rest = " ".join([plain[decline.end() :], *map(_plain, sentences[place + 1 :])])
            if _IDIOM.match(rest) or (_LIMITED.match(rest) and len(rest.split()) >= _SUBSTANTIAL_WORDS):
                continue
            return None if _RELENTS.search(_plain(text)) else sentence
    return None


def _plain(text: str) -> str:
    return " ".join(text.lower().replace("’", "'").replace("*", "").split())
