"""Position bias: people open what is near the top, whatever it is worth."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array

from reranker.core.history import LOOKED_AT
from reranker.training.log import Log
from reranker.training.sparse import Array, Matrix, group_numbers, row_of_entries, sum_by, values_at

# Visits fall off down a list partly because worth does. Before the data say more, position is given this share.
PRIOR_SHARE, PRIOR_SPREAD = 0.6, 0.15
USUAL_FALL_OFF, FALL_OFF_SPREAD = 1.0, 0.5
LATEST_SEARCHES = 100_000


def examination(positions: Array, position_bias: float) -> Array:
    """The chance that a position, counted from 1, is looked at."""
    chance: Array = positions**-position_bias
    return chance


def look_chances(shown: Matrix, position_bias: float) -> Matrix:
    """Search by document: the chance that it was looked at, given the position at which it was shown."""
    chances = examination(np.arange(1, LOOKED_AT + 1, dtype=np.float32), position_bias)
    return csr_array((chances[shown.data - 1], shown.indices, shown.indptr), shown.shape)


def learn_position_bias(log: Log, query: Array, discount: Array) -> float:
    """Estimate position bias from documents that were shown at different positions for the same query.

    Given how often such a pair was opened in all, its worth drops out, and only the positions can explain which of
    its showings were opened. It is never steeper than the fall-off in visits, unless lists get better further down.
    """
    visits = log.visits
    searches, first = np.unique(visits.search, return_index=True)
    usable = np.flatnonzero(log.observed[searches])[-LATEST_SEARCHES:]
    searches, first = searches[usable], first[usable]
    shown = log.shown[searches]
    rows = row_of_entries(shown)
    opened = values_at(sum_by(visits.search, visits.doc, 1, log.shown.shape), searches[rows], shown.indices) > 0
    pair, position = group_numbers(query[first][rows], shown.indices), shown.data.astype(np.int64) - 1

    shape = pair.max(initial=0) + 1, LOOKED_AT
    weight = discount[first][rows]
    showings, openings = sum_by(pair, position, weight, shape), sum_by(pair, position, weight * opened, shape)
    all_showings, all_openings = (csr_array(matrix.sum(axis=0)[None]) for matrix in (showings, openings))
    fall_off = _likeliest(all_showings, all_openings, USUAL_FALL_OFF, FALL_OFF_SPREAD, most=3)
    moved = np.flatnonzero((np.diff(showings.indptr) > 1) & (openings.sum(axis=1) > 0))
    return _likeliest(showings[moved], openings[moved], PRIOR_SHARE * fall_off, PRIOR_SPREAD, most=fall_off)


def _likeliest(showings: Matrix, openings: Matrix, prior: float, spread: float, most: float) -> float:
    """The position bias that best explains at which positions each row's openings fell."""
    by_row, by_position = openings.sum(axis=1), openings.sum(axis=0)

    def negative_log_likelihood(position_bias: float) -> float:
        chance = examination(np.arange(1.0, LOOKED_AT + 1), position_bias)
        likelihood = by_position @ np.log(chance) - by_row @ np.log(showings @ chance + 1e-12)
        return float(((position_bias - prior) / spread) ** 2 / 2 - likelihood)

    return round(float(minimize_scalar(negative_log_likelihood, bounds=(0, most), method="bounded").x), 3)
