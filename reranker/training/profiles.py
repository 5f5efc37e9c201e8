"""The thesis's fuzzy profiles: how well each term describes the queries of a person, a task or a document."""

from dataclasses import dataclass

import numpy as np

from reranker.fuzzy.engine import Controller
from reranker.training.dataset import Dataset
from reranker.training.sparse import (
    Array,
    Matrix,
    aligned,
    first_places,
    group_numbers,
    over_row_maximum,
    refill,
    sum_by,
    widened,
)
from reranker.training.tables import in_blocks


@dataclass(frozen=True)
class Profiles:
    """Each is a matrix of term weights, with a row for each task, person or document."""

    task: Matrix
    user: Matrix
    doc: Matrix
    idf: Array  # Of each term among the queries that led to a visit.
    unknown_idf: float


def learn_profiles(dataset: Dataset, controller: Controller) -> Profiles:
    """Weigh terms by the queries that led to a visit, the thesis's Q. One person's query counts once."""
    visits, corpus = dataset.visits, dataset.corpus
    asking = group_numbers(visits.person, visits.query).astype(np.int32)
    first = first_places(asking)
    query = visits.query[first]
    times_asked = np.bincount(query, visits.say[first], corpus.queries.shape[0])
    holding, total = times_asked @ refill(corpus.queries, 1), times_asked.sum()
    rarity = np.log(max(1, total) / np.maximum(holding, 1))

    def profile(owner: Array, owners: int) -> Matrix:
        askings = sum_by(owner, asking, 1, (owners, len(query)))
        asked = widened(refill(askings, 1, query[askings.indices]), corpus.queries.shape[0])
        return in_blocks(term_weights, asked, corpus.queries, rarity, controller, jobs=dataset.jobs)

    return Profiles(
        profile(visits.task, len(dataset.log.tasks)),
        profile(visits.user, len(corpus.people)),
        profile(np.where(visits.trusted, visits.doc, -1), len(corpus.docs)),
        np.log((total + 2) / (holding + 1)),
        float(np.log(total + 2)),
    )


def term_weights(asked: Matrix, terms: Matrix, rarity: Array, controller: Controller) -> Matrix:
    """Controller A on NDTF, NDF and NIDF: TF/DF, DF and log(|Q|/n), each over its maximum in the owner's queries."""
    occurrences, queries = asked @ terms, (asked @ refill(terms, 1)).sorted_indices()
    repetition = refill(queries, aligned(queries, occurrences).data / queries.data)
    inputs = repetition, queries, refill(queries, rarity[queries.indices])
    return refill(queries, controller(np.column_stack([over_row_maximum(each) for each in inputs])))
