"""The whole journal as one stream of events. It is merged and ordered by sorting on disk, so memory stays flat."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path

import apsw
import msgspec

from reranker.core.events import Event, Feedback, Search, Visit
from reranker.core.history import History
from reranker.core.search_id import named_search
from reranker.core.sqlite import failing_as_unavailable
from reranker.service.collections import resolved
from reranker.service.stores import Stores

PART_EVENTS = 5_000

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(Feedback).decode


def exported_events(stores: Stores) -> Iterator[Event]:
    """Return people's choices, then each search and visit once, oldest first. The journal has been read by then."""
    reports = (event for event in stores.journal.events() if isinstance(event, Search | Visit))
    told = _merged(reports, _by_search)  # Each visit now knows what its search can tell it, and so whose it is.
    naming, default = stores.naming(), stores.settings.index  # Another journal will not know what has been moved.
    feedback = _sorted((resolved(event, naming, default) for event in _merged(told, _by_person)), _by_time)
    return chain(sorted(stores.journal.choices(), key=attrgetter("timestamp")), feedback)


def _by_search(event: Feedback) -> str:
    """A visit that names no search sorts after every search, since it may join only one that is whole."""
    return f"a{search}" if (search := named_search(event)) else f"b{event.id}"


def _by_person(event: Feedback) -> str:
    return f"a{event.user}" if event.user else f"b{event.id}"


def _by_time(event: Feedback) -> str:
    return f"{event.timestamp + 1e11:019.6f} {isinstance(event, Visit):d} {event.id}\0{event.user or ''}"


def _merged(events: Iterable[Feedback], key: Callable[[Feedback], str]) -> Iterator[Feedback]:
    """Merge and join the events a part at a time. Those with equal keys are in one part, and "a" and "b" in none."""
    for _, run in groupby(_sorted(events, key), lambda event: key(event)[0]):
        part: list[Feedback] = []
        for _, alike in groupby(run, key):
            part += alike
            if len(part) >= PART_EVENTS:
                yield from _merge(part)
                part = []
        yield from _merge(part)


def _merge(part: list[Feedback]) -> Iterable[Feedback]:
    history = History.of(part)
    return chain(history.searches, history.visits)


def _sorted(events: Iterable[Feedback], key: Callable[[Feedback], str]) -> Iterator[Feedback]:
    """Sort in a nameless temporary database, which is gone as soon as this process is."""
    spool = apsw.Connection("")
    with failing_as_unavailable(Path("a temporary file")):
        spool.execute("CREATE TABLE events (key TEXT, body BLOB); BEGIN")
        spool.executemany("INSERT INTO events VALUES (?, ?)", ((key(event), _pack(event)) for event in events))

    def read() -> Iterator[Feedback]:
        with closing(spool), failing_as_unavailable(Path("a temporary file")):
            for (body,) in spool.execute("SELECT body FROM events ORDER BY key"):
                yield _unpack(body)

    return read()
