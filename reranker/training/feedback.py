"""The visits that a generation is built from, each with what it is worth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reranker.core.documents import Document
from reranker.core.settings import Settings
from reranker.ranking.relevance import RelevanceModel
from reranker.ranking.tasks import NO_TASK
from reranker.training.corpus import Corpus
from reranker.training.log import Log, Visits
from reranker.training.position import learn_steepness
from reranker.training.relevance import learn_relevance
from reranker.training.report import RelevanceReport
from reranker.training.sparse import Array, refill, tally
from reranker.training.weights import LEAST_PEOPLE, TRUSTED, anonymous_discount, query_discount, repeat_discount, trust

Documents = Callable[[Sequence[str]], Iterable[tuple[str, Document]]]  # Those with these keys, and perhaps others.


@dataclass(frozen=True)
class Feedback:
    log: Log
    corpus: Corpus
    visits: Visits
    trust: Array  # See `trust`.
    discount: Array  # See `query_discount`. It is the weight of a visit's search in the fit.
    steepness: float  # See `examination`.
    relevance_model: RelevanceModel
    relevance: Array
    relevance_report: RelevanceReport

    @classmethod
    def of(cls, log: Log, documents: Documents, settings: Settings) -> "Feedback":
        corpus = Corpus.of(log, documents(log.docs), settings)
        query = corpus.bag[log.visits.query]
        believed = trust(log.visits, np.array([bool(text) for text in log.queries], bool)[log.visits.query])
        discount = query_discount(log.visits, believed, query, corpus.queries)
        steepness = learn_steepness(log, query, discount)
        # Experts rest on relevance, so its weights must not depend on what anyone typed.
        relevance = learn_relevance(log.visits, repeat_discount(log.visits, believed))
        return cls(log, corpus, log.visits, believed, discount, steepness, *relevance)

    def only(self, which: Array) -> "Feedback":
        """As if the other visits had not happened."""
        return replace(
            self,
            visits=self.visits[which],
            trust=self.trust[which],
            discount=self.discount[which],
            relevance=self.relevance[which],
        )

    @cached_property
    def votes(self) -> Array:
        """What each visit counts for as evidence for other people."""
        return anonymous_discount(self.visits, repeat_discount(self.visits, self.trust))

    @cached_property
    def query_votes(self) -> Array:
        """As `votes`, where evidence is kept by query."""
        return anonymous_discount(self.visits, self.discount)

    @cached_property
    def own_votes(self) -> Array:
        """What each visit counts for as evidence for its own person, who is always believed."""
        return repeat_discount(self.visits, np.ones(len(self.visits)))

    @property
    def trusted(self) -> Array:
        """The visits that count where there are no degrees: in naming a person, and in counting people."""
        return self.trust >= TRUSTED

    @cached_property
    def shared_tasks(self) -> Array:
        """For each task, whether enough people have used it for others to be told its name."""
        source = self.visits.source
        people = refill(tally(self.visits.task, source, 1, (len(self.log.tasks), source.max(initial=0) + 1)), 1)
        shared: Array = people.sum(axis=1) >= LEAST_PEOPLE
        shared[NO_TASK] = True
        return shared

    @property
    def query(self) -> Array:
        """Each visit's row of `corpus.queries`."""
        rows: Array = self.corpus.bag[self.visits.query]
        return rows

    @property
    def mean_relevance(self) -> float:
        return float(np.average(self.relevance, weights=self.discount)) if len(self.visits) else 0.5
