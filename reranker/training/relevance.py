"""Fit the relevance model: which behaviour goes with a good rating, and who rates high or low."""

import numpy as np
from scipy.special import stdtr

from reranker.core.events import VISIT_SIGNALS
from reranker.ranking.relevance import RelevanceModel
from reranker.training.log import Visits
from reranker.training.report import RelevanceReport
from reranker.training.sparse import Array
from reranker.training.weights import capped

MIN_RATINGS = 30
SIGNIFICANCE = 0.05
PRIOR_VISITS = 10.0  # The prior, and a person's being like everyone else, each count as so many rated visits.
FOLDS = 5
PLOTTED = 500
PRIOR = RelevanceModel()


def learn_relevance(visits: Visits, weights: Array) -> tuple[RelevanceModel, Array, RelevanceReport]:
    """The model, each visit's relevance (its rating where it has one), and how well the model does."""
    rated = np.flatnonzero(~np.isnan(visits.rating))
    if capped(visits.source[rated], np.ones(len(rated)), PRIOR_VISITS).sum() < MIN_RATINGS:
        model, predicted, report = PRIOR, PRIOR.predict(visits.levels), RelevanceReport(len(rated))
    else:
        sample, weights = visits[rated], weights[rated]
        model, kept = _regress(sample, weights)
        predicted = _predict(model, sample, weights, visits)
        held_out = _held_out_predictions(sample, weights)
        report = RelevanceReport(
            len(rated),
            _r_squared(sample.rating, held_out, weights),
            1 + 9 * model.intercept,
            {VISIT_SIGNALS[signal]: 9 * model.effects[signal] for signal in kept},
            (1 + 9 * np.column_stack([held_out, sample.rating])[-PLOTTED:]).round(1).tolist(),
        )
    return model, np.where(np.isnan(visits.rating), predicted, visits.rating), report


def _regress(rated: Visits, weights: Array) -> tuple[RelevanceModel, list[int]]:
    """A ridge regression towards the prior. A signal too rarely seen to be tested keeps its prior effect."""
    weights = capped(rated.source, weights, PRIOR_VISITS)  # The model is everyone's, so no one rater decides it.
    effects, usual, kept = np.array(PRIOR.effects), np.array(PRIOR.usual), []
    for signal, levels in enumerate(rated.levels.T):
        seen = ~np.isnan(levels)
        if weights[seen].sum() >= MIN_RATINGS and np.ptp(levels[seen]) > 0:
            usual[signal] = np.average(levels[seen], weights=weights[seen])
            if _p_value(levels[seen], rated.rating[seen], weights[seen]) < SIGNIFICANCE:
                kept.append(signal)
            else:
                effects[signal] = 0
    start = RelevanceModel(PRIOR.intercept, effects.tolist(), usual.tolist())
    centred = start.centred(rated.levels)
    design = np.column_stack([np.ones(len(rated)), centred[:, kept]])
    penalty = np.diag([1.0] + [0.1] * len(kept)) * PRIOR_VISITS  # Levels vary by about 0.1, squared.
    residuals = rated.rating - start.intercept - centred @ effects
    change = np.linalg.solve(design.T * weights @ design + penalty, design.T * weights @ residuals)
    effects[kept] += change[1:]
    return RelevanceModel(float(start.intercept + change[0]), effects.tolist(), start.usual), kept


def _p_value(x: Array, y: Array, weights: Array) -> float:
    (xx, xy), (_, yy) = np.cov(x, y, aweights=weights)
    freedom = weights.sum() - 2
    return float(2 * stdtr(freedom, -abs(xy) * np.sqrt(freedom / max(xx * yy - xy**2, 1e-18))))


def _predict(model: RelevanceModel, rated: Visits, weights: Array, visits: Visits) -> Array:
    """With each person's offset from the model, shrunk towards none."""
    people = max(rated.user.max(), visits.user.max()) + 2
    errors = np.bincount(rated.user + 1, weights * (rated.rating - model.predict(rated.levels)), people)
    offsets = errors / (np.bincount(rated.user + 1, weights, people) + PRIOR_VISITS)
    offsets[0] = 0  # The anonymous are not one person.
    predicted: Array = np.clip(model.predict(visits.levels) + offsets[visits.user + 1], 0, 1)
    return predicted


def _held_out_predictions(rated: Visits, weights: Array) -> Array:
    predicted = np.empty(len(rated))
    for fold in range(FOLDS):
        held = np.arange(len(rated)) % FOLDS == fold
        known = rated[~held]
        predicted[held] = _predict(_regress(known, weights[~held])[0], known, weights[~held], rated[held])
    return predicted


def _r_squared(ratings: Array, predicted: Array, weights: Array) -> float | None:
    variance = np.cov(ratings, aweights=weights, ddof=0)
    return float(1 - np.average((ratings - predicted) ** 2, weights=weights) / variance) if variance > 1e-12 else None
