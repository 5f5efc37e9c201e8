"""The visits that a generation is built from, each with what it is worth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from reranker.core.documents import Document
from reranker.core.settings import Settings
from reranker.ranking.relevance import RelevanceModel
from reranker.training.corpus import Corpus
from reranker.training.log import Log, Visits
from reranker.training.position import learn_steepness
from reranker.training.relevance import learn_relevance
from reranker.training.report import RelevanceReport
from reranker.training.sparse import Array
from reranker.training.weights import repeat_discount

Documents = Callable[[Sequence[str]], Iterable[tuple[str, Document]]]  # Those with these keys, and perhaps others.


@dataclass(frozen=True)
class Feedback:
    log: Log
    corpus: Corpus
    visits: Visits
    discount: Array  # See `repeat_discount`.
    steepness: float  # See `examination`.
    relevance_model: RelevanceModel
    relevance: Array
    relevance_report: RelevanceReport

    @classmethod
    def of(cls, log: Log, documents: Documents, settings: Settings) -> "Feedback":
        corpus = Corpus.of(log, documents(log.docs), settings)
        query = corpus.bag[log.visits.query]
        discount = repeat_discount(log.visits, query)
        steepness = learn_steepness(log, query, discount)
        return cls(log, corpus, log.visits, discount, steepness, *learn_relevance(log.visits, discount))

    def only(self, which: Array) -> "Feedback":
        """As if the other visits had not happened."""
        return replace(self, visits=self.visits[which], discount=self.discount[which], relevance=self.relevance[which])

    @property
    def query(self) -> Array:
        """Each visit's row of `corpus.queries`."""
        rows: Array = self.corpus.bag[self.visits.query]
        return rows

    @property
    def mean_relevance(self) -> float:
        return float(np.average(self.relevance, weights=self.discount)) if len(self.visits) else 0.5
