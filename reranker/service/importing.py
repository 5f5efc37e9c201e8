"""Moving events into and out of the journal in bulk."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from reranker.events import Consent, Erasure, Event, Search, TaskProfile, Visit
from reranker.history import History
from reranker.service.people import apply_choices
from reranker.service.site import Site


def import_events(site: Site, events: Iterable[Event]) -> tuple[int, int]:
    """Store events from a file or another journal. Returns how many there were, and how many were new."""
    choices: list[Consent | Erasure | TaskProfile] = []
    read = 0

    def counted() -> Iterator[Event]:
        nonlocal read
        for event in events:
            read += 1
            if not isinstance(event, (Search, Visit)):
                choices.append(event)
            yield event

    known = site.journal.choices()
    new = site.journal.append(site.policy(site.state()).admit(counted()))
    if new and (unknown := [choice for choice in choices if choice not in known]):
        apply_choices(site, unknown)
    return read, new


def exported_events(site: Site) -> list[Event]:
    """People's choices, then each search and visit once, oldest first."""
    history = History.of(site.journal.events())
    by_time = attrgetter("timestamp")
    feedback: list[Event] = [*history.searches, *history.visits]
    return [*sorted(site.journal.choices(), key=by_time), *sorted(feedback, key=by_time)]
