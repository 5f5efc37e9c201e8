"""The whole journal as one stream of events."""

import gzip
import heapq
from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from operator import attrgetter
from typing import cast

import msgspec

from reranker.events import Event, Feedback, Search, Visit, decode_event
from reranker.history import History
from reranker.learning.parts import Parts
from reranker.service.site import Site

_encode_lines = msgspec.json.Encoder().encode_lines


def exported_events(site: Site) -> Iterator[Event]:
    """People's choices, then each search and visit once, oldest first. The journal has been read when this returns."""
    runs = map(_sorted_run, Parts(event for event in site.journal.events() if isinstance(event, Search | Visit)))
    feedback = heapq.merge(*runs, key=_place)
    return chain(sorted(site.journal.choices(), key=attrgetter("timestamp")), feedback)


def _sorted_run(history: History) -> Iterator[Feedback]:
    """It waits compressed: as objects, a long journal would take several times the memory that training does."""
    lines = _encode_lines(sorted([*history.searches, *history.visits], key=_place))
    return cast(Iterator[Feedback], map(decode_event, gzip.GzipFile(fileobj=BytesIO(gzip.compress(lines, 1)))))


def _place(event: Feedback) -> tuple[float, bool, str, str]:
    return event.timestamp, isinstance(event, Visit), event.id or "", event.user or ""
