"""The whole journal as one stream of events."""

import gzip
import heapq
from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from operator import attrgetter
from typing import cast

import msgspec

from reranker.core.events import Event, Feedback, Search, Visit, decode_event
from reranker.core.history import History
from reranker.service.stores import Stores
from reranker.training.parts import Parts

_encode_lines = msgspec.json.Encoder().encode_lines


def exported_events(stores: Stores) -> Iterator[Event]:
    """People's choices, then each search and visit once, oldest first. The journal has been read when this returns."""
    runs = map(_sorted_run, Parts(event for event in stores.journal.events() if isinstance(event, Search | Visit)))
    feedback = heapq.merge(*runs, key=_place)
    return chain(sorted(stores.journal.choices(), key=attrgetter("timestamp")), feedback)


def _sorted_run(history: History) -> Iterator[Feedback]:
    """It waits compressed: as objects, a long journal would take several times the memory that training does."""
    lines = _encode_lines(sorted([*history.searches, *history.visits], key=_place))
    return cast(Iterator[Feedback], map(decode_event, gzip.GzipFile(fileobj=BytesIO(gzip.compress(lines, 1)))))


def _place(event: Feedback) -> tuple[float, bool, str, str]:
    return event.timestamp, isinstance(event, Visit), event.id or "", event.user or ""
