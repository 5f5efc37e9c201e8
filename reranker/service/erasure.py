"""Erasing people. Workers act on an erasure at once, and then train to replace the generations that knew of them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from math import inf

from msgspec.structs import replace

from reranker.errors import Unavailable
from reranker.events import Consent, Erasure, Visit, pseudonym
from reranker.search_id import named_search
from reranker.service.activity import drop_erased
from reranker.service.policy import Policy
from reranker.service.site import Site

IN_FLIGHT_SECONDS = 60  # A write that was under way at an erasure may date its events this much later.


def forget(site: Site, user: str) -> int:
    """Returns how many events were destroyed. The erasure is stored first, so that none can arrive behind it."""
    site.journal.append([Erasure(time=datetime.now(UTC), pseudonym=pseudonym(user))])
    _count_erasure(site)
    return _destroy(site, {user: inf})


def apply_imported(site: Site, erasures: Iterable[Erasure], new: bool) -> None:
    """They hold no names, so the journal is searched for their people. What those did afterwards stays."""
    if new:
        _count_erasure(site)
    policy, people = site.policy(), {erasure.pseudonym for erasure in erasures}
    events = (event for event in site.journal.events() if not isinstance(event, Consent | Erasure))
    users = {event.user for event in events if policy.refuses(event)}
    _destroy(site, {user: policy.erased(user) for user in users if user and pseudonym(user) in people})


def catch_up(site: Site, policy: Policy, users: Iterable[str | None]) -> None:
    """To be called after writing about people under a policy: one of them may have been erased in the meantime."""
    if (latest := site.policy()).erasures == policy.erasures:
        return
    if late := {user for user in users if user and latest.erased(user) > policy.erased(user)}:
        _destroy(site, {user: latest.erased(user) + IN_FLIGHT_SECONDS for user in late})


def _destroy(site: Site, until: Mapping[str, float]) -> int:
    if not until:
        return 0
    try:
        return sum(site.journal.erase(user, at, _searches_only_of(site, user, at)) for user, at in until.items())
    finally:
        _count_erasure(site)  # A training that began since the last count may have read what was still there.
        with suppress(Unavailable):
            drop_erased(site.cache, site.policy())


def _searches_only_of(site: Site, user: str, until: float) -> set[str]:
    """Searches that this person visited from, and that are tied to nobody else. UBI searches have no user."""
    visits = (visit for visit in site.journal.of_user(user, Visit) if isinstance(visit, Visit))
    people = defaultdict(set)
    for event in site.journal.of_searches({v.search for v in visits if v.search and v.timestamp <= until}):
        people[named_search(event)].add(event.user)
    return {id for id, named in people.items() if id and named <= {user, None}}


def _count_erasure(site: Site) -> None:
    site.tell(lambda state: replace(state, choices=state.choices + 1, erasures=state.erasures + 1))
