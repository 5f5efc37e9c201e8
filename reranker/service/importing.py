"""Bringing events into the journal in bulk."""

from collections.abc import Iterable, Iterator

from reranker.events import Consent, Erasure, Event, Search, TaskProfile, Visit
from reranker.service import erasure, people
from reranker.service.site import Site


def import_events(site: Site, events: Iterable[Event]) -> tuple[int, int]:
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

    policy = site.policy()
    new = site.journal.append(noted(policy.admit(counted())))
    erasure.catch_up(site, policy, users)
    if choices:
        people.announce_choices(site)
    if erasures := [choice for choice in choices if isinstance(choice, Erasure)]:
        erasure.apply_imported(site, erasures, new=site.policy().erasures != policy.erasures)
    people.remember_profiles(site, {choice.user for choice in choices if isinstance(choice, TaskProfile)})
    return read, new
