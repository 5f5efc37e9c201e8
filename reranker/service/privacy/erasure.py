"""Erasing people. Workers act on an erasure at once, and then train to replace the generations that knew of them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from math import inf

from msgspec.structs import replace

from reranker.core.errors import Unavailable
from reranker.core.events import Consent, Erasure, Visit, pseudonym
from reranker.core.search_id import named_search
from reranker.service.feedback.activity import drop_erased
from reranker.service.privacy.policy import Policy
from reranker.service.reports.summaries import drop_outdated
from reranker.service.stores import Stores

IN_FLIGHT_SECONDS = 60  # A write that was under way at an erasure may date its events this much later.


def forget(stores: Stores, user: str) -> int:
    """Returns how many events were destroyed. The erasure is stored first, so that none can arrive behind it."""
    stores.journal.append([Erasure(time=datetime.now(UTC), pseudonym=pseudonym(user))])
    _count_erasure(stores)
    return _destroy(stores, {user: inf})


def apply_imported(stores: Stores, erasures: Iterable[Erasure], new: bool) -> None:
    """They hold no names, so the journal is searched for their people. What those did afterwards stays."""
    if new:
        _count_erasure(stores)
    policy, people = stores.shared.policy(), {erasure.pseudonym for erasure in erasures}
    events = (event for event in stores.journal.events() if not isinstance(event, Consent | Erasure))
    users = {event.user for event in events if policy.refuses(event)}
    _destroy(stores, {user: policy.erased(user) for user in users if user and pseudonym(user) in people})


def catch_up(stores: Stores, policy: Policy, users: Iterable[str | None]) -> None:
    """To be called after writing about people under a policy: one of them may have been erased in the meantime."""
    if (latest := stores.shared.policy()).erasures == policy.erasures:
        return
    if late := {user for user in users if user and latest.erased(user) > policy.erased(user)}:
        _destroy(stores, {user: latest.erased(user) + IN_FLIGHT_SECONDS for user in late})


def _destroy(stores: Stores, until: Mapping[str, float]) -> int:
    if not until:
        return 0
    try:
        return sum(stores.journal.erase(user, at, _searches_only_of(stores, user, at)) for user, at in until.items())
    finally:
        _count_erasure(stores)  # A training that began since the last count may have read what was still there.
        drop_outdated(stores)
        with suppress(Unavailable):
            drop_erased(stores.cache, stores.shared.policy())


def _searches_only_of(stores: Stores, user: str, until: float) -> set[str]:
    """Searches that this person visited from, and that are tied to nobody else. UBI searches have no user."""
    visits = (visit for visit in stores.journal.of_user(user, Visit) if isinstance(visit, Visit))
    people = defaultdict(set)
    for event in stores.journal.of_searches({v.search for v in visits if v.search and v.timestamp <= until}):
        people[named_search(event)].add(event.user)
    return {id for id, named in people.items() if id and named <= {user, None}}


def _count_erasure(stores: Stores) -> None:
    stores.shared.broadcast(lambda state: replace(state, choices=state.choices + 1, erasures=state.erasures + 1))
