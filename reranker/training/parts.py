"""A log that is too long to hold as objects: kept packed, and unpacked a part at a time."""

import heapq
from array import array
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np
from scipy.sparse.csgraph import connected_components

from reranker.core.events import Event, Feedback, Search, Visit
from reranker.core.history import LOOKED_AT, History
from reranker.training.sparse import Array, sum_by

PART_EVENTS = 20_000
WHOLE_SEARCHES = 50_000  # The blend is fitted on recent searches, so only they need all their hits.

_pack = msgspec.msgpack.Encoder().encode_into
_unpack = msgspec.msgpack.Decoder(Feedback).decode


class Parts:
    """Reports that could merge or join are in the same part, so the parts' histories add up to that of the whole."""

    def __init__(self, events: Iterable[Feedback]) -> None:
        self._packed, ends, links = bytearray(), array("q", [0]), array("q")
        for event in events:
            _pack(event, self._packed, -1)
            ends.append(len(self._packed))
            links.extend(_links(event))
        self._ends = np.array(ends)
        self._parts = _linked(np.frombuffer(links, np.int64))

    def __iter__(self) -> Iterator[History]:
        packed = memoryview(self._packed)
        for part in self._parts:
            spans = zip(self._ends[part].tolist(), self._ends[part + 1].tolist(), strict=True)
            yield History.of(_unpack(packed[start:end]) for start, end in spans)


def trimmed(events: Iterable[Event]) -> Iterator[Feedback]:
    """Searches and visits, with all but the latest searches cut down, in place, to what was seen."""
    latest: list[tuple[Any, Any, int, Search]] = []
    from_browsers = False  # A browser's visit is checked against its search's hits, so then the first of those stay.
    for place, event in enumerate(events):
        if isinstance(event, Visit):
            from_browsers |= event.self_reported
            yield event
        elif isinstance(event, Search):
            heapq.heappush(latest, (event.time, event.id, place, event))
            if len(latest) > 4 * WHOLE_SEARCHES // 3:  # A search may have more than one report.
                old = heapq.heappop(latest)[-1]
                old.shown = old.shown[:LOOKED_AT]
                promoted = [hit for hit in old.hits[LOOKED_AT:] if hit in old.shown] if from_browsers else []
                old.hits = old.hits[:LOOKED_AT] + promoted if from_browsers or not old.shown else []
                old.scores, old.teams = [], []
                yield old
    yield from (search for *_, search in latest)


def _links(event: Feedback) -> tuple[int, int]:
    """The search and the person that a report is tied to. Where it names neither, its own id stands in."""
    own = hash((type(event), event.id))
    search = hash((Search, event.search)) if isinstance(event, Visit) and event.search else own
    return search, hash(event.user) if event.user else own


def _linked(links: Array) -> list[Array]:
    """The places of the reports in each part, given their pairs of links."""
    distinct, ends = np.unique(links, return_inverse=True)
    _, component = connected_components(sum_by(ends[::2], ends[1::2], 1, (len(distinct),) * 2), directed=False)
    order = np.argsort(group := component[ends[::2]], kind="stable")
    group = group[order]
    return np.split(order, np.unique(np.searchsorted(group, group[PART_EVENTS::PART_EVENTS])))
