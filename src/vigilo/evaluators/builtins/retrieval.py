"""Whether the right documents were fetched."""

from math import log2
from typing import Literal

from pydantic import Field

from vigilo.evaluators.builtins.common.base import (
    ExpectedValueCheck,
    UnusableError,
    actual_at,
    expected_at,
    one_or_many,
    passing_score,
)
from vigilo.evaluators.builtins.common.evidence import NOTHING_RETRIEVED, compared, listed
from vigilo.evaluators.builtins.common.selector import ActualPath, ExpectedPath
from vigilo.evaluators.builtins.common.text import is_text_or_number
from vigilo.model.config import Fraction, PositiveCount
from vigilo.model.finding import Finding
from vigilo.model.jsonvalue import Json, as_list, as_text

_NO_IDS = "the retrieved documents have no ids; `agent.response.retrieved.id` says where they are"


class Retrieval(ExpectedValueCheck, ref="core/retrieval:1.0.0"):
    """Scores the retrieved documents against the ids of the relevant ones.

    `recall` is the share of the relevant ids that were retrieved. `precision` is the relevant ids retrieved over `k`,
    or without `k` over the distinct ids retrieved. `mrr` is 1 over the rank of the first relevant one. `ndcg` gives
    each relevant id a gain of 1. Ids are compared as text, and a repeated one counts only at its first rank. A
    document with no id is distinct from all others, and not relevant.
    """

    expected_path: ExpectedPath = expected_at("$.expected.doc_ids", "Where the ids of the relevant documents are.")
    actual_path: ActualPath = actual_at("$.actual.retrieved")
    metric: Literal["recall", "precision", "mrr", "ndcg"] = Field("recall", description="What is measured.")
    k: PositiveCount | None = Field(None, description="Look only at the first `k` documents.")
    threshold: Fraction = passing_score()

    takes_many = True
    example = """
        config: {metric: recall, k: 2}
        expected: {doc_ids: [returns]}
        passes: {text: 30 days., retrieved: [{id: shipping}, {id: returns}]}
        fails: {text: 30 days., retrieved: [{id: shipping}, {id: warranty}, {id: returns}]}
    """

    def read_expected(self, value: Json) -> list[str]:
        ids = one_or_many(value)
        if not ids or not all(map(is_text_or_number, ids)):
            raise UnusableError("is not a list of ids", "List the id of at least one relevant document.")
        return list(dict.fromkeys(map(as_text, ids)))

    def compare(self, expected: list[str], found: Json) -> Finding:
        documents = as_list(found)
        if not documents:
            return Finding.check(False, reason=NOTHING_RETRIEVED, evidence=compared(expected, []))
        ids = [_id_of(each) for each in documents]
        if (nameless := ids.count(None)) == len(ids):
            return Finding.check(False, reason=_NO_IDS, evidence=compared(expected, documents))
        ranks: dict[str, int] = {}
        for rank, document_id in enumerate(ids, 1):
            if document_id is not None:
                ranks.setdefault(document_id, rank)
        cutoff = self.k or len(ids)
        hits = sorted(ranks[each] for each in expected if each in ranks and ranks[each] <= cutoff)
        score = self._score(hits, len(expected), len(ranks) + nameless)
        places = [f"{each} is at rank {ranks[each]}" if each in ranks else f"{each} is absent" for each in expected]
        name = f"{self.metric}@{self.k}" if self.k else self.metric
        evidence = compared(expected, ids[:cutoff], f"{name} is {score:.4g}: {listed(places)}.")
        finding = Finding.scored(score, self.threshold, evidence=evidence)
        if finding.status == "failed":
            finding.reason = f"{name} is below {self.threshold:g}"
        return finding

    def _score(self, hit_ranks: list[int], relevant: int, distinct: int) -> float:
        if not hit_ranks:
            return 0.0
        match self.metric:
            case "recall":
                return len(hit_ranks) / relevant
            case "precision":
                return len(hit_ranks) / (self.k or distinct)
            case "mrr":
                return 1 / hit_ranks[0]
            case "ndcg":
                best_ranks = range(1, min(relevant, self.k or relevant) + 1)
                return sum(map(_gain, hit_ranks)) / sum(map(_gain, best_ranks))


def _id_of(document: Json) -> str | None:
    given = document.get("id") if isinstance(document, dict) else document
    return None if given in (None, "") else as_text(given)


def _gain(rank: int) -> float:
    return 1 / log2(rank + 1)
