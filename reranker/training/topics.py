"""Topics: clusters of queries that are alike in their words and in the documents that they led to."""

import numpy as np
from scipy.sparse import hstack

from reranker.core.compiled import kernel
from reranker.training.dataset import Dataset
from reranker.training.sparse import Array, Matrix, arrays, sum_by, top_k, unit_rows

CLOSE_ENOUGH = 0.3  # The cosine at which a query joins a cluster.
LEADERS_PER_FEATURE = 32  # A term or document that more clusters share than this tells them apart no further.


def learn_topics(dataset: Dataset, query_vectors: Matrix) -> Array:
    """Each visit's topic. They are numbered after the tasks, since a task is a topic too."""
    queries, query = np.unique(dataset.query, return_inverse=True)
    useful = dataset.votes * dataset.relevance
    docs = sum_by(query, dataset.visits.doc, useful, (len(queries), len(dataset.corpus.docs)))
    vectors = unit_rows(hstack([query_vectors[queries], unit_rows(top_k(docs, 32), slack=0.5)], "csr"))
    order = np.argsort(-docs.sum(axis=1), kind="stable")
    clusters = _follow_leaders(*arrays(vectors), vectors.shape[1], order)
    topic: Array = len(dataset.log.tasks) + clusters[query]
    return topic


@kernel
def _follow_leaders(offsets: Array, features: Array, values: Array, width: int, order: Array) -> Array:
    """One pass, best supported first: each vector joins the closest leader, or becomes one if none is close enough."""
    cluster, cosines = np.empty(len(order), np.int64), np.zeros(len(order))
    # For each feature, a linked list of the leaders' entries.
    latest, earlier, lengths = np.full(width, -1), np.full(len(features), -1), np.zeros(width, np.int64)
    leader_of = np.empty(len(features), np.int64)
    leaders = 0
    for row in order:
        met = []
        for entry in range(offsets[row], offsets[row + 1]):
            other = latest[features[entry]]
            while other >= 0:
                met.append(leader_of[other])
                cosines[leader_of[other]] += values[entry] * values[other]
                other = earlier[other]
        cluster[row], best = leaders, CLOSE_ENOUGH
        for leader in met:
            if cosines[leader] > best:
                cluster[row], best = leader, cosines[leader]
            cosines[leader] = 0
        if cluster[row] == leaders:
            for entry in range(offsets[row], offsets[row + 1]):
                feature = features[entry]
                if lengths[feature] < LEADERS_PER_FEATURE:
                    leader_of[entry], earlier[entry], latest[feature] = leaders, latest[feature], entry
                    lengths[feature] += 1
            leaders += 1
    return cluster
