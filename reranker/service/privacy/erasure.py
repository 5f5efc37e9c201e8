"""Destroying what is held of erased people. Workers act on it at once, and then train to replace the generations."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from reranker.core.errors import Unavailable
from reranker.core.events import Search, Visit
from reranker.core.search_id import named_search
from reranker.service.feedback.activity import drop_erased
from reranker.service.models import generations
from reranker.service.reports.summaries import drop_outdated
from reranker.service.stores import Stores


def destroy(stores: Stores, until: Mapping[str, float]) -> int:
    """Destroy each person's events up to a timestamp, once their erasure is stored. Returns how many there were.

    The generations become outdated only if one of these people can be in them, so a mistyped name costs no model.
    """
    if not until:
        return 0
    journal = stores.journal
    has_feedback = any(journal.of_user(user, kind, 1) for user in until for kind in (Search, Visit))
    if outdates := has_feedback or generations.may_know(stores, until.keys()):
        _count_erasure(stores)
    try:
        return sum(journal.erase(user, at, _searches_only_of(stores, user, at)) for user, at in until.items())
    finally:
        if outdates:
            _count_erasure(stores)  # A training that began since the last count may have read what was still there.
            generations.discard_unserved(stores)
            drop_outdated(stores)
        with suppress(Unavailable):
            drop_erased(stores.cache, stores.shared.policy())
            stores.cache.scrub()


def _searches_only_of(stores: Stores, user: str, until: float) -> set[str]:
    """Searches that this person visited from, and that are tied to nobody else. UBI searches have no user."""
    visits = (visit for visit in stores.journal.of_user(user, Visit) if isinstance(visit, Visit))
    people = defaultdict(set)
    for event in stores.journal.of_searches({v.search for v in visits if v.search and v.timestamp <= until}):
        people[named_search(event)].add(event.user)
    return {id for id, named in people.items() if id and named <= {user, None}}


def _count_erasure(stores: Stores) -> None:
    stores.shared.broadcast(lambda state: replace(state, choices=state.choices + 1, erasures=state.erasures + 1))
