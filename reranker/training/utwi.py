"""The unified term weight index: one weight for each term of each visit, from its three profile weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reranker.fuzzy.engine import Controller
from reranker.fuzzy.induction import learn_rules
from reranker.fuzzy.rules import LearnedRules, RuleBase
from reranker.training.dataset import Dataset, WeighedVisits
from reranker.training.profiles import Profiles
from reranker.training.sparse import Array, Matrix, aligned, only_rows, refill, row_of_entries, sum_by, top_k, values_at
from reranker.training.tables import Blocks, even_spans

TASKS_PER_TERM = 128
RULE_VISITS = 200_000  # Enough to learn a few dozen rules from.


@dataclass(frozen=True)
class Utwi:
    """A cell is a term in a task, numbered by its place among the entries of `tasks`."""

    tasks: Matrix  # Term by task: the mean weight.
    visits: Blocks  # Visit by term.


def learn_thesis_rules(dataset: Dataset, profiles: Profiles, start: RuleBase) -> LearnedRules:
    """Controller B's rules. They count rows and take no weights, so a discounted visit is kept by chance."""
    votes = dataset.visits.query_votes
    kept = np.flatnonzero(np.random.default_rng(0).random(len(votes)) < votes * min(1, RULE_VISITS / len(votes)))
    visits = dataset.visits.select("task", "user", "doc", "query", "relevance")[kept]
    terms = dataset.corpus.queries[visits.query]
    visit, weights = row_of_entries(terms), _profile_weights(visits, terms, profiles.task, profiles.user, profiles.doc)
    return learn_rules(weights, visits.relevance[visit], start, kept[visit])


def learn_utwi(dataset: Dataset, profiles: Profiles, controller: Controller) -> Utwi:
    visits, queries = dataset.visits.select("task", "user", "doc", "query", "query_votes"), dataset.corpus.queries
    parts, unified = (visits[rows] for rows in even_spans(len(visits), 1 / 2)), Blocks(dataset.jobs)

    def task(part: WeighedVisits) -> tuple[Any, ...]:
        user, doc = only_rows(profiles.user, part.user), only_rows(profiles.doc, part.doc)
        return part, queries[part.query], controller, profiles.task, user, doc

    sums = counts = 0
    for weights, own_sums, own_counts in dataset.jobs.map(_unified, map(task, parts)):
        unified.append(weights)
        sums, counts = own_sums + sums, own_counts + counts
    return Utwi(top_k(_means(sums, counts), TASKS_PER_TERM), unified)


def document_cells(visits: WeighedVisits, unified: Matrix, tasks: Matrix, documents: int) -> Matrix:
    """Document by cell: the mean weight, given all the visits of some documents and their rows of the index."""
    visit, row = row_of_entries(unified), np.repeat(np.arange(tasks.shape[0]), np.diff(tasks.indptr))
    cells = np.append(row * tasks.shape[1] + tasks.indices, np.iinfo(np.int64).max)
    cell = np.searchsorted(cells, sought := unified.indices.astype(np.int64) * tasks.shape[1] + visits.task[visit])
    # In a mean, even the lightest visit could stand alone.
    doc = np.where(visits.trusted[visit] & (cells[cell] == sought), visits.doc[visit], -1)
    votes = visits.query_votes[visit]
    return _means(*(sum_by(doc, cell, amounts, (documents, tasks.nnz)) for amounts in (votes * unified.data, votes)))


def _unified(visits: WeighedVisits, terms: Matrix, controller: Controller, *profiles: Matrix) -> list[Matrix]:
    """Some visits' rows of the index, and by term and task, their weights' sum and their votes."""
    visit, weights = row_of_entries(terms), controller(_profile_weights(visits, terms, *profiles))
    task, votes, shape = visits.task[visit], visits.query_votes[visit], profiles[0].shape[::-1]
    return [refill(terms, weights), *(sum_by(terms.indices, task, each, shape) for each in (votes * weights, votes))]


def _profile_weights(visits: WeighedVisits, terms: Matrix, *profiles: Matrix) -> Array:
    """For each term of each visit, its weight in the task's, the user's and the document's profile, or NaN."""
    visit, owners = row_of_entries(terms), zip(profiles, (visits.task, visits.user, visits.doc), strict=True)
    weights = np.column_stack([values_at(profile, owner[visit], terms.indices) for profile, owner in owners])
    return np.where(weights > 0, weights, np.nan)


def _means(sums: Matrix, counts: Matrix) -> Matrix:
    return refill(counts, aligned(counts, sums).data / counts.data)
