"""Taste: latent vectors and neighbours for documents, and for each person the sum of those of their documents.

A document's only reader says nothing about it here, so nobody can place a page among others alone.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from reranker.ranking.signals.user import COVISIT_DIMENSIONS, TASTE_DIMENSIONS
from reranker.training.jobs import Jobs, Kept
from reranker.training.readings import Readings
from reranker.training.sparse import Array, Matrix, sum_by, to_unit, top_k, unit_rows
from reranker.training.tables import Blocks, even_spans, stacked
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

    vectors: Blocks  # From its text, its readers, and what else they read.
    covisits: Blocks  # From the documents that are read shortly before and after it.
    neighbours: Blocks  # The strongest of those.


def learn_taste(readings: Readings, readers: Array, text: Blocks, jobs: Jobs) -> Taste:
    """`readers` counts those of each document."""
    kept = np.flatnonzero((readers[readings.doc] > 1) & (readings.since < LATEST_OWN))
    kept = np.sort(kept[np.argsort(readings.visit[kept])[-LATEST_READINGS:]])
    covisits = jobs.start(_covisits, readings.select("person", "doc", "vote", "since")[kept], readers)
    vectors = _taste_vectors(readings, readers, text, jobs)
    latent, neighbours = _in_blocks(*covisits(), [rows for rows, _ in text], jobs)
    return Taste(vectors(), latent, neighbours)


def _in_blocks(place: Array, latent: Array, neighbours: Matrix, blocks: list[slice], jobs: Jobs) -> list[Blocks]:
    return [Blocks(jobs, (latent[place[rows]] for rows in blocks)), Blocks(jobs, (neighbours[rows] for rows in blocks))]


def related_documents(taste: Taste, readers: Array, demand: Array, jobs: Jobs) -> Matrix:
    """For each document, those whose vectors are most like its own, favouring those in demand.

    These are shown, so both documents must have three readers, and no pair is listed for one person reading both.
    """
    by_demand = np.argsort(-demand, kind="stable")
    widely_read = by_demand[readers[by_demand] >= LEAST_PEOPLE]
    sources, targets = widely_read[:RELATED_SOURCES], widely_read[:RELATED_TARGETS]
    wanted = np.hstack([taste.vectors[targets], taste.covisits[targets] / 2]).T
    bonus = (DEMAND * np.log1p(2 * demand[targets])).astype(np.float32)
    groups = (sources[rows] for rows in even_spans(len(sources), 10))
    vectors = ((docs, np.hstack([taste.vectors[docs], taste.covisits[docs]])) for docs in groups)
    best = stacked(list(jobs.map(_most_alike, ((*group, targets, wanted, bonus) for group in vectors)))).tocoo()
    return sum_by(sources[best.row], targets[best.col], best.data, (len(demand),) * 2)


def _most_alike(docs: Array, vectors: Array, targets: Array, wanted: Array, bonus: Array) -> Matrix:
    """Some documents by the targets: the best scores."""
    blocks = []
    for rows in even_spans(len(docs), 200):
        likeness = vectors[rows] @ wanted
        source, target = np.unravel_index(np.flatnonzero(likeness > LEAST_LIKENESS), likeness.shape)
        scores = (likeness[source, target] + bonus[target]) * (docs[rows][source] != targets[target])
        blocks.append(top_k(sum_by(source, target, scores, likeness.shape), RELATED))
    return stacked(blocks)


def _taste_vectors(readings: Readings, reader_counts: Array, text: Blocks, jobs: Jobs) -> Kept[Blocks]:
    """A truncated SVD of documents described by both their text and their readers, drawn towards those readers."""
    linking = np.bincount(readings.person) > 1  # Whoever read only one document links it to no other.
    person = np.where(linking, np.cumsum(linking) - 1, -1)[readings.person]
    read = sum_by(readings.doc, person, readings.vote, (len(text), max(1, linking.sum())))
    del person
    # Someone who reads everything says less about each document.
    readers = (_scaling(reader_counts > 1) @ read @ _scaling((read.sum(axis=0) + 1) ** -0.5)).sorted_indices()
    popularity = read.sum(axis=1)
    known = np.diff(readers.indptr) + np.concatenate([np.diff(block.indptr) for _, block in text]) > 0

    def described(rows: Array | slice, own_text: Matrix) -> Matrix:
        return hstack([unit_rows(readers[rows]), own_text], "csr")

    sample = _sample(known, popularity)
    weight = _scaling((popularity[sample] + 0.3) ** 0.25)
    decomposition = jobs.start(_axes, weight @ described(sample, text[sample]), TASTE_DIMENSIONS, 1)

    def vectors() -> Blocks:
        columns, axes = decomposition()
        raw = Blocks(jobs, (to_unit(described(rows, block)[:, columns] @ axes) for rows, block in text))
        del axes
        # What all documents have in common is nobody's taste.
        weights = ((popularity + 0.1) * known).astype(np.float32)
        mean = raw.combined(weights) / max(weights.sum(), 1e-9)
        own = Blocks(jobs, (to_unit(block - mean * known[rows, None], slack=1e-3) for rows, block in raw))
        tastes = to_unit(own.combined(read.T))
        drawn = (OWN_SHARE * block + to_unit(readers[rows] @ tastes) for rows, block in own)
        return Blocks(jobs, (to_unit(block, slack=1e-3) for block in drawn))

    return vectors


def _covisits(readings: Readings, readers: Array) -> tuple[Array, Array, Matrix]:
    """Each document's row among some latent vectors, those vectors, and its neighbours."""
    person, doc, vote, recency = readings.person, readings.doc, readings.vote, (1.0 + readings.since) ** -0.25
    counts = csr_array((len(readers),) * 2, dtype=np.float32)
    for step in range(1, WINDOW + 1):
        same = person[:-step] == person[step:]
        amounts = np.minimum(vote[:-step], vote[step:]) * recency[:-step] * PER_STEP ** (step - 1)
        counts += sum_by(doc[:-step][same], doc[step:][same], amounts[same], counts.shape)
    counts += counts.T
    scale = ((counts.sum(axis=1) + 10) ** -0.5).astype(np.float32)  # By how much each document is read.
    counts.data *= scale.repeat(np.diff(counts.indptr))
    counts.data *= scale[counts.indices]
    known = np.diff(counts.indptr) > 0
    columns, axes = _axes(counts[_sample(known, readers)], COVISIT_DIMENSIONS, rounds=3)
    latent = to_unit(counts[:, columns][np.flatnonzero(known)] @ axes, slack=0.01)
    return np.where(known, np.cumsum(known) - 1, -1), np.pad(latent, ((0, 1), (0, 0))), top_k(counts, NEIGHBOURS)


def _sample(known: Array, priority: Array) -> Array:
    """A large matrix is judged by its rows of the highest priority."""
    rows = np.flatnonzero(known)
    return np.sort(rows[np.argsort(-priority[rows], kind="stable")[:SAMPLE]])


def _axes(sample: Matrix, dimensions: int, rounds: int) -> tuple[Array, Array]:
    """The columns in use, and for those the leading right singular vectors, filled up with zeros if there are few."""
    from sklearn.utils.extmath import randomized_svd  # Slow to import, so only the workers do.

    columns = np.flatnonzero(np.bincount(sample.indices))
    axes = np.zeros((len(columns), dimensions), np.float32)
    if count := min(dimensions, sample.shape[0], len(columns)):
        axes[:, :count] = randomized_svd(sample[:, columns], count, n_iter=rounds, random_state=0)[2].T
    return columns, axes


def _scaling(factors: Array) -> Matrix:
    return diags_array(factors.astype(np.float32), format="csr")
