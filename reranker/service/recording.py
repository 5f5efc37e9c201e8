"""Storing feedback. What is acknowledged is in the journal; only our own log of searches waits in a buffer."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from datetime import UTC, datetime

from reranker.errors import Unavailable
from reranker.events import AnyEvent, Event, Search, Visit, seal
from reranker.history import History
from reranker.search_id import search_from_id
from reranker.service.activity import remember
from reranker.service.policy import Policy
from reranker.service.site import Site

FLUSH_SECONDS = 0.1
BUFFERED = 20_000  # While a store is down, the oldest beyond this are dropped.
LATEST_SEARCHES = 50


class Recorder:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._searches: deque[Search] = deque(maxlen=BUFFERED)
        self._unremembered: deque[Visit] = deque(maxlen=BUFFERED)
        self._flushing = threading.Lock()

    def log(self, search: Search) -> None:
        """Note a search that was served. If it is lost, its id still tells its visits all that they need."""
        self._searches.append(search)

    def record(self, events: Sequence[Search | Visit]) -> int:
        """Store live feedback, and let visits act on their person's next search. Returns how many were new."""
        policy = self._site.policy(self._site.state())
        context = self._context(events)
        admitted = list(policy.admit(events, context))
        new = self._append(admitted, policy)
        now = datetime.now(UTC)
        self._remember(History.of([*context, *(seal(event, now)[1] for event in admitted)]).visits, repeated=not new)
        return new

    def flush(self) -> None:
        """Write the buffered searches, and tell the cache of visits that came while it was down."""
        with self._flushing:
            if searches := _drain(self._searches):
                try:
                    policy = self._site.policy(self._site.state())
                    self._append(list(policy.admit(searches)), policy)
                except Unavailable:
                    self._searches.extend(searches)
                    raise
            if visits := _drain(self._unremembered):
                self._remember(visits)

    def _remember(self, visits: list[Visit], repeated: bool = False) -> None:
        try:
            remember(self._site, self._site.policy(self._site.state()).learnable(visits, synthetic=True), repeated)
        except Unavailable:
            self._unremembered.extend(visits)

    def _append(self, events: Sequence[Event], policy: Policy) -> int:
        """An erasure may have come between the policy being read and the write. Then it is done over."""
        new = self._site.journal.append(events)
        if (latest := self._site.policy(self._site.state())) is not policy:
            for user in {event.user for event in events if isinstance(event, Search | Visit) and event.user}:
                if latest.erased(user) > policy.erased(user):
                    self._site.journal.erase(user)
        return new

    def _context(self, events: Sequence[Search | Visit]) -> list[Event]:
        """The stored events that these may join: searches for visits, and visits that came before their search."""
        journal = self._site.journal
        named = {event.id if isinstance(event, Search) else event.search for event in events}
        searches = {id for id in named if id and not ((served := search_from_id(id)) and served.collection)}
        loose = {event.user for event in events if isinstance(event, Visit) and event.user and not event.search}
        if any(map(_needs_our_log, events)):
            time.sleep(2 * FLUSH_SECONDS)  # Its search may still be in some worker's buffer.
            self.flush()
        context: list[Event] = [*journal.of_searches(searches)] if searches else []
        for user in loose:
            context += journal.of_user(user, Search, LATEST_SEARCHES)
        return context


def _needs_our_log(event: Search | Visit) -> bool:
    """Whether it is a visit that can learn its query or collection only from a search that we logged."""
    if not isinstance(event, Visit):
        return False
    if served := search_from_id(event.search):
        return not (served.collection or event.collection)
    return bool(event.user and not (event.search or event.query))


def _drain(buffer: deque[AnyEvent]) -> list[AnyEvent]:
    return [buffer.popleft() for _ in range(len(buffer))]
