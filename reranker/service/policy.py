"""What may be stored and learned from, and who may be named: people's own choices, and the operator's settings."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import TypeVar, cast

from msgspec.structs import replace

from reranker.events import Consent, Erasure, Event, Listed, Search, TaskProfile, Visit, pseudonym
from reranker.history import inherit
from reranker.search_id import search_from_id
from reranker.settings import Settings

AnyFeedback = TypeVar("AnyFeedback", Search, Visit)


class Policy:
    def __init__(self, settings: Settings, choices: Iterable[Consent | Erasure | TaskProfile]) -> None:
        self._settings = settings
        choices = sorted(choices, key=attrgetter("timestamp"))
        self.consents = {choice.user: choice for choice in choices if isinstance(choice, Consent)}
        self._erased = {choice.pseudonym: choice.timestamp for choice in choices if isinstance(choice, Erasure)}
        self._opted_out = {user for user, consent in self.consents.items() if consent.opted_out}

    def opted_out(self, user: str | None) -> bool:
        return user in self._opted_out

    def erased(self, user: str | None) -> float:
        """When a person was last erased, or 0 if never."""
        return self._erased.get(pseudonym(user), 0) if self._erased and user else 0

    def may_name(self, user: str) -> bool:
        if self._settings.experts == "volunteers" and not (user in self.consents and self.consents[user].volunteer):
            return False
        return user not in self._opted_out

    def refuses(self, event: Event) -> bool:
        """Whether an event is of someone who has opted out, or of the time before someone's erasure."""
        if isinstance(event, Consent | Erasure) or not event.user:
            return False
        if event.user in self._opted_out:
            return not isinstance(event, TaskProfile)
        return bool(self._erased) and 0 < event.timestamp <= self.erased(event.user)

    def admit(self, events: Iterable[Event], context: Iterable[Event] = ()) -> Iterator[Event]:
        """The events that may be kept, less what may not be. `context` holds stored searches that they may name."""
        settings = self._settings
        refused = {event.id for event in context if isinstance(event, Search) and self.refuses(event)}
        unstored = dict.fromkeys(settings.unstored_signals)
        oldest = cutoff.timestamp() if (cutoff := retention_cutoff(settings)) else 0
        for event in events:
            kept: Event | None = event
            if isinstance(event, Search | Visit):
                search = event.id if isinstance(event, Search) else event.search
                if served := search_from_id(search):
                    kept = None if self.refuses(served) else _with_context(event, served)
                if (search and search in refused) or (oldest and 0 < event.timestamp < oldest):
                    kept = None
                if isinstance(kept, Visit) and unstored:
                    kept = replace(kept, **unstored)
                if isinstance(kept, Search | Visit) and settings.unlearned_collections:
                    kept = self._in_learned_collections(kept)
            if kept and not self.refuses(kept):
                yield kept
            elif isinstance(event, Search) and self.refuses(event):
                refused.add(event.id)

    def learnable(self, events: list[AnyFeedback], synthetic: bool = False) -> list[AnyFeedback]:
        """Of stored events, those that the choices and settings of today allow learning from."""
        settings = self._settings
        if self._opted_out or self._erased or settings.unlearned_collections or settings.unstored_signals:
            events = cast(list[AnyFeedback], list(self.admit(events)))
        return [event for event in events if synthetic or not event.synthetic]

    def _in_learned_collections(self, event: Search | Visit) -> Search | Visit | None:
        unlearned, collection = self._settings.unlearned_collections, event.collection or self._settings.index
        if isinstance(event, Visit):
            return None if collection in unlearned else event

        def learned(entry: Listed) -> bool:
            return (collection if isinstance(entry, str) else entry[0]) not in unlearned

        hits, shown = list(filter(learned, event.hits)), list(filter(learned, event.shown))
        if len(hits) == len(event.hits) and len(shown) == len(event.shown):
            return event if hits or shown or collection not in unlearned else None
        scores = [score for entry, score in zip(event.hits, event.scores, strict=False) if learned(entry)]
        return replace(event, hits=hits, scores=scores, shown=shown, teams=[]) if hits or shown else None


def retention_cutoff(settings: Settings) -> datetime | None:
    return datetime.now(UTC) - timedelta(days=settings.retention_days) if settings.retention_days else None


def _with_context(event: Search | Visit, served: Search) -> Search | Visit | None:
    """A report about a search of ours is stored with that search's context, and never with someone else's id."""
    if event.user and served.user and event.user != served.user:
        return replace(event, search=None) if isinstance(event, Visit) else None
    if isinstance(event, Visit):
        return inherit(event, served)
    context = {name: getattr(served, name) or getattr(event, name) for name in ("user", "task", "query", "collection")}
    return replace(event, **context, time=served.time, synthetic=served.synthetic)
