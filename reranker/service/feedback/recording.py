"""Storing feedback. What is acknowledged is in the journal; only our own log of searches waits in a buffer."""

import heapq
import threading
import time
from collections import deque
from collections.abc import Sequence
from datetime import UTC, datetime
from operator import attrgetter

from reranker.core.errors import Unavailable
from reranker.core.events import Event, Feedback, Search, TaskProfile, Visit, seal
from reranker.core.history import History
from reranker.core.search_id import named_search, search_from_id
from reranker.ranking.recent import KEPT_VISITS
from reranker.service.feedback.activity import remember
from reranker.service.privacy.erasure import catch_up
from reranker.service.stores import Stores

FLUSH_SECONDS = 0.1
BUFFERED = 20_000  # While the journal is down, searches beyond this are dropped.
BATCH = 1_000
LATEST_SEARCHES = 50  # Among which a visit that names no search looks for its own.
MOST_REPLAYED = 50_000
MOST_WRITERS = 64  # Each holds a thread while the journal is slow, and searches need the rest.


class Recorder:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._searches: deque[Search] = deque(maxlen=BUFFERED)
        self._flushing = threading.Lock()
        self._writers = threading.Semaphore(MOST_WRITERS)

    def log(self, search: Search) -> None:
        """Note a search that was served. If it is lost, its id still tells its visits all that they need."""
        self._searches.append(search)

    def flush(self) -> None:
        """Write the searches that are in the buffer now."""
        with self._flushing:
            for waiting in range(len(self._searches), 0, -BATCH):
                policy = self._stores.shared.policy()
                searches = [self._searches.popleft() for _ in range(min(waiting, BATCH))]
                try:
                    self._stores.journal.append(filter(None, map(policy.storable, searches)))
                    catch_up(self._stores, policy, (search.user for search in searches))
                except Unavailable:
                    self._searches.extendleft(reversed(searches))
                    raise

    def record(self, events: Sequence[Feedback]) -> int:
        """Store live feedback, and let visits act on their person's next search. Returns how many were new."""
        if not self._writers.acquire(blocking=False):
            raise Unavailable("Too many events are waiting for the journal. Send these again.")
        try:
            return self._record(events)
        finally:
            self._writers.release()

    def replay(self, since: datetime | None) -> None:
        """Give the cache everyone's profiles, and the visits from a time on."""
        stores, policy = self._stores, self._stores.shared.policy()
        real = (
            event for event in stores.journal.events(since, Visit) if isinstance(event, Visit) and not event.synthetic
        )
        reports = heapq.nlargest(MOST_REPLAYED, real, key=attrgetter("timestamp"))
        visits = policy.learnable(History.of([*self._context(reports), *reports]).visits)
        profiles = [c for c in stores.journal.choices() if isinstance(c, TaskProfile) and not policy.refuses(c)]
        events: list[Visit | TaskProfile] = [*visits, *profiles]
        remember(stores.cache, policy, events)
        catch_up(stores, policy, (event.user for event in events))

    def _record(self, events: Sequence[Feedback]) -> int:
        if any(map(_needs_our_log, events)):
            time.sleep(2 * FLUSH_SECONDS)  # Its search may still be in another worker's buffer.
            self.flush()
        stores, policy, context = self._stores, self._stores.shared.policy(), self._context(events)
        admitted = [event for event in policy.admit(events, context) if isinstance(event, Search | Visit)]
        new, now = stores.journal.append(admitted), datetime.now(UTC)
        # A repeat is not to be dated now, nor to bring back what was erased: only the journal knows what it holds.
        stored = [seal(event, now)[1] for event in admitted] if new == len(admitted) else self._stored(admitted)
        visits = policy.learnable(History.of([*context, *stored]).visits, synthetic=True)
        stores.shared.remember(policy, visits)
        catch_up(stores, policy, (event.user for event in (*admitted, *visits)))
        return new

    def _context(self, events: Sequence[Feedback]) -> list[Event]:
        """The stored events that these may join: searches for visits, and visits that came before their search."""
        searches = {id for id in set(map(named_search, events)) if id and not _tells_all(id)}
        return self._look_up(searches, _loose_visitors(events), Search, LATEST_SEARCHES)

    def _stored(self, events: Sequence[Feedback]) -> list[Event]:
        """The journal's own reports of these events, among others."""
        return self._look_up(set(filter(None, map(named_search, events))), _loose_visitors(events), Visit, KEPT_VISITS)

    def _look_up(self, searches: set[str], users: set[str], kind: type[Event], latest: int) -> list[Event]:
        journal = self._stores.journal
        of_users = [event for user in users for event in journal.of_user(user, kind, latest)]
        return [*journal.of_searches(searches), *of_users] if searches else of_users


def _loose_visitors(events: Sequence[Feedback]) -> set[str]:
    return {event.user for event in events if isinstance(event, Visit) and event.user and not event.search}


def _tells_all(id: str) -> bool:
    """An id of ours lacks only the collection of a search over several."""
    return bool((served := search_from_id(id)) and served.collection)


def _needs_our_log(event: Feedback) -> bool:
    """Whether it is a visit that can learn its query or collection only from a search that we logged."""
    if not isinstance(event, Visit):
        return False
    if served := search_from_id(event.search):
        return not (served.collection or event.collection)
    return bool(event.user and not (event.search or event.query))
