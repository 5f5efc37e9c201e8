"""What may be stored and learned from: people's own choices, and the operator's settings."""

from collections.abc import Callable, Container, Sequence
from datetime import UTC, datetime, timedelta
from operator import attrgetter

from msgspec.structs import replace

from reranker.core.events import Consent, Erasure, Feedback, Listed, Search, TaskProfile, Visit, pseudonym
from reranker.core.search_id import PREFIX
from reranker.core.settings import Settings
from reranker.engines.naming import Naming
from reranker.service.collections import AnyFeedback, resolved, stamped
from reranker.service.privacy.consents import Consents


class Policy:
    def __init__(
        self, settings: Settings, choices: Sequence[Consent | Erasure | TaskProfile], naming: Callable[[], Naming]
    ) -> None:
        self.settings, self.naming = settings, naming
        self.consents = Consents(choice for choice in choices if isinstance(choice, Consent))
        erasures = sorted((choice for choice in choices if isinstance(choice, Erasure)), key=attrgetter("timestamp"))
        self.erasures = {erasure.pseudonym: erasure.timestamp for erasure in erasures}

    def portable(self) -> Callable[[], "Policy"]:
        """A function that gives this policy for `learnable` on another machine. It holds no connection and no key."""
        needed = "index", "collections", "unlearned_collections", "unstored_signals"
        settings = Settings(**{name: getattr(self.settings, name) for name in needed})
        aliases, register = self.naming().aliases, self.naming().register
        consents, erasures = self.consents, self.erasures

        def rebuilt() -> Policy:
            naming = Naming(settings, aliases, register)
            policy = Policy(settings, [], lambda: naming)
            policy.consents, policy.erasures = consents, erasures
            return policy

        return rebuilt

    def opted_out(self, user: str | None) -> bool:
        return self.consents.opted_out_as(user) is not None

    def volunteered(self, user: str) -> bool:
        return self.consents.volunteered(user)

    def erased(self, user: str | None) -> float:
        """When a person was last erased, or 0 if never."""
        return self.erasures.get(pseudonym(user), 0) if self.erasures and user else 0

    def refuses(self, event: Feedback | TaskProfile, restored: Container[str | None] = ()) -> bool:
        """Whether an event dates from before its person's erasure, or is feedback that they did not consent to.

        Feedback needs consent both at its own time and now. For the people in `restored`, only its own time counts.
        """
        if self.consents and not isinstance(event, TaskProfile):
            if self.opted_out(event.user) and event.user not in restored:
                return True
            if event.time and self.consents.opted_out_at(event.user, event.timestamp):
                return True
        return bool(event.time and (erased := self.erased(event.user)) and event.timestamp <= erased)

    def is_unlearned(self, collection: str) -> bool:
        naming = self.naming()
        return naming.resolve(collection) in naming.unlearned

    def storable(self, event: Feedback) -> Feedback | None:
        """Return an event less what the operator's settings forbid storing, or None if that is all of it."""
        cutoff = retention_cutoff(self.settings)
        if cutoff and event.time and event.timestamp < cutoff.timestamp():
            return None
        event = stamped(event, self.naming())
        if not (event.collection and self.is_unlearned(event.collection)):
            return self._without_signals(event) if isinstance(event, Visit) else event
        if isinstance(event, Search) and event.id and not event.id.startswith(PREFIX):
            # Its visits may have no other way to learn their collection, and would pass for the default one's.
            return Search(id=event.id, time=event.time, query="", collection=event.collection)
        return None

    def learnable(self, events: list[AnyFeedback], synthetic: bool = False) -> list[AnyFeedback]:
        """Of stored and joined events, what the choices and settings of today allow learning from.

        Their collections come back under their lasting names.
        """
        naming, default = self.naming(), self.settings.index
        events = [resolved(event, naming, default) for event in events if synthetic or not event.synthetic]
        if self.consents or self.erasures:
            events = [event for event in events if not self.refuses(event)]
        if self.settings.unlearned_collections:
            events = [kept for event in events if (kept := self._in_learned_collections(event))]
        if self.settings.unstored_signals:
            events = [self._without_signals(event) if isinstance(event, Visit) else event for event in events]
        return events

    def _without_signals(self, visit: AnyFeedback) -> AnyFeedback:
        unstored = self.settings.unstored_signals
        return replace(visit, **dict.fromkeys(unstored)) if unstored else visit

    def _in_learned_collections(self, event: AnyFeedback) -> AnyFeedback | None:
        collection = event.collection or self.settings.index
        if isinstance(event, Visit) or not (event.hits or event.shown):
            return None if self.is_unlearned(collection) else event

        def learned(entry: Listed) -> bool:
            return not self.is_unlearned(collection if isinstance(entry, str) else entry[0])

        hits, shown = list(filter(learned, event.hits)), list(filter(learned, event.shown))
        scores = [score for entry, score in zip(event.hits, event.scores, strict=False) if learned(entry)]
        teams = event.teams if shown == event.shown else []
        return replace(event, hits=hits, scores=scores, shown=shown, teams=teams) if hits or shown else None


def retention_cutoff(settings: Settings) -> datetime | None:
    return datetime.now(UTC) - timedelta(days=settings.retention_days) if settings.retention_days else None
