"""How much each visit counts: one person's repeats count little, and old evidence fades."""

import numpy as np

from reranker.training.log import Visits
from reranker.training.sparse import Array, group_numbers

DAY = 86_400
QUERIES_PER_PERSON = 3


def repeat_discount(visits: Visits, query: Array) -> Array:
    """A person's visits to a document share one vote for each query, and three in all."""
    reading = group_numbers(visits.person, visits.doc)
    asking = group_numbers(reading, query)
    votes = 1 / np.bincount(asking)[asking]
    discount: Array = votes * np.minimum(1, QUERIES_PER_PERSON / np.bincount(reading, votes)[reading])
    return discount


def fading(times: Array, half_life_days: float) -> Array:
    """By age at the newest visit, so that an old log still trains."""
    faded: Array = 0.5 ** ((times.max(initial=0) - times) / (half_life_days * DAY))
    return faded
