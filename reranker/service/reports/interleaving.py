"""The result of interleaving: on each such search, whose picks did the person find more useful?"""

import msgspec
import numpy as np

from reranker.service.reports.outcomes import Outcomes
from reranker.service.reports.statistics import Verdict, clustered_mean

NEGLIGIBLE = 0.025  # Either side of an even share of wins.


class InterleavingResult(msgspec.Struct, frozen=True):
    """Ours against the engine's. `share` is our wins among the decided searches, with its 95% interval."""

    wins: int
    losses: int
    ties: int
    verdict: Verdict
    share: float | None = None
    low: float | None = None
    high: float | None = None
    traffic_needed: float | None = None


def interleaving_of(outcomes: Outcomes) -> InterleavingResult | None:
    """None if no interleaved search has led to a visit."""
    judged = outcomes[~np.isnan(outcomes["won"])]
    if not len(judged):
        return None
    wins, losses, ties = (int(np.count_nonzero(judged["won"] == result)) for result in (1, 0, 0.5))
    decided = judged[judged["won"] != 0.5]
    # Anonymous askers of one query all get the same draft, so they count as one person.
    _, people = np.unique(np.where(decided["signed_in"], decided["person"], decided["query"]), return_inverse=True)
    if not (share := clustered_mean(decided["won"].astype(float), people)):
        return InterleavingResult(wins, losses, ties, "undecided")
    verdict, needed = share._replace(value=share.value - 0.5).verdict(NEGLIGIBLE)
    low, high = max(0.0, share.value - share.margin), min(1.0, share.value + share.margin)
    return InterleavingResult(wins, losses, ties, verdict, share.value, low, high, needed)
