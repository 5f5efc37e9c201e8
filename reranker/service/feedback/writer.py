"""The one way into the journal and into people's cached activity. It knows of consent and of erasure."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from reranker.core.errors import Unavailable
from reranker.core.events import Consent, Erasure, Event, Feedback, Search, TaskProfile, Visit
from reranker.core.history import inherit
from reranker.core.search_id import named_search
from reranker.service.feedback import activity
from reranker.service.privacy.erasure import destroy
from reranker.service.stores import Stores

IN_FLIGHT_SECONDS = 60  # A write that was under way at an erasure may date its events this much later.


class Writer:
    """Writes the events of one request or import, which may come in several batches.

    `context` holds stored searches that the events may name. `restored` names people whose opt-outs come in the same
    import: what they did before opting out was stored with their consent, and is stored again.
    """

    def __init__(self, stores: Stores, context: Iterable[Event] = (), restored: Collection[str | None] = ()) -> None:
        self._stores, self._restored, self.policy = stores, restored, stores.shared.policy()
        if not stores.shared.search_ids.is_shared:
            stores.shared.sync_search_ids()
        # A visit without a user is its searcher's, and is refused with their search.
        self._refused = {event.id for event in context if isinstance(event, Search) and self.policy.refuses(event)}

    def write(self, events: Iterable[Event], admitted: list[Feedback] | None = None) -> int:
        """Store what may be stored, and put choices into effect. Returns how many events were new.

        The feedback that was admitted is added to `admitted`. An import is quicker for not holding it.
        """
        users: set[str | None] = set()
        choices: list[Event] = []

        def noted() -> Iterator[Event]:
            for event in self._admit(events):
                users.add(getattr(event, "user", None))
                if not isinstance(event, Feedback):
                    choices.append(event)
                elif admitted is not None:
                    admitted.append(event)
                yield event

        new = self._stores.journal.append(noted())
        if any(isinstance(choice, Consent | Erasure) for choice in choices):
            self._stores.shared.broadcast(lambda state: replace(state, choices=state.choices + 1))
        self._catch_up(users)
        for user in {choice.user for choice in choices if isinstance(choice, TaskProfile)}:
            self.settle_profiles(self._stores.journal.of_user(user, TaskProfile))
        return new

    def write_served(self, searches: Sequence[Search]) -> None:
        """Store searches that we served. Their ids, which we made from them, have nothing to add."""
        allowed = (self.policy.storable(search) for search in searches if not self.policy.refuses(search))
        self._stores.journal.append(filter(None, allowed))
        self._catch_up(search.user for search in searches)

    def remember(self, stored: Sequence[Visit | TaskProfile]) -> bool:
        """Let stored events act on their people's next searches. False if that must wait for the cache to be back."""
        try:
            activity.remember(self._stores.cache, self.policy, stored)
        except Unavailable:
            if not all(isinstance(event, Visit) and event.synthetic for event in stored):
                self._stores.shared.update(lambda state: replace(state, missed=True))
            return False
        finally:
            self._catch_up(event.user for event in stored)
        return True

    def settle_profiles(self, stored: Iterable[Event]) -> None:
        """Given all of some people's profile entries, cache those that stand and destroy the rest."""
        people = defaultdict(list)
        for entry in stored:
            if isinstance(entry, TaskProfile) and not self.policy.refuses(entry):
                people[entry.user].append(entry)
        for user, entries in people.items():
            # A deletion stays in the journal until the cache has been told of it.
            cached, latest = self.remember(entries), activity.latest_profiles(entries)
            if gone := [entry for entry in entries if entry not in latest or (entry.deleted and cached)]:
                self._stores.journal.erase_profiles(user, gone)
                with suppress(Unavailable):
                    self._stores.cache.scrub()

    def _admit(self, events: Iterable[Event]) -> Iterator[Event]:
        policy, refused = self.policy, self._refused
        for event in events:
            if isinstance(event, Consent | Erasure):
                yield event
            elif policy.refuses(event, self._restored):
                if isinstance(event, Search) and event.id:
                    refused.add(event.id)
            elif isinstance(event, TaskProfile):
                yield event
            elif event.user or named_search(event) not in refused:
                told = self._with_context(event)
                if told and (kept := policy.storable(told)):
                    yield kept

    def _with_context(self, event: Feedback) -> Feedback | None:
        """A report about a search of ours takes that search's context, and is never stored with someone else's id."""
        if not (served := self._stores.shared.search_ids.read(named_search(event))):
            return event
        if event.user and served.user and event.user != served.user:
            return replace(event, search=None) if isinstance(event, Visit) else None
        if self.policy.refuses(served, self._restored):
            return None
        if isinstance(event, Visit):
            visit = inherit(event, served)
            return None if self.policy.refuses(visit, self._restored) else visit
        names = "user", "client", "task", "query", "collection"
        known = {name: getattr(served, name) or getattr(event, name) for name in names}
        return replace(event, **known, time=served.time, synthetic=served.synthetic)

    def _catch_up(self, users: Iterable[str | None]) -> None:
        """Take up the latest policy. Anyone who was erased while we wrote about them is erased again."""
        before, self.policy = self.policy, self._stores.shared.policy()
        if self.policy.erasures != before.erasures:
            late = {user for user in users if user and self.policy.erased(user) > before.erased(user)}
            destroy(self._stores, {user: self.policy.erased(user) + IN_FLIGHT_SECONDS for user in late})
