"""Taste: latent vectors and neighbours for documents, and for each person the sum of those of their documents.

A document's only reader says nothing about it here, so nobody can place a page among others alone.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack
from sklearn.utils.extmath import randomized_svd

from reranker.ranking.signals.user import COVISIT_DIMENSIONS, TASTE_DIMENSIONS
from reranker.training.readings import Readings
from reranker.training.sparse import BLOCK_ROWS, Array, Matrix, sum_by, top_k, unit_rows
from reranker.training.weights import LEAST_PEOPLE

NEIGHBOURS = 24
WINDOW, PER_STEP = 8, 0.8  # Documents are covisited if read within so many steps, and count less for each step.
LATEST_OWN, LATEST_READINGS = 200, 1_000_000  # Covisits are counted among each person's latest, and everyone's.
OWN_SHARE = 0.7  # A document's own vector, beside 1 for the mean taste of its readers.
SAMPLE = 50_000  # Documents enough to find the dimensions from.
RELATED, RELATED_SOURCES, RELATED_TARGETS = 20, 50_000, 10_000
LEAST_LIKENESS, DEMAND = 0.3, 0.25


@dataclass(frozen=True)
class Taste:
    """Each has a row for each document. A vector has unit length, or is 0 where nothing is known."""

    vectors: Array  # From its text, its readers, and what else they read.
    covisits: Array  # From the documents that are read shortly before and after it.
    neighbours: Matrix  # The strongest of those.


def learn_taste(readings: Readings, text: Matrix) -> Taste:
    covisits = _covisits(readings)
    latent = covisits @ _axes(covisits, readings.readers, COVISIT_DIMENSIONS, rounds=3)
    return Taste(_taste_vectors(readings, text), to_unit(latent, slack=0.01), top_k(covisits, NEIGHBOURS))


def related_documents(taste: Taste, readings: Readings, demand: Array) -> Matrix:
    """For each document, those whose vectors are most like its own, favouring those in demand.

    These are shown, so both documents must have three readers, and no pair is listed for one person reading both.
    """
    by_demand = np.argsort(-demand, kind="stable")
    widely_read = by_demand[readings.readers[by_demand] >= LEAST_PEOPLE]
    sources, targets = widely_read[:RELATED_SOURCES], widely_read[:RELATED_TARGETS]
    wanted = np.hstack([taste.vectors[targets], taste.covisits[targets] / 2]).T
    bonus, count = (DEMAND * np.log1p(2 * demand[targets])).astype(np.float32), min(RELATED, len(targets))
    related = csr_array((len(demand),) * 2, dtype=np.float32)
    for docs in np.array_split(sources, len(sources) // 500 + 1) if count else ():
        likeness = np.hstack([taste.vectors[docs], taste.covisits[docs]]) @ wanted
        scores = (likeness + bonus) * (likeness > LEAST_LIKENESS) * (docs[:, None] != targets)
        best = np.argpartition(-scores, count - 1)[:, :count]  # From the other end, the many zeros slow it tenfold.
        amounts = np.take_along_axis(scores, best, axis=1).ravel()
        related += sum_by(docs.repeat(count), targets[best].ravel(), amounts, related.shape)
    return related


def to_unit(vectors: Array, slack: float = 1e-6) -> Array:
    """Scale rows to unit length, in place to save memory. With more slack, a short row stays short."""
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + slack
    return vectors


def _taste_vectors(readings: Readings, text: Matrix) -> Array:
    """A truncated SVD of documents described by both their text and their readers, drawn towards those readers."""
    person = np.full(len(readings.person), -1)  # Whoever read only one document links it to no other.
    linking = np.bincount(readings.person)[readings.person] > 1
    person[linking] = np.unique(readings.person[linking], return_inverse=True)[1]
    read = sum_by(person, readings.doc, readings.vote, (person.max(initial=0) + 1, text.shape[0]))
    # Someone who reads everything says less about each document.
    readers = (_scaling((read.sum(axis=1) + 1) ** -0.5) @ read @ _scaling(readings.readers > 1)).T.tocsr()
    popularity, known = read.sum(axis=0), np.diff(readers.indptr) + np.diff(text.indptr) > 0

    described = hstack([unit_rows(readers), text], "csr")
    axes = _axes(_scaling((popularity + 0.3) ** 0.25) @ described, popularity, TASTE_DIMENSIONS, rounds=1)
    vectors = to_unit(described @ axes)
    del described, axes
    # What all documents have in common is nobody's taste.
    weights = ((popularity + 0.1) * known).astype(np.float32)
    np.subtract(vectors, weights @ vectors / max(weights.sum(), 1e-9), out=vectors, where=known[:, None])
    tastes = to_unit(read @ to_unit(vectors, slack=1e-3))
    for first in range(0, len(vectors), BLOCK_ROWS):
        block = slice(first, first + BLOCK_ROWS)
        vectors[block] = OWN_SHARE * vectors[block] + to_unit(readers[block] @ tastes)
    return to_unit(vectors, slack=1e-3)


def _covisits(readings: Readings) -> Matrix:
    """Document by document, normalised by how much each is read."""
    kept = np.flatnonzero((readings.readers[readings.doc] > 1) & (readings.since < LATEST_OWN))
    kept = np.sort(kept[np.argsort(readings.visit[kept])[-LATEST_READINGS:]])
    person, doc, vote = readings.person[kept], readings.doc[kept], readings.vote[kept]
    recency, shape = (1.0 + readings.since[kept]) ** -0.25, (len(readings.readers),) * 2
    counts = csr_array(shape, dtype=np.float32)
    for step in range(1, WINDOW + 1):
        same = person[:-step] == person[step:]
        amounts = np.minimum(vote[:-step], vote[step:]) * recency[:-step] * PER_STEP ** (step - 1)
        counts += sum_by(doc[:-step][same], doc[step:][same], amounts[same], shape)
    counts += counts.T
    scale = _scaling((counts.sum(axis=1) + 10) ** -0.5)
    return (scale @ counts @ scale).tocsr()


def _axes(matrix: Matrix, priority: Array, dimensions: int, rounds: int) -> Array:
    """The leading right singular vectors as columns, filled up with zeros if the matrix is too small.

    A large matrix is judged by its rows of the highest priority.
    """
    axes, rows = np.zeros((matrix.shape[1], dimensions), np.float32), np.flatnonzero(np.diff(matrix.indptr))
    if len(rows):
        sample = matrix[np.sort(rows[np.argsort(-priority[rows], kind="stable")[:SAMPLE]])]
        columns = np.unique(sample.indices)
        count = min(dimensions, sample.shape[0], len(columns))
        axes[columns, :count] = randomized_svd(sample[:, columns], count, n_iter=rounds, random_state=0)[2].T
    return axes


def _scaling(factors: Array) -> Matrix:
    return diags_array(factors.astype(np.float32), format="csr")
