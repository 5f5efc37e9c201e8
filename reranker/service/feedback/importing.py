"""Bringing events into the journal in bulk."""

from collections.abc import Iterable, Iterator

from reranker.core.events import Consent, Erasure, Event, Search, TaskProfile, Visit
from reranker.service.privacy import erasure, people
from reranker.service.stores import Stores


def import_events(stores: Stores, events: Iterable[Event]) -> tuple[int, int]:
    """Store events from a file or another journal. Returns how many there were, and how many were new."""
    choices: list[Consent | Erasure | TaskProfile] = []
    users: set[str | None] = set()
    read = 0

    def counted() -> Iterator[Event]:
        nonlocal read
        for event in events:
            read += 1
            yield event

    def noted(admitted: Iterable[Event]) -> Iterator[Event]:
        for event in admitted:
            if not isinstance(event, Search | Visit):
                choices.append(event)
            users.add(getattr(event, "user", None))
            yield event

    policy = stores.shared.policy()
    new = stores.journal.append(noted(policy.admit(counted())))
    erasure.catch_up(stores, policy, users)
    if choices:
        people.announce_choices(stores)
    if erasures := [choice for choice in choices if isinstance(choice, Erasure)]:
        erasure.apply_imported(stores, erasures, new=stores.shared.policy().erasures != policy.erasures)
    people.remember_profiles(stores, {choice.user for choice in choices if isinstance(choice, TaskProfile)})
    return read, new
