"""Live feedback. What is acknowledged is in the journal; only our own log of searches waits in a buffer."""

import heapq
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from math import inf
from operator import attrgetter
from typing import Any

import msgspec

from reranker.core.errors import Unavailable
from reranker.core.events import Event, Feedback, Search, Visit, encode_event, seal
from reranker.core.history import SITTING, History
from reranker.core.search_id import named_search
from reranker.ranking.recent import KEPT_VISITS
from reranker.service.feedback.writer import Writer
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
        # Visits whose search may have been in another worker's buffer, each with the time to look for it again.
        self._unjoined: deque[tuple[float, Visit]] = deque(maxlen=BUFFERED)
        self._flushing = threading.Lock()
        self._writers = threading.Semaphore(MOST_WRITERS)

    def log(self, search: Search) -> None:
        """Note a search that was served. If it is lost, its id still tells its visits all that they need."""
        search.hits, search.scores = _encoded(search.hits), _encoded(search.scores)
        self._searches.append(search)

    def flush(self) -> None:
        """Write the searches that are in the buffer now, and join the visits that have waited for theirs."""
        with self._flushing:
            for waiting in range(len(self._searches), 0, -BATCH):
                writer = Writer(self._stores)
                searches = [self._searches.popleft() for _ in range(min(waiting, BATCH))]
                try:
                    writer.write_served(searches)
                except Unavailable:
                    self._searches.extendleft(reversed(searches))
                    raise
            due = []
            while self._unjoined and self._unjoined[0][0] <= time.monotonic():
                due.append(self._unjoined.popleft()[1])
            if due:
                _remember(Writer(self._stores), History.of([*self._context(due), *due]).visits)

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
        journal, writer = self._stores.journal, Writer(self._stores)
        real = (event for event in journal.events(since, Visit) if isinstance(event, Visit) and not event.synthetic)
        reports = heapq.nlargest(MOST_REPLAYED, real, key=attrgetter("timestamp"))
        _remember(writer, History.of([*self._context(reports), *reports]).visits)
        writer.settle_profiles(journal.choices())

    def _record(self, events: Sequence[Feedback]) -> int:
        if any(map(self._needs_our_log, events)):
            self.flush()
        context = self._context(events)
        writer = Writer(self._stores, context)
        admitted: list[Feedback] = []
        new, now = writer.write(events, admitted), datetime.now(UTC)
        # A repeat is not to be dated now, nor to bring back what was erased: only the journal knows what it holds.
        stored = [seal(event, now)[1] for event in admitted] if new == len(admitted) else self._stored(admitted)
        visits = History.of([*context, *stored]).visits
        # One from a search over several collections must wait to learn its own, which may be an unlearned one.
        _remember(writer, [visit for visit in visits if not (visit.search and self._needs_our_log(visit))])
        soon = time.monotonic() + 2 * FLUSH_SECONDS
        self._unjoined.extend((soon, visit) for visit in filter(self._needs_our_log, visits))
        return new

    def _context(self, events: Sequence[Feedback]) -> list[Event]:
        """The stored events that these may join: searches for visits, and visits that came before their search."""
        searches = {id for id in set(map(named_search, events)) if id and not self._tells_all(id)}
        now = time.time()
        since = min((event.timestamp or now for event in events), default=now) - SITTING.seconds
        return self._look_up(searches, _loose_visitors(events), Search, LATEST_SEARCHES, since)

    def _stored(self, events: Sequence[Feedback]) -> list[Event]:
        """The journal's own reports of these events, among others."""
        return self._look_up(set(filter(None, map(named_search, events))), _loose_visitors(events), Visit, KEPT_VISITS)

    def _look_up(
        self, searches: set[str], users: set[str], kind: type[Event], latest: int, since: float = -inf
    ) -> list[Event]:
        journal = self._stores.journal
        of_users = [event for user in users for event in journal.of_user(user, kind, latest, since)]
        return [*journal.of_searches(searches), *of_users] if searches else of_users

    def _tells_all(self, id: str) -> bool:
        """An id of ours lacks only the collection of a search over several."""
        return bool((served := self._stores.shared.search_ids.read(id)) and served.collection)

    def _needs_our_log(self, event: Feedback) -> bool:
        """Whether it is a visit that can learn its query or collection only from a search that we logged."""
        if not isinstance(event, Visit):
            return False
        if served := self._stores.shared.search_ids.read(event.search):
            return not (served.collection or event.collection)
        return bool(event.user and not (event.search or event.query))


def _encoded(items: list[Any]) -> list[Any]:
    """Return a list that is written as the same JSON, and is fit for nothing else.

    Hundreds of objects for each buffered search would crowd the requests that follow out of the processor's cache.
    """
    return items and [msgspec.Raw(encode_event(items)[1:-1])]


def _remember(writer: Writer, visits: list[Visit]) -> None:
    writer.remember(writer.policy.learnable(visits, synthetic=True))


def _loose_visitors(events: Iterable[Feedback]) -> set[str]:
    return {event.user for event in events if isinstance(event, Visit) and event.user and not event.search}
