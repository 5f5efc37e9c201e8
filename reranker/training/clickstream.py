"""What people read next, for the clickstream engine."""

import numpy as np

from reranker.core.history import SITTING
from reranker.ranking.clickstream import RUN
from reranker.ranking.records import CLICKSTREAM
from reranker.training.dataset import Dataset
from reranker.training.packing import Records, listings
from reranker.training.sparse import sum_by, top_k

KEPT = 8  # Next documents, for each document and distance.


def learn_clickstream(dataset: Dataset) -> Records:
    """For each document, and each of the five distances in a sitting: the documents that were read that much later."""
    docs = dataset.corpus.docs
    order = np.argsort(dataset.visits.person, kind="stable")
    person, doc, time = (column[order] for column in (dataset.visits.person, dataset.visits.doc, dataset.visits.time))
    starts = (np.diff(person, prepend=-1) != 0) | (np.diff(time, prepend=0) > SITTING.seconds)
    steps = starts | (np.diff(doc, prepend=-1) != 0)  # Opening a document again is not a step.
    sitting, doc, discount = np.cumsum(starts)[steps], doc[steps], dataset.visits.votes[order[steps]]

    followers = []
    for later in range(1, RUN + 1):
        together = sitting[:-later] == sitting[later:]
        first, second, votes = doc[:-later][together], doc[later:][together], discount[later:][together]
        followers.append(top_k(sum_by(first, second, votes, (len(docs), len(docs))), KEPT))
    yield from listings(CLICKSTREAM, docs, docs, followers)
