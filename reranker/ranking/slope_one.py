"""Li's topic recommenders: choose the topic most like the result list, and predict by its weighted Slope One."""

import numpy as np

from reranker.core.compiled import kernel
from reranker.ranking.records import Doc, Topic, number, part, total_size
from reranker.ranking.vectors import VACANT, Floats, Integers, Vector, add, add_vector, get, new_table, top_key


@kernel
def closest_topic(entries: Vector, docs: Integers, scores: Floats, lengths: Floats) -> int:
    """By cosine, with the list and each topic as vectors over documents. VACANT if no topic shares one."""
    cosines = new_table(total_size(entries, docs, Doc.TOPICS))
    for hit, doc in enumerate(docs):
        add_vector(cosines, part(entries, doc, Doc.TOPICS), scores[hit])
    for entry in cosines:
        if entry.value > 0:
            entry.value = entry.value / lengths[entry.key] if lengths[entry.key] else 0
    return top_key(cosines)


@kernel
def predict(topic: Vector, entries: Vector, docs: Integers, scores: Floats) -> Floats:
    """P(j) = Σ_i (dev(j,i) + u_i) c(j,i) / Σ_i c(j,i), or 0 where no search rated j beside another hit.

    dev(j,i) c(j,i) is a sum over the searches that rated both, so summing search by search needs no table of pairs.
    """
    places = new_table(len(docs))
    for hit, doc in enumerate(docs):
        if number(entries, doc) != VACANT and get(places, number(entries, doc)) == 0:
            add(places, number(entries, doc), hit + 1.0)
    sums, counts = np.zeros(len(docs)), np.zeros(len(docs))
    ratings, at = part(topic, 0, Topic.RATINGS), 0
    for search in part(topic, 0, Topic.SEARCHES):
        rated = ratings[at : at + search.key]
        at += search.key
        listed, gap = 0, 0.0
        for entry in rated:
            hit = int(get(places, entry.key)) - 1
            if hit >= 0:
                listed += 1
                gap += scores[hit] - entry.value
        for entry in rated:
            hit = int(get(places, entry.key)) - 1
            if hit >= 0:
                sums[hit] += (listed - 1) * entry.value + gap - (scores[hit] - entry.value)
                counts[hit] += listed - 1
    for hit in range(len(docs)):
        sums[hit] /= max(counts[hit], 1.0)
    return sums


def mixed(predictions: Floats, scores: Floats, share: float) -> Floats:
    """α P + (1 − α) times the engine's score."""
    return share * predictions + (1 - share) * scores
