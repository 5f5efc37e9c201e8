"""From a method's scores to an order that respects the engine: its boosts, its burials and its exact matches."""

import msgspec
import numpy as np

from reranker.core.compiled import kernel, subroutine
from reranker.core.settings import Method
from reranker.ranking.methods import METHODS
from reranker.ranking.ranker import Features
from reranker.ranking.records import Doc, number, part, total_size
from reranker.ranking.signals.document import useful_and_expected
from reranker.ranking.signals.text import QUERY_COVERED, TITLE_MATCH
from reranker.ranking.signals.user import OWN_RATING, OWN_REPEAT, RECENT_VISITS
from reranker.ranking.vectors import VACANT, Floats, Integers, Vector, best_first

MARGIN = 0.01  # By how much a held hit is kept ahead, so that scores descend along the list.
WHOLE = 0.999  # A share that is 1, but for rounding.
CLEAR_LEAD = 0.8  # The second hit's score is at most this share of the first's.
NAME_TERMS = 4  # A query this short may be a name or an identifier.
NAMESAKES = 2  # A title that more hits share names a kind of document, and not one.
SHOWINGS = 2.5  # About three people must have seen a hit in first place for it to count as passed over.


class Ranking(msgspec.Struct, frozen=True, gc=False):
    """The hits' order. The other members are in the engine's order."""

    order: list[int]
    scores: Floats
    exact_match: float  # What was added to the score of the engine's first hit, to keep it first.
    engine_gap: Floats  # What was added to each score, to keep the hit on its side of every gap.


def rank(features: Features, method: Method) -> Ranking:
    """The papers' methods are held to the gaps alone."""
    scores, lift = METHODS[method](features), 0.0
    if method == "auto":
        enough = SHOWINGS * features.ranker.model.first_place_visits
        lift = _hold_exact_match(
            features.entries, features.terms, features.docs, features.engine_scores, features.signals, enough, scores
        )
    order, shifts = _hold_tiers(features.tiers, scores)
    return Ranking(order.tolist(), scores, lift, shifts)


@kernel
def _hold_exact_match(
    entries: Vector, terms: Integers, docs: Integers, shares: Floats, signals: Floats, enough: float, scores: Floats
) -> float:
    """Lift the engine's first hit back to the top if it is an exact match, and return by how much."""
    lift = 0.0
    for score in scores:
        lift = max(lift, score - scores[0])
    if not lift or not _is_exact(entries, terms, docs, shares, signals) or _is_passed_over(signals, enough):
        return 0.0
    scores[0] += lift + MARGIN
    return lift + MARGIN


@subroutine
def _is_exact(entries: Vector, terms: Integers, docs: Integers, shares: Floats, signals: Floats) -> bool:
    """Whether the engine's first hit is plainly the one that was asked for.

    It is if its title is the query. For a name, it is also if no other title holds it, or if it has a clear lead.
    """
    if number(entries, docs[0]) == VACANT:  # A page added since training has had no chance to earn anything.
        return bool(shares[1] < 1 and total_size(entries, docs, Doc.TITLE))
    for term in terms:
        if number(entries, term) == VACANT:
            return False
    in_title = titled = 0  # How many hits have the query in their title, and how many as their whole title.
    for hit, doc in enumerate(docs):
        if signals[hit, TITLE_MATCH] > WHOLE:
            in_title += 1
            titled += len(part(entries, doc, Doc.TITLE)) == len(terms)
    is_name = 1 < len(terms) <= NAME_TERMS
    if signals[0, TITLE_MATCH] > WHOLE:
        if len(part(entries, docs[0], Doc.TITLE)) == len(terms):
            return titled <= NAMESAKES
        if is_name and in_title == 1:
            return True
    return bool(is_name and signals[0, QUERY_COVERED] > WHOLE and shares[1] <= CLEAR_LEAD)


@subroutine
def _is_passed_over(signals: Floats, enough: float) -> bool:
    """Whether this person has turned the first hit down or chosen another, or enough others have."""
    if min(signals[0, OWN_RATING], signals[0, RECENT_VISITS]) < 0:
        return True
    for hit in range(1, len(signals)):
        if _chosen(signals, hit) > max(_chosen(signals, 0), 0.5):
            return True
    useful, expected = useful_and_expected(signals, 0)
    return expected >= enough and useful < expected


@subroutine
def _chosen(signals: Floats, hit: int) -> float:
    return float(signals[hit, OWN_REPEAT] + signals[hit, OWN_RATING] + signals[hit, RECENT_VISITS])


@kernel
def _hold_tiers(tiers: Integers, scores: Floats) -> tuple[Integers, Floats]:
    """Shift whole tiers until their scores no longer overlap. Returns the order, and each hit's shift."""
    shifts = np.zeros(len(scores))
    if tiers[-1]:
        shift, floor, lowest = 0.0, np.inf, np.inf  # The lowest scores of the tier above, and of this one so far.
        for hit, score in enumerate(scores):
            if hit and tiers[hit] != tiers[hit - 1]:
                shift, floor, lowest = shifts[hit - 1], lowest, np.inf
            lowest = min(lowest, score)
            needed = min(shift, shift + floor - score - MARGIN)
            shifts[hit] = min(needed, shifts[hit - 1]) if hit else 0.0
        for hit in range(len(scores) - 2, -1, -1):  # A whole tier moves as far as its best hit had to.
            if tiers[hit] == tiers[hit + 1]:
                shifts[hit] = shifts[hit + 1]
        middle = shifts[len(shifts) // 2]  # The bulk of the list keeps its scores.
        for hit in range(len(scores)):
            shifts[hit] -= middle
            scores[hit] += shifts[hit]
    return best_first(scores), shifts
