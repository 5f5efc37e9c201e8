"""Keep one order from page to page, so that no hit is repeated or skipped."""

from collections import defaultdict
from collections.abc import Sequence


def following(pinned: Sequence[str], docs: Sequence[str]) -> list[int]:
    """The places of `docs` in the order that was pinned. Those that are new since then come last, in their own order.

    A key may occur more than once, and its hits then take its places in turn.
    """
    places = defaultdict(list)
    for place, doc in reversed(list(enumerate(docs))):
        places[doc].append(place)
    known = [places[doc].pop() for doc in pinned if places[doc]]
    return known + sorted(set(range(len(docs))).difference(known))


def seen_through(order: Sequence[str], page: Sequence[str]) -> list[str]:
    """All that a person has been shown by the end of a page: `order` as far as that page, and what the page adds."""
    ranks = {doc: rank for rank, doc in enumerate(order, start=1)}
    if added := [doc for doc in page if doc not in ranks]:
        return [*order, *added]
    return list(order[: max((ranks[doc] for doc in page), default=0)])
