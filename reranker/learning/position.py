"""Position bias: people open what is near the top, whatever it is worth."""

import numpy as np
from scipy.optimize import minimize_scalar

from reranker.history import LOOKED_AT
from reranker.learning.log import Log
from reranker.learning.sparse import Array, group_numbers, row_of_entries, tally, values_at

PRIOR_STEEPNESS, PRIOR_SPREAD = 0.7, 0.15
LATEST_SEARCHES = 100_000


def examination(positions: Array, steepness: float) -> Array:
    """The chance that a position, counted from 1, is looked at."""
    chance: Array = positions**-steepness
    return chance


def learn_steepness(log: Log, query: Array, discount: Array) -> float:
    """Estimate it from the same document being shown at different positions for the same query.

    Given how often such a pair was opened in all, its worth drops out, and only the positions can explain which of
    its showings were opened. With no such pairs the prior stands.
    """
    visits = log.visits
    searches, first = np.unique(visits.search, return_index=True)
    usable = np.flatnonzero(log.observed[searches])[-LATEST_SEARCHES:]
    searches, first = searches[usable], first[usable]
    shown = log.shown[searches]
    rows = row_of_entries(shown)
    opened = values_at(tally(visits.search, visits.doc, 1, log.shown.shape), searches[rows], shown.indices) > 0
    pair, position = group_numbers(query[first][rows], shown.indices), shown.data.astype(np.int64) - 1

    shape = pair.max(initial=0) + 1, LOOKED_AT
    weight = discount[first][rows]
    showings, openings = tally(pair, position, weight, shape), tally(pair, position, weight * opened, shape)
    moved = np.flatnonzero((np.diff(showings.indptr) > 1) & (openings.sum(axis=1) > 0))
    showings, by_pair, by_position = showings[moved], openings[moved].sum(axis=1), openings[moved].sum(axis=0)

    def surprise(steepness: float) -> float:
        chance = examination(np.arange(1.0, LOOKED_AT + 1), steepness)
        likelihood = by_position @ np.log(chance) - by_pair @ np.log(showings @ chance)
        return float(((steepness - PRIOR_STEEPNESS) / PRIOR_SPREAD) ** 2 / 2 - likelihood)

    return round(float(minimize_scalar(surprise, bounds=(0, 2), method="bounded").x), 3)
