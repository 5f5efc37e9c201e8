"""Reads the whole journal as one stream of merged events, in memory that does not grow with the journal.

`History` has the rules for merging and joining reports, but it needs related reports together. So each step sorts the
events on disk to bring those together, and hands them to `History` a part at a time.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from operator import attrgetter
from pathlib import Path

import apsw
import msgspec

from reranker.core.batches import batched
from reranker.core.events import Event, Feedback, Search, Visit
from reranker.core.history import ARRIVAL, SITTING, History
from reranker.core.search_id import named_search
from reranker.core.sqlite import failing_as_unavailable
from reranker.service.collections import resolved
from reranker.service.stores import Stores

PART_EVENTS = 64  # Few enough to stay in the processor's cache.

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Feedback).decode


def exported_events(stores: Stores) -> Iterator[Event]:
    """Return people's choices, then each search and visit once, oldest first. The journal has been read by then."""
    by_search, by_visit, by_person, by_time = map(_DiskSort, (named_search, _visit_key, _person_key, _time_key))
    unjoined: set[str | None] = set()  # The people who have a visit that names no search.

    def pass_on(merged: Sequence[Feedback]) -> None:
        by_person.add(event for event in merged if event.user in unjoined)
        by_time.add(event for event in merged if event.user not in unjoined)

    for batch in batched((event for event in stores.journal.events() if isinstance(event, Feedback)), PART_EVENTS):
        loose = [event for event in batch if not named_search(event)]
        unjoined.update(visit.user for visit in loose if visit.user)
        by_visit.add(loose)
        by_search.add(filter(named_search, batch))
    for history in map(History.of, by_search.parts()):  # This tells each visit what its search knows, such as its user.
        pass_on(history.searches)
        by_visit.add(history.visits)
    for history in map(History.of, by_visit.parts()):
        pass_on(history.visits)
    by_time.add(_joined(by_person))

    naming, default = stores.naming(), stores.settings.index  # Another journal will not know what has been moved.
    feedback = (resolved(event, naming, default) for event in by_time)
    return chain(sorted(stores.journal.choices(), key=attrgetter("timestamp")), feedback)


def _visit_key(event: Feedback) -> str:
    return f"{event.id}\0{event.user or ''}"


def _person_key(event: Feedback) -> str:
    return f"{event.user!r}{_time_key(event)}"


def _time_key(event: Feedback) -> str:
    return f"{event.timestamp + 1e11:019.6f} {type(event) is Visit:d} {_visit_key(event)}"


def _joined(by_person: "_DiskSort") -> Iterator[Feedback]:
    """Join the visits that name no search to their people's searches, which may be at the end of the part before."""
    recent: list[Search] = []
    for part in by_person.parts(lambda a, b: a.user == b.user and b.timestamp - a.timestamp <= ARRIVAL.seconds):
        searches, last = [event for event in part if isinstance(event, Search)], part[-1]
        yield from chain(searches, History.of(chain(recent, part)).visits)
        since = last.timestamp - SITTING.seconds
        recent = [search for search in recent + searches if search.user == last.user and search.timestamp >= since]


class _DiskSort:
    """Sorts events in a nameless temporary database, which is gone once it has been read or the process has ended."""

    def __init__(self, key: Callable[[Feedback], str | None]) -> None:
        self._key, self._database = key, apsw.Connection("")
        self._database.execute("PRAGMA page_size = 32768; CREATE TABLE events (key TEXT, body BLOB); BEGIN")

    def add(self, events: Iterable[Feedback]) -> None:
        with failing_as_unavailable(Path("a temporary file")):
            rows = ((self._key(event), _pack(event)) for event in events)
            self._database.executemany("INSERT INTO events VALUES (?, ?)", rows)

    def __iter__(self) -> Iterator[Feedback]:
        with closing(self._database), failing_as_unavailable(Path("a temporary file")):
            for (body,) in self._database.execute("SELECT body FROM events ORDER BY key"):
                yield _unpack(body)

    def parts(self, related: Callable[[Feedback, Feedback], bool] | None = None) -> Iterator[list[Feedback]]:
        """Yield the events in parts, never parting two neighbours that are `related`, or else that have equal keys."""
        related = related or (lambda a, b: self._key(a) == self._key(b))
        part: list[Feedback] = []
        for event in self:
            if len(part) >= PART_EVENTS and not related(part[-1], event):
                yield part
                part = []
            part.append(event)
        if part:
            yield part
