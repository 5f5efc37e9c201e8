"""Fit the blend: a listwise softmax loss, slopes that never fall, and a pull towards the prior and straight lines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, minimize

from reranker.core.compiled import kernel
from reranker.ranking.blend import ENGINE_BLEND, PIECES, PRIOR_BLEND, Blend, pieces
from reranker.ranking.signals import SIGNAL_COUNT, Signal
from reranker.training.holdout import Case
from reranker.training.sparse import Array

TOWARDS_PRIOR = 12.0
TOWARDS_STRAIGHT = 50.0
LEAST_ENGINE = 0.25  # Of the prior's slopes: visits are too few and too biased to prove the engine worthless.
# A hit that was not shown counts as glanced at. Otherwise nothing would speak against lifting it over those that were.
GLANCE = 0.15
# On some sites people come back to what they found, and on others never. An engine may over- or underrate the rest.
EITHER_WAY = [Signal.OWN_REPEAT, Signal.CONTENT_LENGTH, Signal.TITLE_MATCH]


@dataclass(frozen=True)
class Example:
    case: Case
    signals: Array


def fit_blend(examples: Sequence[Example]) -> Blend:
    """A visit is taken to fall on a hit in proportion to exp(score) times the chance that it was looked at."""
    signals, looks, gains, offsets = _stacked(examples)
    looks = np.maximum(looks, GLANCE)
    # Knots go where the visited hits are, which is where the order matters.
    known = [column[column != 0] if column.any() else np.zeros(1) for column in signals[gains > 0].T]
    knots = np.array([np.quantile(values, (1 / 3, 2 / 3)) for values in known])
    # A signal with a small range needs a steep slope, so its slope is held less tightly.
    spreads = [np.std(np.append(values, np.zeros_like(values))) or 1 for values in known]
    stiffness = np.clip(np.array(spreads), 0.1, 1)[:, None]
    design, prior = _design(signals, knots), np.array(PRIOR_BLEND.slopes)

    def loss(flat: Array) -> tuple[float, Array]:
        surprise, errors = _softmax_loss(design @ flat.astype(np.float32), looks, gains, offsets)
        slopes = flat.reshape(prior.shape)
        mean = slopes.mean(axis=1, keepdims=True)
        pull = stiffness * (TOWARDS_PRIOR * (mean - prior) + TOWARDS_STRAIGHT * (slopes - mean)) / PIECES
        return surprise + float((pull * (slopes - prior)).sum()) / 2, errors @ design + pull.ravel()

    least = LEAST_ENGINE * np.array(ENGINE_BLEND.slopes)
    least[EITHER_WAY] = -np.inf
    bounds = Bounds(least.ravel())
    fitted = minimize(loss, prior.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6})
    return Blend(knots.round(5).tolist(), fitted.x.reshape(prior.shape).round(4).tolist())


def tempered_prior(examples: Sequence[Example]) -> tuple[Blend, float]:
    """The prior with its trust in evidence scaled down to what these visits bear out: to nothing, if they are noise.

    With it, how many standard errors that trust is from nothing, by the likelihood ratio.
    """
    signals, looks, gains, offsets = _stacked(examples)
    engine, prior = np.array(ENGINE_BLEND.slopes), np.array(PRIOR_BLEND.slopes)
    design = (signals @ np.column_stack([engine[:, 0], (prior - engine)[:, 0]])).astype(np.float32)

    def loss(scales: Array) -> tuple[float, Array]:
        surprise, errors = _softmax_loss(design @ scales.astype(np.float32), looks, gains, offsets)
        return surprise, errors @ design.astype(float)

    trusting, doubting = (
        minimize(loss, np.ones(2), jac=True, method="L-BFGS-B", bounds=[(0, None), (0, most)]) for most in (1, 0)
    )
    slopes = engine + trusting.x[1] * (prior - engine)
    return Blend(PRIOR_BLEND.knots, slopes.round(4).tolist()), float(np.sqrt(2 * max(0, doubting.fun - trusting.fun)))


def _stacked(examples: Sequence[Example]) -> tuple[Array, Array, Array, Array]:
    """Every hit's signals, chance of a look and gain, and where each search's hits start."""
    return (
        np.concatenate([example.signals for example in examples]),
        np.concatenate([example.case.examined for example in examples]),
        np.concatenate([_weighted_gains(example.case) for example in examples]),
        np.cumsum([0] + [len(example.signals) for example in examples]),
    )


def _weighted_gains(case: Case) -> Array:
    """A search counts once, however many of its hits were useful."""
    weighted: Array = case.weight * case.gains / max(1, case.gains.sum())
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
