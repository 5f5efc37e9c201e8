"""The blend: a hit's score is the sum of one piecewise-linear function of each signal.

That makes it a Sugeno fuzzy system with three sets to a signal, and lets a score explain itself exactly.
"""

import msgspec
import numpy as np

from reranker.core.compiled import kernel
from reranker.ranking.signals import Signal
from reranker.ranking.vectors import Floats

PIECES = 3

# With these slopes the engine's order stands until the person asking has done or asked for something.
ENGINE_SLOPES = {
    Signal.ENGINE_SCORE: 2.0,
    Signal.ENGINE_RANK: 0.2,
    Signal.RECENT_VISITS: 4.0,
    Signal.SAVED_PROFILE: 2.0,
}
# These trust visits from like queries and little else, and need no training.
PRIOR_SLOPES = ENGINE_SLOPES | {
    Signal.UTWI: 0.2,
    Signal.FUZZY: 0.2,
    Signal.SAME_QUERY_VISITS: 0.3,
    Signal.SIMILAR_QUERY_VISITS: 0.6,
    Signal.SIMILAR_QUERY_RELEVANCE: 0.5,
    Signal.SIMILAR_QUERY_RATE: 0.2,
    Signal.TASK_VISITS: 0.1,
    Signal.TASK_RELEVANCE: 0.1,
    Signal.TOPIC_VISITS: 0.1,
    Signal.OWN_VISITS: 0.3,
    Signal.OWN_REPEAT: 0.3,
}


class Blend(msgspec.Struct, frozen=True):
    """For each signal, the two points where its function bends, and its slope below, between and above them."""

    knots: list[list[float]]
    slopes: list[list[float]]

    @classmethod
    def linear(cls, slopes: dict[Signal, float]) -> "Blend":
        return cls([[0.0, 0.0] for _ in Signal], [[slopes.get(signal, 0.0)] * PIECES for signal in Signal])

    def table(self) -> Floats:
        """The form that the kernels take."""
        return np.hstack([self.knots, self.slopes])


ENGINE_BLEND = Blend.linear(ENGINE_SLOPES)
PRIOR_BLEND = Blend.linear(PRIOR_SLOPES)


@kernel
def pieces(value: float, low: float, high: float) -> tuple[float, float, float]:
    """How much of the way from 0 to a value lies below, between and above the knots."""
    below = min(value, low) - min(0.0, low)
    above = max(value, high) - max(0.0, high)
    return below, value - below - above, above


@kernel
def blended(table: Floats, signals: Floats) -> Floats:
    scores = np.zeros(len(signals))
    for signal in range(signals.shape[1]):
        low, high, first, second, third = table[signal]
        for hit in range(len(signals) if first or second or third else 0):
            below, between, above = pieces(signals[hit, signal], low, high)
            scores[hit] += first * below + second * between + third * above
    return scores


def contributions(table: Floats, signals: Floats) -> Floats:
    """What each signal adds to each hit's score: that of the signal alone, since one of 0 adds nothing."""
    return np.column_stack([blended(table[[signal]], signals[:, [signal]]) for signal in Signal])
