"""The thesis's fuzzy profiles: how well each term describes the queries of a person, a task or a document."""

from dataclasses import dataclass

import numpy as np

from reranker.fuzzy.engine import Controller
from reranker.training.dataset import Dataset
from reranker.training.sparse import Array, Matrix, aligned, group_numbers, over_row_maximum, refill, sum_by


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
    asking = group_numbers(visits.person, dataset.query)
    _, first = np.unique(asking, return_index=True)
    counts = corpus.queries[dataset.query[first]]
    holding = np.bincount(counts.indices, minlength=counts.shape[1])
    rarity = np.log(max(1, len(first)) / np.maximum(holding, 1))

    def profile(owner: Array, owners: int) -> Matrix:
        share = refill(sum_by(owner, asking, 1, (owners, len(first))), 1)
        return term_weights(share @ counts, share @ refill(counts, 1), rarity, controller)

    return Profiles(
        profile(visits.task, len(dataset.log.tasks)),
        profile(visits.user, len(corpus.people)),
        profile(np.where(dataset.trusted, visits.doc, -1), len(corpus.docs)),
        np.log((len(first) + 2) / (holding + 1)),
        float(np.log(len(first) + 2)),
    )


def term_weights(occurrences: Matrix, queries: Matrix, rarity: Array, controller: Controller) -> Matrix:
    """Controller A on NDTF, NDF and NIDF: TF/DF, DF and log(|Q|/n), each over its maximum in the owner's queries."""
    repetition = refill(queries, aligned(queries, occurrences).data / queries.data)
    inputs = repetition, queries, refill(queries, rarity[queries.indices])
    return refill(queries, controller(np.column_stack([over_row_maximum(each) for each in inputs])))
