"""How useful a visit was, from 0 to 1: its rating if it has one, or else a prediction from how the person behaved."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from reranker.core.events import VISIT_SIGNALS, Visit
from reranker.ranking.vectors import Floats

# For each signal: the amount at which it has two thirds of its effect, and that effect on a site without ratings.
# Effects saturate, since an hour on a page says no more than five minutes.
_PRIOR = {
    "dwell": (25.0, 0.8),
    "copies": (1.0, 0.15),
    "clicks": (3.0, 0.03),
    "mouse_moves": (100.0, 0.03),
    "scrolls": (10.0, 0.05),
    "page_keys": (3.0, 0.02),
    "arrow_keys": (10.0, 0.02),
    "scrollbar_clicks": (3.0, 0.02),
    "arrow_key_time": (5.0, 0.01),
    "scrollbar_time": (5.0, 0.01),
    "bookmarked": (0.1, 0.3),
    "saved": (0.1, 0.3),
    "printed": (0.1, 0.3),
}
SCALES, PRIOR_EFFECTS = np.array([_PRIOR[name] for name in VISIT_SIGNALS]).T
_USUAL = np.array([0.65 if name == "dwell" else 0.0 for name in VISIT_SIGNALS])
NEUTRAL_RATING = 3 / 9  # 4 out of 10. A lower one counts against the document.
NEUTRAL_BEHAVIOUR = 0.3  # Behaviour is less sure than a rating, so it must be worse to count against one.
_signals_and_rating = attrgetter(*VISIT_SIGNALS, "rating")


class RelevanceModel(msgspec.Struct, frozen=True):
    """A linear model over saturated signals. One that was not measured is taken to be at its usual level."""

    intercept: float = 0.6
    effects: list[float] = msgspec.field(default_factory=PRIOR_EFFECTS.tolist)
    usual: list[float] = msgspec.field(default_factory=_USUAL.tolist)

    def centred(self, levels: Floats) -> Floats:
        return np.nan_to_num(levels - self.usual)

    def predict(self, levels: Floats) -> Floats:
        return np.clip(self.intercept + self.centred(levels) @ self.effects, 0, 1)

    def judge(self, visits: Sequence[Visit]) -> Floats:
        levels, ratings = observations(visits)
        return np.where(np.isnan(ratings), self.predict(levels), ratings)


def leaning(relevance: Floats, rated: NDArray[np.bool_]) -> Floats:
    """How far each visit speaks for its document, up to 1, or against it. Any poor rating says so plainly."""
    neutral = np.where(rated, NEUTRAL_RATING, NEUTRAL_BEHAVIOUR)
    against = -np.sqrt(np.maximum(1 - relevance / neutral, 0))
    return np.where(rated & (relevance < neutral), against, (relevance - neutral) / (1 - neutral))


def observations(visits: Sequence[Visit]) -> tuple[Floats, Floats]:
    """Each visit's saturated signals, and its rating from 0 to 1. NaN where they are missing."""
    values: Any = np.fromiter(map(_signals_and_rating, visits), np.dtype((float, len(VISIT_SIGNALS) + 1)), len(visits))
    levels = values[:, :-1] / -SCALES
    return np.negative(np.expm1(levels, out=levels), out=levels), (values[:, -1] - 1) / 9
