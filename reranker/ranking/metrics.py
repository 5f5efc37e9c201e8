"""Measures of one ranking, and of the difference between two rankers."""

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

DEPTH = 10
BANDS = ("1-10", "11-20", "21-30", "31-40", "beyond", "not retrieved")
Z_95 = 1.96
_DISCOUNTS = 1 / np.log2(np.arange(2, DEPTH + 2))


def ndcg(gains: Floats, possible: Floats) -> float:
    """nDCG@10 with linear gain: `gains` in ranked order, against the best order of `possible`."""
    return float(ndcg_by_row(gains[None], possible[None])[0])


def ndcg_by_row(gains: Floats, possible: Floats) -> Floats:
    ideal = _dcg(-np.sort(-possible))
    return _dcg(gains) / np.where(ideal, ideal, np.inf)


def _dcg(gains: Floats) -> Floats:
    return gains[:, :DEPTH] @ _DISCOUNTS[: gains.shape[1]]


def average_precision(gains: Floats, relevant: int) -> float:
    ranks = np.flatnonzero(gains) + 1
    return float((np.arange(1, len(ranks) + 1) / ranks).sum() / relevant)


def rank_bands(gains: Floats, relevant: int) -> Floats:
    """The thesis's measure: the share of the relevant documents in each of `BANDS`."""
    found = np.bincount(np.minimum(np.flatnonzero(gains) // 10, 4), minlength=5)
    shares: Floats = np.append(found, relevant - found.sum()) / relevant
    return shares


class Lift(msgspec.Struct, frozen=True):
    """A mean paired difference, with its 95% confidence interval."""

    mean: float
    low: float
    high: float

    @property
    def error(self) -> float:
        """The standard error of the mean."""
        return (self.high - self.mean) / Z_95

    @classmethod
    def of(cls, differences: Floats, weights: Floats | None = None) -> "Lift":
        weights = np.ones(len(differences)) if weights is None else weights
        mean = float(np.average(differences, weights=weights))
        freedom = weights.sum() - 1
        margin = Z_95 * np.sqrt(np.average((differences - mean) ** 2, weights=weights) / freedom) if freedom > 0 else 1
        return cls(mean, mean - float(margin), mean + float(margin))
