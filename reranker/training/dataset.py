"""The visits that a generation is built from, each with what it is worth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reranker.core.documents import Document
from reranker.core.settings import Settings
from reranker.ranking.relevance import NEUTRAL_RATING, RelevanceModel
from reranker.ranking.tasks import NO_TASK
from reranker.training.corpus import Corpus
from reranker.training.log import Log, Visits
from reranker.training.position import learn_position_bias
from reranker.training.relevance import learn_relevance
from reranker.training.report import RelevanceReport
from reranker.training.sparse import Array, group_numbers, refill, sum_by
from reranker.training.weights import LEAST_PEOPLE, TRUSTED, anonymous_discount, query_discount, repeat_discount, trust

Documents = Callable[[Sequence[str]], Iterable[tuple[str, Document]]]  # Those with these keys, and perhaps others.


@dataclass(frozen=True)
class Dataset:
    log: Log
    corpus: Corpus
    visits: Visits
    trust: Array  # See `trust`.
    discount: Array  # See `query_discount`.
    position_bias: float  # See `examination`.
    relevance_model: RelevanceModel
    relevance: Array  # An unrated visit takes the person's rating of its document, if they have given one.
    relevance_report: RelevanceReport

    @classmethod
    def of(cls, log: Log, documents: Documents, settings: Settings) -> "Dataset":
        corpus = Corpus.of(log, documents(log.docs), settings)
        query = corpus.bag[log.visits.query]
        believed = trust(log.visits, np.array([bool(text) for text in log.queries], bool)[log.visits.query])
        discount = query_discount(log.visits, believed, query, corpus.queries)
        position_bias = learn_position_bias(log, query, discount)
        # Experts rest on relevance, so its weights must not depend on what anyone typed.
        model, relevance, report = learn_relevance(log.visits, repeat_discount(log.visits, believed))
        rating = _standing_ratings(log.visits)
        relevance = np.where(np.isnan(log.visits.rating) & ~np.isnan(rating), rating, relevance)
        return cls(log, corpus, log.visits, believed, discount, position_bias, model, relevance, report)

    def only(self, which: Array) -> "Dataset":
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

    @cached_property
    def standing_rating(self) -> Array:
        """For each visit, the latest rating that its person has given its document, or NaN."""
        return _standing_ratings(self.visits)

    @cached_property
    def usefulness(self) -> Array:
        """Each visit's relevance, as far as it speaks for its document. A poor rating does not."""
        return np.where(~np.isnan(self.standing_rating) & (self.relevance < NEUTRAL_RATING), 0.0, self.relevance)

    @property
    def trusted(self) -> Array:
        """The visits that count where there are no degrees: in naming a person, and in counting people."""
        return self.trust >= TRUSTED

    @cached_property
    def shared_tasks(self) -> Array:
        """For each task, whether enough people have used it for others to be told its name."""
        source = self.visits.source
        people = refill(sum_by(self.visits.task, source, 1, (len(self.log.tasks), source.max(initial=0) + 1)), 1)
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
        return float(np.average(self.relevance, weights=self.query_votes)) if len(self.visits) else 0.5


def _standing_ratings(visits: Visits) -> Array:
    rated = np.flatnonzero(~np.isnan(visits.rating))
    if not len(rated):
        return visits.rating
    reading = group_numbers(visits.person, visits.doc)
    latest = np.full(len(visits), -1)
    np.maximum.at(latest, reading[rated], rated)
    return np.where(latest[reading] >= 0, visits.rating[latest[reading]], np.nan)
