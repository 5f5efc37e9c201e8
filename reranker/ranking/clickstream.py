"""Will et al.'s clickstream engine: recommend what people read next after a like run of documents."""

from collections import defaultdict
from collections.abc import Sequence

from reranker.ranking.records import CLICKSTREAM, Read, listing

# The paper's weight for a stored run is the sum of these over the positions that match, the latest last.
POSITION_WEIGHTS = (50, 100, 150, 200, 250)
RUN = len(POSITION_WEIGHTS)


def next_documents(sitting: Sequence[str], read: Read, least_votes: float = 0) -> dict[str, float]:
    """Each document's share of the weight of all the stored runs that match somewhere.

    A run's weight is a sum over positions, so each position is looked up alone and no run is stored whole.
    """
    latest = sitting[: -RUN - 1 : -1]
    weights: dict[str, float] = defaultdict(float)
    for back, record in enumerate(read([CLICKSTREAM + doc for doc in latest])):
        for doc, count in listing(record, back).items():
            if count >= least_votes:
                weights[doc] += POSITION_WEIGHTS[-1 - back] * count
    total = sum(weights.values())
    return {doc: weights[doc] / total for doc in sorted(weights, key=lambda doc: -weights[doc])}
