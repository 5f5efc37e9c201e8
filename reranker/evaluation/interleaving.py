"""The result of interleaving: on each such search, whose picks did the person find more useful?"""

from collections import defaultdict
from math import sqrt

import msgspec

from reranker.core.history import History
from reranker.ranking.metrics import Z_95
from reranker.ranking.relevance import RelevanceModel


class Contest(msgspec.Struct, frozen=True):
    """Ours against the engine's. `share` is of the decided searches, with Wilson's 95% interval."""

    wins: int
    losses: int
    ties: int
    share: float
    low: float
    high: float


def contest(history: History, relevance: RelevanceModel) -> Contest | None:
    """None if no interleaved search has led to a visit. A person's repeats of a query get one order, so count once."""
    interleaved = {search.id: search for search in history.searches if search.teams}
    visits = [visit for visit in history.visits if visit.search in interleaved]
    credits: dict[tuple[object, ...], dict[str, float]] = defaultdict(dict)
    for visit, useful in zip(visits, relevance.judge(visits).tolist(), strict=True):
        search = interleaved[visit.search]
        for entry, team in zip(search.shown, search.teams, strict=False):
            if entry in (visit.doc, (visit.collection, visit.doc)):
                credits[search.user, search.query, search.generation][visit.doc] = (
                    useful if team == "reranker" else -useful
                )
    if not credits:
        return None
    margins = [sum(credit.values()) for credit in credits.values()]
    wins, losses = sum(margin > 1e-9 for margin in margins), sum(margin < -1e-9 for margin in margins)
    decided, squared = wins + losses, Z_95**2
    centre = (wins + squared / 2) / (decided + squared)
    margin = Z_95 * sqrt(wins * losses / max(1, decided) + squared / 4) / (decided + squared)
    share = wins / decided if decided else 0.5
    return Contest(wins, losses, len(margins) - decided, share, centre - margin, centre + margin)
