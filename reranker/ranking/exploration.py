"""Experiments on live searches: interleaving, and exploration, so that we hear of more than our favourites."""

from collections.abc import Sequence
from random import Random
from zlib import crc32

import numpy as np

from reranker.core.compiled import kernel
from reranker.core.events import Team
from reranker.core.history import FIRST_PAGE
from reranker.ranking.interleaving import team_draft
from reranker.ranking.ranker import Features
from reranker.ranking.records import Doc, Total, part
from reranker.ranking.vectors import Floats, Integers, Vector, value_in

UNTOUCHED, DEPTH = 5, 40
NEVER_SHOWN = 0.05  # About what one showing low on the page is expected to bring.


def experiment(
    order: list[int], features: Features, interleave: float, exploration: float
) -> tuple[list[int], Sequence[Team]]:
    """The order to show, with each hit's team if it is interleaved. The two shares say how many searches take part.

    Seeded by user, query and model, so that asking again gives the same order.
    """
    request, ranker = features.request, features.ranker
    seed = crc32(f"{ranker.model.visits} {request.user} {request.query}".encode())
    draw = seed / 2**32
    if draw < interleave:
        return team_draft(range(len(order)), order, Random(seed))
    if 1 - draw <= exploration and not ranker.engine_order_stands:
        return explore(order, features, Random(seed)), ()
    return order, ()


def explore(order: list[int], features: Features, chance: Random) -> list[int]:
    """Lift one hit into the lower half of the first page: likelier the better it ranks and the less it was shown."""
    place, tiers = chance.randrange(UNTOUCHED, FIRST_PAGE), features.tiers
    candidates = [hit for hit in order[FIRST_PAGE:DEPTH] if tiers[hit] == tiers[place]]
    if not candidates:
        return order
    shown = exposures(features.entries, features.docs)
    weights = [((NEVER_SHOWN + shown[hit]) * rank) ** -2 for rank, hit in enumerate(candidates, start=FIRST_PAGE)]
    (lifted,) = chance.choices(candidates, weights)
    explored = [hit for hit in order if hit != lifted]
    explored.insert(place, lifted)
    return explored


@kernel
def exposures(entries: Vector, docs: Integers) -> Floats:
    """How many useful visits each hit has had the chance of."""
    expected = np.zeros(len(docs))
    for hit, doc in enumerate(docs):
        expected[hit] = value_in(part(entries, doc, Doc.TOTALS), Total.EXPECTED.value)
    return expected
