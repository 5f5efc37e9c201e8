"""Fit the blend: a listwise softmax loss, slopes that never fall, and a pull towards the prior and straight lines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from reranker.compiled import kernel
from reranker.learning.holdout import Case
from reranker.learning.sparse import Array
from reranker.ranking.blend import ENGINE_BLEND, PIECES, PRIOR_BLEND, Blend, pieces
from reranker.ranking.signals import SIGNAL_COUNT

TOWARDS_PRIOR = 3.0
TOWARDS_STRAIGHT = 10.0
LEAST_ENGINE = 0.25  # Of the prior's slopes: visits are too few and too biased to prove the engine worthless.


@dataclass(frozen=True)
class Example:
    case: Case
    signals: Array


def fit_blend(examples: Sequence[Example]) -> Blend:
    """A visit is taken to fall on a hit in proportion to exp(score) times the chance that it was looked at."""
    seen = [example.case.examined > 0 for example in examples]
    signals = np.concatenate([example.signals[rows] for example, rows in zip(examples, seen, strict=True)])
    looks = np.concatenate([example.case.examined[rows] for example, rows in zip(examples, seen, strict=True)])
    gains = np.concatenate([_weighted_gains(example.case)[rows] for example, rows in zip(examples, seen, strict=True)])
    offsets = np.concatenate(([0], np.cumsum([rows.sum() for rows in seen])))
    knots = np.array(
        [np.quantile(column[column != 0], (0.5, 0.85)) if column.any() else (0, 0) for column in signals.T]
    )
    design = _design(signals, knots)
    prior = np.array(PRIOR_BLEND.slopes)

    def loss(flat: Array) -> tuple[float, Array]:
        surprise, errors = _softmax_loss(design @ flat.astype(np.float32), looks, gains, offsets)
        slopes = flat.reshape(prior.shape)
        mean = slopes.mean(axis=1, keepdims=True)
        drift, bend = mean - prior, slopes - mean
        penalty = (TOWARDS_PRIOR * (drift**2).sum() + TOWARDS_STRAIGHT * (bend**2).sum()) / (2 * PIECES)
        return surprise + penalty, errors @ design + (TOWARDS_PRIOR * drift + TOWARDS_STRAIGHT * bend).ravel() / PIECES

    bounds = [(least, None) for least in (LEAST_ENGINE * np.array(ENGINE_BLEND.slopes)).ravel()]
    fitted = minimize(loss, prior.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6})
    return Blend(knots.round(5).tolist(), fitted.x.reshape(prior.shape).round(4).tolist())


def _weighted_gains(case: Case) -> Array:
    """A search with many visits counts for more than one with few, but not in proportion."""
    weighted: Array = case.weight * case.gains / np.sqrt(max(1, case.gains.sum()))
    return weighted


@kernel
def _design(signals: Array, knots: Array) -> Array:
    design = np.empty((len(signals), SIGNAL_COUNT, PIECES), np.float32)
    for row in range(len(signals)):
        for signal in range(SIGNAL_COUNT):
            design[row, signal] = pieces(signals[row, signal], knots[signal, 0], knots[signal, 1])
    return design.reshape(len(signals), -1)


@kernel
def _softmax_loss(scores: Array, looks: Array, gains: Array, offsets: Array) -> tuple[float, Array]:
    """The loss, and its gradient by each score."""
    loss, errors = 0.0, np.empty(len(scores), np.float32)
    for search in range(len(offsets) - 1):
        first, last = offsets[search], offsets[search + 1]
        top, mass, gained = scores[first:last].max(), 0.0, 0.0
        for hit in range(first, last):
            errors[hit] = looks[hit] * np.exp(scores[hit] - top)
            mass += errors[hit]
            gained += gains[hit]
            loss -= gains[hit] * (scores[hit] - top)
        loss += gained * np.log(mass)
        for hit in range(first, last):
            errors[hit] = gained * errors[hit] / mass - gains[hit]
    return loss, errors
