"""What may be stored and learned from, and who may be named: people's own choices, and the operator's settings."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import TypeVar

from msgspec.structs import replace

from reranker.core.events import Consent, Erasure, Event, Feedback, Listed, Search, TaskProfile, Visit, pseudonym
from reranker.core.history import inherit
from reranker.core.search_id import named_search, search_from_id
from reranker.core.settings import Settings

AnyFeedback = TypeVar("AnyFeedback", Search, Visit)


class Policy:
    def __init__(self, settings: Settings, choices: Iterable[Consent | Erasure | TaskProfile]) -> None:
        self.settings = settings
        choices = sorted(choices, key=attrgetter("timestamp"))
        self.consents = {choice.user: choice for choice in choices if isinstance(choice, Consent)}
        self.erasures = {choice.pseudonym: choice.timestamp for choice in choices if isinstance(choice, Erasure)}
        self._opted_out = {user for user, consent in self.consents.items() if consent.opted_out}

    def opted_out(self, user: str | None) -> bool:
        return user in self._opted_out

    def volunteered(self, user: str) -> bool:
        return user in self.consents and self.consents[user].volunteer

    def erased(self, user: str | None) -> float:
        """When a person was last erased, or 0 if never."""
        return self.erasures.get(pseudonym(user), 0) if self.erasures and user else 0

    def may_name(self, user: str) -> bool:
        if self.settings.experts == "volunteers" and not self.volunteered(user):
            return False
        return user not in self._opted_out

    def refuses(self, event: Event) -> bool:
        """Whether an event is feedback from someone who has opted out, or dates from before its person's erasure."""
        if isinstance(event, Consent | Erasure):
            return False
        if event.user in self._opted_out and not isinstance(event, TaskProfile):
            return True
        return bool(event.time and (erased := self.erased(event.user)) and event.timestamp <= erased)

    def admit(self, events: Iterable[Event], context: Iterable[Event] = ()) -> Iterator[Event]:
        """Events from outside, as they may be stored. `context` holds stored searches that they may name."""
        refused = {event.id for event in context if isinstance(event, Search) and self.refuses(event)}
        for event in events:
            if self.refuses(event):
                if isinstance(event, Search) and event.id:
                    refused.add(event.id)
            elif not isinstance(event, Search | Visit):
                yield event
            elif event.user or named_search(event) not in refused:
                told = self._with_context(event)
                if told and (kept := self.storable(told)):
                    yield kept

    def storable(self, event: Feedback) -> Feedback | None:
        """An event that has its context, less what may not be stored."""
        cutoff = retention_cutoff(self.settings)
        if self.refuses(event) or (cutoff and event.time and event.timestamp < cutoff.timestamp()):
            return None
        if event.collection not in self.settings.unlearned_collections:
            return self._without_signals(event) if isinstance(event, Visit) else event
        if isinstance(event, Search) and event.id and not search_from_id(event.id):
            # Its visits may have no other way to learn their collection, and would pass for the default one's.
            return Search(id=event.id, time=event.time, query="", collection=event.collection)
        return None

    def learnable(self, events: list[AnyFeedback], synthetic: bool = False) -> list[AnyFeedback]:
        """Of stored and joined events, what the choices and settings of today allow learning from."""
        events = [event for event in events if synthetic or not event.synthetic]
        if self._opted_out or self.erasures:
            events = [event for event in events if not self.refuses(event)]
        if self.settings.unlearned_collections:
            events = [kept for event in events if (kept := self._in_learned_collections(event))]
        if self.settings.unstored_signals:
            events = [self._without_signals(event) if isinstance(event, Visit) else event for event in events]
        return events

    def _with_context(self, event: Feedback) -> Feedback | None:
        """A report about a search of ours takes that search's context, and is never stored with someone else's id."""
        if not (served := search_from_id(named_search(event))):
            return event
        if event.user and served.user and event.user != served.user:
            return replace(event, search=None) if isinstance(event, Visit) else None
        if self.refuses(served):
            return None
        if isinstance(event, Visit):
            return inherit(event, served)
        known = {
            name: getattr(served, name) or getattr(event, name) for name in ("user", "task", "query", "collection")
        }
        return replace(event, **known, time=served.time, synthetic=served.synthetic)

    def _without_signals(self, visit: Visit) -> Visit:
        return replace(visit, **dict.fromkeys(self.settings.unstored_signals))

    def _in_learned_collections(self, event: AnyFeedback) -> AnyFeedback | None:
        unlearned, collection = self.settings.unlearned_collections, event.collection or self.settings.index
        if isinstance(event, Visit) or not (event.hits or event.shown):
            return None if collection in unlearned else event

        def learned(entry: Listed) -> bool:
            return (collection if isinstance(entry, str) else entry[0]) not in unlearned

        hits, shown = list(filter(learned, event.hits)), list(filter(learned, event.shown))
        scores = [score for entry, score in zip(event.hits, event.scores, strict=False) if learned(entry)]
        teams = event.teams if shown == event.shown else []
        return replace(event, hits=hits, scores=scores, shown=shown, teams=teams) if hits or shown else None


def retention_cutoff(settings: Settings) -> datetime | None:
    return datetime.now(UTC) - timedelta(days=settings.retention_days) if settings.retention_days else None
