"""Subjects: groups of documents with like text, each large enough to hide which of them a person read.

Nothing here knows who read what, and documents and terms are put in the order of their names first. So the subjects
are the same whatever the log holds.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

import numpy as np
from scipy.sparse import csc_array

from reranker.core.documents import split_key
from reranker.training.jobs import Jobs
from reranker.training.sparse import Array, Matrix, to_unit, unit_rows
from reranker.training.tables import Blocks, even_spans, spans, total

NO_SUBJECT = -1
LEAST_DOCUMENTS = 10
USUAL_DOCUMENTS = 20
DIMENSIONS = 96
BRANCHES = 256  # A larger collection is divided in stages, which keeps the work nearly linear.
ROUNDS = 10
SAMPLE = 20_000  # Documents enough to find the dimensions and the first stage from.


def learn_subjects(weights: Blocks, docs: Array, terms: Sequence[str], jobs: Jobs) -> Array:
    """Each document's subject, from its tf-idf weights. One without text, or in a tiny collection, has none.

    A subject stays within a collection, since permissions often follow collections.
    """
    subjects, count = np.full(len(docs), NO_SUBJECT, np.int32), 0
    has_text = np.concatenate([np.diff(block.indptr) > 0 for _, block in weights])
    with_text = np.flatnonzero(has_text)[np.argsort(docs[has_text], kind="stable")]
    by_name = np.array(sorted(range(len(terms)), key=terms.__getitem__), np.int64)
    for _, members in groupby(with_text.data, lambda doc: split_key(docs.item(doc))[0]):
        if len(rows := np.fromiter(members, np.int64)) >= LEAST_DOCUMENTS:
            for subject in _subjects(weights, rows, by_name, jobs):
                subjects[subject], count = count, count + 1
    return subjects


def _subjects(weights: Blocks, docs: Array, terms: Array, jobs: Jobs) -> Iterator[Array]:
    """The documents of each subject of one collection. The branches of the first stage are divided by tasks."""
    blocks, step = [docs[rows] for rows in even_spans(len(docs))], -(-len(docs) // SAMPLE)
    holding = total(np.bincount(weights[np.sort(rows)].indices, minlength=len(terms)) for rows in blocks)
    shared = terms[holding[terms] > 1]
    axes, centres, sampled = jobs.start(_first_stage, weights[docs[::step]][:, shared])()
    vectors = Blocks(jobs, (_latent(weights[rows][:, shared], axes) for rows in blocks))
    branch = np.concatenate([(block @ centres.T).argmax(axis=1) for _, block in vectors])
    branch[::step] = sampled  # Rounding must not take a document from a branch that has just enough.
    branches = [np.flatnonzero(branch == each) for each in range(len(centres))]
    groups = [branches[span] for span in spans(8 * np.bincount(branch))]
    tasks = (([docs[each] for each in group], vectors[np.concatenate(group)], len(docs)) for group in groups)
    return chain.from_iterable(jobs.map(_divided, tasks))


def _first_stage(sample: Matrix) -> tuple[Array, Array, Array]:
    """Latent semantic analysis: its axes as columns, and the clusters that it shows."""
    from sklearn.utils.extmath import randomized_svd  # Slow to import, so only the workers do.

    axes = np.zeros((0, 1), np.float32)
    if sample.shape[1]:
        axes = randomized_svd(_unit(sample), min(DIMENSIONS, *sample.shape), n_iter=2, random_state=0)[2].T.copy()
    return axes, *_clusters(_latent(sample, axes))


def _latent(weights: Matrix, axes: Array) -> Array:
    """Unit vectors that are close where documents use related words."""
    return to_unit(_unit(weights) @ axes, slack=1e-30)


def _unit(weights: Matrix) -> Matrix:
    return unit_rows(weights.sorted_indices(), slack=1e-30)


def _divided(branches: list[Array], vectors: Array, whole: int) -> list[Array]:
    """The subjects in some branches of a cluster of `whole` documents, given their vectors end to end."""
    subjects = []
    for docs, own in zip(branches, np.split(vectors, np.cumsum([len(each) for each in branches])), strict=False):
        if 2 * USUAL_DOCUMENTS < len(docs) < whole:
            centres, cluster = _clusters(own)
            twigs = [docs[cluster == each] for each in range(len(centres))]
            subjects += _divided(twigs, own[np.argsort(cluster, kind="stable")], len(docs))
        else:
            subjects.append(docs)
    return subjects


def _clusters(vectors: Array) -> tuple[Array, Array]:
    """Spherical k-means: the centres, and each vector's. A cluster that is too small is shared out among the others."""
    from sklearn.cluster import kmeans_plusplus

    count = min(BRANCHES, max(2, round(len(vectors) / USUAL_DOCUMENTS)))
    centres, _ = kmeans_plusplus(vectors, count, random_state=0, n_local_trials=2)
    cluster, ones, offsets = np.empty(0, np.intp), np.ones(len(vectors), np.float32), np.arange(len(vectors) + 1)
    for _ in range(ROUNDS):
        before, cluster = cluster, (vectors @ centres.T).argmax(axis=1)
        if np.array_equal(before, cluster):
            break
        centres = to_unit(csc_array((ones, cluster, offsets)) @ vectors, slack=1e-30)
    likeness = vectors @ centres.T
    cluster = likeness.argmax(axis=1)
    while True:
        sizes = np.bincount(cluster)
        smallest = np.where(sizes > 0, sizes, len(vectors) + 1).argmin()
        if sizes[smallest] >= LEAST_DOCUMENTS:
            kept, cluster = np.unique(cluster, return_inverse=True)
            return centres[kept], cluster
        likeness[:, smallest] = -np.inf
        cluster[cluster == smallest] = likeness[cluster == smallest].argmax(axis=1)
