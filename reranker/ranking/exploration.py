"""A little exploration, so that the service does not only ever hear about its own favourites."""

from random import Random

from reranker.core.history import FIRST_PAGE
from reranker.ranking.ranker import Features
from reranker.ranking.visits import exposures

UNTOUCHED, DEPTH = 5, 40
NEVER_SHOWN = 0.05  # About what one showing low on the page is expected to bring.


def explore(order: list[int], evidence: Features, chance: Random) -> list[int]:
    """Lift one hit into the lower half of the first page: likelier the better it ranks and the less it was shown."""
    candidates = order[FIRST_PAGE:DEPTH]
    if not candidates:
        return order
    shown = exposures(evidence.entries, evidence.docs)
    weights = [((NEVER_SHOWN + shown[hit]) * rank) ** -2 for rank, hit in enumerate(candidates, start=FIRST_PAGE)]
    (lifted,) = chance.choices(candidates, weights)
    explored = [hit for hit in order if hit != lifted]
    explored.insert(chance.randrange(UNTOUCHED, FIRST_PAGE), lifted)
    return explored
