"""Fit the blend: first the signals' slopes, shrunk towards the prior, and then the rules over the four weights.

A visit is taken to fall on a hit in proportion to exp(score) times the chance that it was looked at. The shrinkage is
a Gaussian prior, so a site's own evidence takes over as it grows, signal by signal.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from reranker.fuzzy.sugeno import PairRules, strengths
from reranker.ranking.blend import Blend, Scorer, slope_vector
from reranker.ranking.signals import SIGNALS
from reranker.training.holdout import Case
from reranker.training.sparse import Array
from reranker.training.weights import LEAST_PEOPLE

# A hit that was not shown counts as glanced at. Otherwise nothing would speak against lifting it over those that were.
GLANCE = 0.15
RULE_LEEWAY = 0.2  # How far a rule's consequent usually lies from 0.
LEAST_STEP = 1.0  # Between a weight's fuzzy sets.
NEWTON_STEPS, CONVERGED = 20, 0.05

LEEWAYS = np.array([signal.leeway or 1e-4 for signal in SIGNALS.values()])
LEAST_SLOPES = np.array([signal.least for signal in SIGNALS.values()])


@dataclass(frozen=True)
class Example:
    case: Case
    signals: Array


class Likelihood:
    """How well a linear score foretells some searches' visits. A design has a row for each input to the score."""

    def __init__(self, examples: Sequence[Example], least_look: float = GLANCE) -> None:
        self.signals = np.concatenate([example.signals for example in examples])
        self._sizes = np.array([len(example.signals) for example in examples])
        self._starts = np.cumsum(self._sizes) - self._sizes
        looks = np.concatenate([example.case.examined for example in examples])
        self._log_looks = np.log(np.maximum(looks, least_look)).astype(np.float32)
        # A search counts once, however many of its hits were useful.
        gains = [each.case.weight * each.case.gains / max(1, each.case.gains.sum()) for each in examples]
        self.gains = np.concatenate(gains).astype(np.float32)
        self._totals = np.add.reduceat(self.gains, self._starts)

    def derivatives(self, design: Array, slopes: Array, base: Array | float = 0) -> tuple[float, Array, Array]:
        """The negative log-likelihood of the scores `base + slopes @ design`, with its gradient and Hessian."""
        scores = slopes.astype(np.float32) @ design + np.float32(base) + self._log_looks
        scores -= np.maximum.reduceat(scores, self._starts).repeat(self._sizes)
        chances = np.exp(scores)
        masses = np.add.reduceat(chances, self._starts)
        loss = self._totals.astype(float) @ np.log(masses) - self.gains.astype(float) @ scores
        expected = design * (chances * (self._totals / masses).repeat(self._sizes))
        means = np.add.reduceat(expected, self._starts, axis=1).astype(float)
        hessian = expected @ design.T - means / np.maximum(self._totals, 1e-9) @ means.T
        return float(loss), means.sum(axis=1) - design @ self.gains, hessian

    def fit(self, design: Array, prior: Array, leeways: Array, least: Array, base: Array | float = 0) -> Array:
        """The likeliest slopes, by Newton's method with lower bounds."""
        slopes, best, lowest = prior.copy(), prior, np.inf
        for _ in range(NEWTON_STEPS):
            loss, gradient, hessian = self.derivatives(design, slopes, base)
            pull = (slopes - prior) / leeways**2
            loss += pull @ (slopes - prior) / 2
            if loss > lowest:  # The step went too far.
                slopes = (slopes + best) / 2
                continue
            best, lowest = slopes, loss
            step = bounded_step(gradient + pull, hessian + np.diag(leeways**-2.0), least - slopes)
            slopes = slopes + step
            if -(gradient + pull) @ step < CONVERGED:
                return slopes
        return best


def bounded_step(gradient: Array, hessian: Array, least: Array) -> Array:
    """The step to the bottom of a quadratic, with each of its parts at or above `least`."""
    root = np.linalg.cholesky(hessian)
    step: Array = lsq_linear(root.T, -np.linalg.solve(root, gradient), (least, np.inf), method="bvls").x
    return step


def design_of(signals: Array) -> Array:
    return np.ascontiguousarray(signals.T, np.float32)


def fit_blend(examples: Sequence[Example], prior: Blend) -> Blend:
    if len({example.case.person for example in examples}) < LEAST_PEOPLE:
        return prior
    likelihood = Likelihood(examples)
    slopes = likelihood.fit(design_of(likelihood.signals), slope_vector(prior.slopes), LEEWAYS, LEAST_SLOPES)
    blend = Blend(dict(zip(SIGNALS, slopes.round(4).tolist(), strict=True)))
    return Blend(blend.slopes, _fit_rules(likelihood, Scorer(blend).weights(likelihood.signals)))


def _fit_rules(likelihood: Likelihood, weights: Array) -> PairRules:
    """A weight is low where the poorer hits have it, and high where the better of the visited hits do."""
    lows, highs = np.quantile(weights, 0.1, axis=0), np.quantile(weights[likelihood.gains > 0], 0.9, axis=0)
    rules = PairRules.neutral(lows.round(4).tolist(), np.maximum((highs - lows) / 2, LEAST_STEP).round(4).tolist())
    sets, zeros = rules.tables()
    consequents = likelihood.fit(
        strengths(sets, weights), zeros, zeros + RULE_LEEWAY, zeros - np.inf, base=weights.sum(axis=1)
    )
    return PairRules(rules.lows, rules.steps, consequents.round(4).tolist()).monotone()
