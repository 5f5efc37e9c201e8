"""What a training run found. It is kept with its generation, and read without importing the code that trains."""

from typing import Literal

import msgspec

from reranker.fuzzy.rules import LearnedRules
from reranker.ranking.metrics import Lift

THIN = 10  # Fewer held-out searches than this can show nothing.


class RelevanceReport(msgspec.Struct, frozen=True):
    ratings: int
    r_squared: float | None = None  # On held-out visits.
    intercept: float = 0.0  # In points of the 1 to 10 rating, as are the coefficients.
    coefficients: dict[str, float] = {}  # Of the signals that correlate significantly with the rating.
    samples: list[list[float]] = []  # The latest rated visits: the held-out prediction, and the rating.


class Filling(msgspec.Struct, frozen=True):
    """How the SVM did on one field. It fills nothing unless it beats always guessing the commonest value."""

    accuracy: float
    majority_accuracy: float
    filled: int


class Check(msgspec.Struct, frozen=True):
    """Position-corrected nDCG@10 on held-out searches, in the engine's order and in ours.

    The blend is `prior` while there are too few searches to move it far, and `engine` if ours was not published.
    """

    blend: Literal["fitted", "prior", "engine"]
    searches: int = 0
    before: float | None = None
    after: float | None = None
    lift: Lift | None = None
    parts: dict[str, float] = {}  # For each of the four weights, what is lost without it.


class Report(msgspec.Struct, frozen=True, kw_only=True):
    searches: int  # That led to a visit.
    visits: int
    people: int
    documents: int
    relevance: RelevanceReport
    rules: LearnedRules
    position_bias: float  # Position p is looked at with a chance of p to the minus this.
    slope_one_share: float
    fillings: dict[str, Filling]
    check: Check
