"""Fit the relevance model: which behaviour goes with a good rating, and who rates high or low."""

import numpy as np
from scipy.special import stdtr

from reranker.core.events import VISIT_SIGNALS
from reranker.ranking.relevance import RelevanceModel
from reranker.training.jobs import Jobs
from reranker.training.log import Visits
from reranker.training.report import RelevanceReport
from reranker.training.sparse import Array
from reranker.training.tables import Blocks
from reranker.training.weights import capped

MIN_RATINGS = 30
SIGNIFICANCE = 0.05
PRIOR_VISITS = 10.0  # The prior, and a person's being like everyone else, each count as so many rated visits.
FOLDS = 5
PLOTTED = 500
PRIOR = RelevanceModel()


def learn_relevance(visits: Visits, levels: Blocks, weights: Array) -> tuple[RelevanceModel, Array, RelevanceReport]:
    """The model, each visit's relevance (its rating where it has one), and how well the model does."""
    rated, people = np.flatnonzero(~np.isnan(visits.rating)), visits.user.max(initial=0) + 2
    if capped(visits.source[rated], np.ones(len(rated)), PRIOR_VISITS).sum() < MIN_RATINGS:
        model, offsets, report = PRIOR, np.zeros(people), RelevanceReport(len(rated))
    else:
        sample, weights = visits.select("user", "source", "rating")[rated], weights[rated]
        sample.add(Jobs(), levels=levels[rated])
        model, kept = _regress(sample, weights)
        offsets, held_out = _offsets(model, sample, weights, people), _held_out_predictions(sample, weights, people)
        report = RelevanceReport(
            len(rated),
            _r_squared(sample.rating, held_out, weights),
            1 + 9 * model.intercept,
            {VISIT_SIGNALS[signal]: 9 * model.effects[signal] for signal in kept},
            (1 + 9 * np.column_stack([held_out, sample.rating])[-PLOTTED:]).round(1).tolist(),
        )
    predicted = np.clip(np.concatenate([model.predict(block) for _, block in levels]) + offsets[visits.user], 0, 1)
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


def _offsets(model: RelevanceModel, rated: Visits, weights: Array, people: int) -> Array:
    """Each user's offset from the model, shrunk towards none. The last is 0, as the anonymous are not one person."""
    errors = np.bincount(rated.user + 1, weights * (rated.rating - model.predict(rated.levels)), people)
    return np.append((errors / (np.bincount(rated.user + 1, weights, people) + PRIOR_VISITS))[1:], 0)


def _held_out_predictions(rated: Visits, weights: Array, people: int) -> Array:
    predicted = np.empty(len(rated))
    for fold in range(FOLDS):
        held = np.arange(len(rated)) % FOLDS == fold
        model, _ = _regress(known := rated[~held], weights[~held])
        offsets = _offsets(model, known, weights[~held], people)
        predicted[held] = np.clip(model.predict(rated.levels[held]) + offsets[rated.user[held]], 0, 1)
    return predicted


def _r_squared(ratings: Array, predicted: Array, weights: Array) -> float | None:
    variance = np.cov(ratings, aweights=weights, ddof=0)
    return float(1 - np.average((ratings - predicted) ** 2, weights=weights) / variance) if variance > 1e-12 else None
