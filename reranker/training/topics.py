"""Topics: clusters of queries that are alike in their words and in the documents that they led to."""

import numpy as np
from scipy.sparse import hstack

from reranker.core.compiled import kernel
from reranker.training.dataset import Dataset
from reranker.training.jobs import Kept
from reranker.training.sparse import Array, Matrix, arrays, sum_by, top_k, unit_rows

CLOSE_ENOUGH = 0.3  # The cosine at which a query joins a cluster.
LEADERS_PER_FEATURE = 32  # A term or document that more clusters share than this tells them apart no further.


def learn_topics(dataset: Dataset, query_vectors: Matrix) -> Kept[Array]:
    """Each query's cluster, or -1 if it led to no visit."""
    visits, shape = dataset.visits, (query_vectors.shape[0], len(dataset.corpus.docs))
    docs = sum_by(visits.query, visits.doc, visits.votes * visits.relevance, shape)
    return dataset.jobs.start(_clusters, query_vectors, docs)


def _clusters(terms: Matrix, docs: Matrix) -> Array:
    asked, clusters = np.flatnonzero(np.diff(docs.indptr)), np.full(docs.shape[0], -1, np.int32)
    vectors = unit_rows(hstack([terms[asked], unit_rows(top_k(docs[asked], 32), slack=0.5)], "csr"))
    order = np.argsort(-docs.sum(axis=1)[asked], kind="stable")
    clusters[asked] = _follow_leaders(*arrays(vectors), vectors.shape[1], order)
    return clusters


@kernel
def _follow_leaders(offsets: Array, features: Array, values: Array, width: int, order: Array) -> Array:
    """One pass, best supported first: each vector joins the closest leader, or becomes one if none is close enough."""
    cluster, cosines = np.empty(len(order), np.int64), np.zeros(len(order))
    # For each feature, a linked list of the leaders' entries. They count from 1, and 0 ends it.
    latest, earlier, lengths = np.zeros(width, np.int64), np.zeros(len(features), np.int64), np.zeros(width, np.int64)
    leader_of = np.empty(len(features), np.int64)
    leaders = 0
    for row in order:
        met = []
        for entry in range(offsets[row], offsets[row + 1]):
            other = latest[features[entry]] - 1
            while other >= 0:
                met.append(leader_of[other])
                cosines[leader_of[other]] += values[entry] * values[other]
                other = earlier[other] - 1
        cluster[row], best = leaders, CLOSE_ENOUGH
        for leader in met:
            if cosines[leader] > best:
                cluster[row], best = leader, cosines[leader]
            cosines[leader] = 0
        if cluster[row] == leaders:
            for entry in range(offsets[row], offsets[row + 1]):
                feature = features[entry]
                if lengths[feature] < LEADERS_PER_FEATURE:
                    leader_of[entry], earlier[entry], latest[feature] = leaders, latest[feature], entry + 1
                    lengths[feature] += 1
            leaders += 1
    return cluster
