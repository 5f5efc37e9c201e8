"""Who has read what: a person's visits to one document, taken together."""

import numpy as np

from reranker.ranking.relevance import leaning
from reranker.training.dataset import Dataset, WeighedVisits
from reranker.training.sparse import Array, group_numbers, sum_by
from reranker.training.tables import Table


class Readings(Table):
    """One row for each person and document: person by person, and the latest first."""

    visit: Array  # The latest visit.
    person: Array
    user: Array
    doc: Array
    since: Array  # How many other documents the person has gone on to.
    vote: Array  # What it counts for to others: about 1 for a visit of the usual relevance.
    leaning: Array  # What it counts for to the person: by their latest rating, or else by their best visit.
    rated: Array


def readings_of(dataset: Dataset) -> Readings:
    columns = "number", "person", "user", "doc", "relevance", "votes", "usefulness", "standing_rating"
    tasks = ((part, dataset.mean_relevance) for _, part in dataset.visits.select(*columns).by("person"))
    return Readings.joined((each for each, _ in dataset.jobs.map(own_readings, tasks)), dataset.jobs)


def own_readings(visits: WeighedVisits, mean_relevance: float) -> tuple[Readings, Array]:
    """The readings in all the visits of some people, and each visit's row."""
    reading = group_numbers(visits.person, visits.doc)
    latest = np.zeros(reading.max(initial=-1) + 1, np.int64)
    np.maximum.at(latest, reading, np.arange(len(visits)))
    best = np.zeros(len(latest))
    np.maximum.at(best, reading, visits.relevance)
    votes = np.bincount(reading, visits.votes * visits.usefulness) / max(mean_relevance, 0.1)

    order = np.lexsort((-latest, visits.person[latest]))
    latest = latest[order]
    person, rating = visits.person[latest], visits.standing_rating[latest]
    rated = ~np.isnan(rating)
    readings = Readings(
        visit=visits.number[latest],
        person=person,
        user=visits.user[latest],
        doc=visits.doc[latest],
        since=(np.arange(len(latest)) - np.searchsorted(person, person)).astype(np.int32),
        vote=np.minimum(votes[order], 1.5),
        leaning=leaning(np.where(rated, rating, best[order]), rated),
        rated=rated,
    )
    return readings, np.argsort(order)[reading]


def reader_counts(dataset: Dataset) -> Array:
    """By document: how many people are known to have read it."""
    visits = dataset.visits
    shape = len(dataset.corpus.docs), visits.source.max(initial=0) + 1
    counts: Array = np.diff(sum_by(np.where(visits.trusted, visits.doc, -1), visits.source, 1, shape).indptr)
    return counts
