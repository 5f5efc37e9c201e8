"""Who has read what: a person's visits to one document, taken together."""

from dataclasses import dataclass

import numpy as np

from reranker.ranking.relevance import leaning
from reranker.training.dataset import Dataset
from reranker.training.sparse import Array, group_numbers


@dataclass(frozen=True)
class Readings:
    """One row for each person and document: person by person, and the latest first."""

    visit: Array  # The latest visit.
    person: Array
    user: Array
    doc: Array
    since: Array  # How many other documents the person has gone on to.
    vote: Array  # What it counts for to others: about 1 for a visit of the usual relevance.
    leaning: Array  # What it counts for to the person: by their latest rating, or else by their best visit.
    rated: Array
    of_visit: Array  # By visit: its row.
    readers: Array  # By document: how many people are known to have read it.

    @classmethod
    def of(cls, dataset: Dataset) -> "Readings":
        visits = dataset.visits
        person = visits.person
        reading = group_numbers(person, visits.doc)
        latest = np.zeros(reading.max(initial=-1) + 1, np.int64)
        np.maximum.at(latest, reading, np.arange(len(visits)))
        best = np.zeros(len(latest))
        np.maximum.at(best, reading, dataset.relevance)
        votes = np.bincount(reading, dataset.votes * dataset.usefulness) / max(dataset.mean_relevance, 0.1)

        order = np.lexsort((-latest, person[latest]))
        latest = latest[order]
        person, rating = person[latest], dataset.standing_rating[latest]
        rated = ~np.isnan(rating)
        since = np.arange(len(latest)) - np.searchsorted(person, person)
        leanings = leaning(np.where(rated, rating, best[order]), rated)
        return cls(
            latest,
            person,
            visits.user[latest],
            visits.doc[latest],
            since,
            np.minimum(votes[order], 1.5),
            leanings,
            rated,
            np.argsort(order)[reading],
            _reader_counts(dataset),
        )


def _reader_counts(dataset: Dataset) -> Array:
    doc, source = dataset.visits.doc[dataset.trusted], dataset.visits.source[dataset.trusted]
    _, first = np.unique(group_numbers(doc, source), return_index=True)
    return np.bincount(doc[first], minlength=len(dataset.corpus.docs))
