"""Position bias: people open what is near the top, whatever it is worth."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array

from reranker.core.history import LOOKED_AT
from reranker.training.jobs import Jobs, Kept
from reranker.training.log import Log
from reranker.training.sparse import Array, Matrix, first_places, group_numbers, row_of_entries, sum_by, values_at

# Visits fall off down a list partly because worth does. Before the data say more, position is given this share.
PRIOR_SHARE, PRIOR_SPREAD = 0.6, 0.15
USUAL_FALL_OFF, FALL_OFF_SPREAD = 1.0, 0.5
LATEST_SEARCHES = 100_000


def examination(positions: Array, position_bias: float) -> Array:
    """The chance that a position, counted from 1, is looked at."""
    chance: Array = positions**-position_bias
    return chance


def look_chances(shown: Matrix, position_bias: float, documents: int) -> Matrix:
    """Search by document: the chance that it was looked at, given the position at which it was shown."""
    chances = examination(np.arange(1, LOOKED_AT + 1, dtype=np.float32), position_bias)
    return csr_array((chances[shown.data - 1], shown.indices, shown.indptr), (shown.shape[0], documents))


def learn_position_bias(log: Log, query: Array, discount: Array, jobs: Jobs) -> Kept[float]:
    """Estimate position bias from documents that were shown at different positions for the same query.

    Given how often such a pair was opened in all, its worth drops out, and only the positions can explain which of
    its showings were opened. It is never steeper than the fall-off in visits, unless lists get better further down.
    """
    searches, search = np.flatnonzero(log.observed)[-LATEST_SEARCHES:], log.visits.search
    first, shown = first_places(search)[searches], log.shown[searches]
    opened = sum_by(search, log.visits.doc, 1, (len(log.shown), shown.shape[1]))[searches]
    return jobs.start(_position_bias, shown, opened, query[first], discount[first])


def _position_bias(shown: Matrix, visits: Matrix, query: Array, discount: Array) -> float:
    """Each argument has a row for each search."""
    rows = row_of_entries(shown)
    opened = values_at(visits, rows, shown.indices) > 0
    pair, position = group_numbers(query[rows], shown.indices), shown.data.astype(np.int64) - 1
    shape = pair.max(initial=0) + 1, LOOKED_AT
    weight = discount[rows]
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
