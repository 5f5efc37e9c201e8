"""The visits that a generation is built from, each with what it is worth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from reranker.core.documents import Document
from reranker.core.settings import Settings
from reranker.ranking.relevance import NEUTRAL_RATING, RelevanceModel
from reranker.ranking.tasks import NO_TASK
from reranker.training.corpus import Corpus
from reranker.training.jobs import Jobs
from reranker.training.log import Log, Visits
from reranker.training.position import learn_position_bias, look_chances
from reranker.training.relevance import learn_relevance
from reranker.training.report import RelevanceReport
from reranker.training.sparse import Array, sum_by
from reranker.training.tables import Blocks
from reranker.training.weights import (
    LEAST_PEOPLE,
    TRUSTED,
    anonymous_discount,
    fading,
    query_discount,
    reach,
    repeat_discount,
    say,
    trust,
)

Documents = Callable[[Sequence[str]], Iterable[tuple[str, Document]]]  # Those with these keys, and perhaps others.


class WeighedVisits(Visits):
    """Here `query` is a row of `Corpus.queries`."""

    trust: Array  # See `trust`.
    trusted: Array  # Whether it counts where there are no degrees: in naming a person, and in counting people.
    discount: Array  # See `query_discount`.
    reach: Array  # See `reach`.
    say: Array  # See `say`.
    relevance: Array  # An unrated visit takes the person's rating of its document, if they have given one.
    standing_rating: Array  # The latest rating that its person has given its document, or NaN.
    usefulness: Array  # Its relevance, as far as it speaks for its document. A poor rating does not.
    votes: Array  # What it counts for as evidence for other people.
    query_votes: Array  # The same, where evidence is kept by query.
    own_votes: Array  # What it counts for as evidence for its own person, who is always believed.
    faded: Array  # See `fading`.


@dataclass(frozen=True)
class Dataset:
    log: Log
    corpus: Corpus
    visits: WeighedVisits
    position_bias: float  # See `examination`.
    looks: Blocks  # See `look_chances`.
    relevance_model: RelevanceModel
    relevance_report: RelevanceReport
    half_life_days: float
    jobs: Jobs

    @classmethod
    def of(cls, log: Log, documents: Documents, settings: Settings, jobs: Jobs) -> "Dataset":
        corpus = Corpus.of(log, documents(log.docs.tolist()), settings, jobs)
        visits = WeighedVisits(**log.visits.columns)
        searched = np.array([bool(text) for text in log.queries()], bool)[visits.query]
        visits.add(jobs, trust=trust(visits, searched))
        visits.add(jobs, trusted=visits.trust >= TRUSTED, query=corpus.bag[visits.query])
        visits.add(jobs, reach=reach(visits, searched))
        askings = visits.select("number", "person", "doc", "query", "trust")
        visits.add(jobs, **by_person(partial(query_discount, terms=corpus.queries), askings, ["discount"], jobs))
        visits.add(jobs, say=say(visits, visits.discount, visits.reach))
        position_bias = learn_position_bias(log, visits.query, visits.discount * visits.say, jobs)
        _share_votes(visits, jobs)
        # Experts rest on relevance, so its weights must not depend on what anyone typed.
        model, relevance, report = learn_relevance(visits, log.levels, visits.votes)
        takes_rating = np.isnan(visits.rating) & ~np.isnan(visits.standing_rating)
        visits.add(jobs, relevance=np.where(takes_rating, visits.standing_rating, relevance))
        _weigh(visits, settings.half_life_days, jobs)
        bias = position_bias()
        looks = log.shown.map(lambda shown: look_chances(shown, bias, len(corpus.docs)))
        return cls(log, corpus, visits, bias, looks, model, report, settings.half_life_days, jobs)

    def only(self, which: Array) -> "Dataset":
        """As if the other visits had not happened."""
        if which.all():
            return self
        visits = WeighedVisits.joined([self.visits], self.jobs, which)
        visits.add(self.jobs, number=np.arange(len(visits), dtype=np.int32))
        _share_votes(visits, self.jobs)
        _weigh(visits, self.half_life_days, self.jobs)
        return replace(self, visits=visits)

    @cached_property
    def shared_tasks(self) -> Array:
        """For each task, whether enough people have used it for others to be told its name."""
        source = self.visits.source
        people = sum_by(self.visits.task, source, 1, (len(self.log.tasks), source.max(initial=0) + 1))
        shared: Array = np.diff(people.indptr) >= LEAST_PEOPLE
        shared[NO_TASK] = True
        return shared

    @cached_property
    def mean_relevance(self) -> float:
        visits = self.visits
        return float(np.average(visits.relevance, weights=visits.query_votes * visits.say)) if len(visits) else 0.5


def by_person(
    function: Callable[[Any], Sequence[Array]], visits: Visits, names: list[str], jobs: Jobs
) -> dict[str, Array]:
    """The columns that a function gives, worked out for a few people's visits at a time."""
    columns = {name: np.empty(len(visits)) for name in names}
    for numbers, results in jobs.map(_numbered, ((function, part) for _, part in visits.by("person"))):
        for column, result in zip(columns.values(), results, strict=True):
            column[numbers] = result
    return columns


def _numbered(function: Callable[[Visits], Sequence[Array]], visits: Visits) -> tuple[Array, Sequence[Array]]:
    return visits.number, function(visits)


def _share_votes(visits: WeighedVisits, jobs: Jobs) -> None:
    readings = visits.select("number", "person", "doc", "rating", "trust")
    visits.add(jobs, **by_person(repeat_discount, readings, ["votes", "own_votes", "standing_rating"], jobs))


def _weigh(visits: WeighedVisits, half_life_days: float, jobs: Jobs) -> None:
    is_poor = ~np.isnan(visits.standing_rating) & (visits.relevance < NEUTRAL_RATING)
    visits.add(jobs, usefulness=np.where(is_poor, 0.0, visits.relevance), faded=fading(visits.time, half_life_days))
    visits.add(jobs, votes=anonymous_discount(visits, visits.votes * visits.reach))
    visits.add(jobs, query_votes=anonymous_discount(visits, visits.discount))
