"""The unified term weight index: one weight for each term of each visit, from its three profile weights."""

from dataclasses import dataclass

import numpy as np

from reranker.fuzzy.engine import Controller
from reranker.training.dataset import Dataset
from reranker.training.profiles import Profiles
from reranker.training.sparse import Array, Matrix, aligned, refill, row_of_entries, sum_by, top_k, values_at

TASKS_PER_TERM = 128


@dataclass(frozen=True)
class TermRows:
    """One row for each term of each visit's query."""

    visit: Array
    term: Array
    weights: Array  # In the task's, the user's and the document's profile. NaN where there is no such profile.

    @classmethod
    def of(cls, dataset: Dataset, profiles: Profiles) -> "TermRows":
        terms = dataset.corpus.queries[dataset.query]
        visit, visits = row_of_entries(terms), dataset.visits
        owners = (profiles.task, visits.task), (profiles.user, visits.user), (profiles.doc, visits.doc)
        weights = np.column_stack([values_at(profile, owner[visit], terms.indices) for profile, owner in owners])
        return cls(visit, terms.indices, np.where(weights > 0, weights, np.nan))


@dataclass(frozen=True)
class Utwi:
    """The index's mean weights. A cell is a term in a task, numbered by its place among the entries of `tasks`."""

    tasks: Matrix  # Term by task.
    docs: Matrix  # Document by cell.


def learn_utwi(dataset: Dataset, rows: TermRows, controller: Controller) -> Utwi:
    visits, corpus = dataset.visits, dataset.corpus
    unified, discount, task = controller(rows.weights), dataset.query_votes[rows.visit], visits.task[rows.visit]

    def mean(row: Array, column: Array, shape: tuple[int, int]) -> Matrix:
        counts = sum_by(row, column, discount, shape)
        return refill(counts, aligned(counts, sum_by(row, column, discount * unified, shape)).data / counts.data)

    tasks = top_k(mean(rows.term, task, (len(corpus.terms), len(dataset.log.tasks))), TASKS_PER_TERM)
    numbered = tasks.astype(np.int32)
    numbered.data = np.arange(1, tasks.nnz + 1)
    cell = values_at(numbered, rows.term, task) - 1
    # In a mean, even the lightest visit could stand alone.
    doc = np.where(dataset.trusted, visits.doc, -1)
    return Utwi(tasks, mean(doc[rows.visit], cell, (len(corpus.docs), tasks.nnz)))
