"""Subjects: groups of documents with like text, each large enough to hide which of them a person read.

Nothing here knows who read what, and documents and terms are put in the order of their names first. So the subjects
are the same whatever the log holds.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import kmeans_plusplus
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from reranker.core.documents import split_key
from reranker.training.sparse import Array, Matrix

NO_SUBJECT = -1
LEAST_DOCUMENTS = 10
USUAL_DOCUMENTS = 20
DIMENSIONS = 96
BRANCHES = 256  # A larger collection is divided in stages, which keeps the work nearly linear.
ROUNDS = 10
SAMPLE = 20_000  # Documents enough to find the dimensions from.


def learn_subjects(weights: Matrix, docs: Sequence[str], terms: Sequence[str]) -> Array:
    """Each document's subject, from its tf-idf weights. One without text, or in a tiny collection, has none.

    A subject stays within a collection, since permissions often follow collections.
    """
    subjects, count = np.full(len(docs), NO_SUBJECT), 0
    with_text = sorted(np.flatnonzero(np.diff(weights.indptr)).tolist(), key=docs.__getitem__)
    by_name = np.array(sorted(range(len(terms)), key=terms.__getitem__), np.int64)
    for _, members in groupby(with_text, lambda doc: split_key(docs[doc])[0]):
        if len(rows := np.array(list(members))) >= LEAST_DOCUMENTS:
            for subject in _divided(rows, _latent(weights[rows][:, by_name].sorted_indices())):
                subjects[subject], count = count, count + 1
    return subjects


def _latent(weights: Matrix) -> Array:
    """Latent semantic analysis: unit vectors that are close where documents use related words."""
    shared = np.bincount(weights.indices, minlength=weights.shape[1]) > 1
    if not shared.any():
        return np.zeros((weights.shape[0], 1), np.float32)
    unit = normalize(weights[:, shared])
    sample = unit[:: -(-unit.shape[0] // SAMPLE)]
    *_, axes = randomized_svd(sample, min(DIMENSIONS, *sample.shape), n_iter=2, random_state=0)
    vectors: Array = normalize(unit @ axes.T)
    return vectors


def _divided(docs: Array, vectors: Array) -> Iterator[Array]:
    """The documents of each subject."""
    count = min(BRANCHES, max(2, round(len(docs) / USUAL_DOCUMENTS)))
    cluster = _clusters(vectors, count)
    for members in (cluster == each for each in np.unique(cluster)):
        if 2 * USUAL_DOCUMENTS < members.sum() < len(docs):
            yield from _divided(docs[members], vectors[members])
        else:
            yield docs[members]


def _clusters(vectors: Array, count: int) -> Array:
    """Spherical k-means. A cluster that ends up too small is shared out among the others."""
    centres, _ = kmeans_plusplus(vectors, count, random_state=0, n_local_trials=2)
    for _ in range(ROUNDS):
        cluster: Array = (vectors @ centres.T).argmax(axis=1)
        members = csr_array((np.ones(len(vectors), np.float32), (cluster, np.arange(len(vectors)))))
        centres = normalize(members @ vectors)
    likeness = vectors @ centres.T
    while True:
        cluster = likeness.argmax(axis=1)
        sizes = np.bincount(cluster)
        smallest = np.where(sizes > 0, sizes, len(vectors) + 1).argmin()
        if sizes[smallest] >= LEAST_DOCUMENTS:
            return cluster
        likeness[:, smallest] = -np.inf
