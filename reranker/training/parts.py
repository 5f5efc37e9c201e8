"""The journal's reports, still undecoded, in parts that can each be read on their own."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from reranker.core.batches import batched
from reranker.core.events import Feedback, Search, StoredReport
from reranker.core.history import History
from reranker.training.jobs import Jobs, Kept
from reranker.training.sparse import Array, sum_by
from reranker.training.tables import Table

PART_EVENTS, CHUNK_EVENTS = 20_000, 50_000

Part = Callable[[], History]  # Decodes some reports, in any process.


def parts_of(reports: Iterable[StoredReport], decode: Callable[[bytes], Any], jobs: Jobs) -> Iterator[Part]:
    """Read all the reports now, and give them back in parts.

    Reports that could merge or join are in the same part, so the parts' histories add up to that of the whole. Only
    searches that no visit can have come from are left out.
    """
    chunks, links = [], []
    for chunk in batched(reports, CHUNK_EVENTS):
        # Without a person, a visit still merges with the other reports of its id.
        person = np.array([hash(who or (decode(body).id if visit else key)) for key, who, visit, body in chunk])
        order = np.argsort(person)  # So that a part's reports lie close together.
        searches, _, visits, bodies = zip(*map(chunk.__getitem__, order.tolist()), strict=True)
        chunks.append(jobs.keep((np.frombuffer(b"".join(bodies), np.uint8), np.cumsum([0, *map(len, bodies)]))))
        search, is_visit = np.array(list(map(hash, searches))), np.array(visits, bool)
        links.append(_Links().add(jobs, person=person[order], search=search, is_visit=is_visit))
    parts = [jobs.keep(part) for part in _linked(_Links.joined(links, jobs))] if links else []
    return (partial(_history, *_gathered(chunks, part()), decode) for part in parts)


class _Links(Table):
    """What each report is tied to, as hashes."""

    person: Array
    search: Array
    is_visit: Array


def _linked(links: _Links) -> list[Array]:
    """The places of the reports in each part."""
    person, search, is_visit = _numbered(links.person), _numbered(links.search), links.is_visit
    # A visit whose search is unknown may have come from any of its person's searches.
    unsure = person[is_visit & ~np.isin(search, search[~is_visit], kind="table")]
    needed = np.flatnonzero(np.isin(search, search[is_visit | np.isin(person, unsure, kind="table")], kind="table"))
    person, search = person[needed], search[needed] + person.max() + 1
    _, component = connected_components(sum_by(person, search, 1, (search.max(initial=0) + 1,) * 2), directed=False)
    order = np.argsort(group := component[person], kind="stable")
    group = group[order]
    cuts = np.unique(np.searchsorted(group, group[PART_EVENTS::PART_EVENTS]))
    return [np.sort(needed[part]) for part in np.split(order, cuts[cuts > 0])]


def _numbered(hashes: Array) -> Array:
    """As the inverse that `np.unique` gives, in half the memory."""
    order, numbers = np.argsort(hashes), np.zeros(len(hashes), np.int32)
    hashes = hashes[order]
    numbers[order[1:]] = np.cumsum(hashes[1:] != hashes[:-1], dtype=np.int32)
    return numbers


def _gathered(chunks: list[Kept[tuple[Array, Array]]], reports: Array) -> tuple[Array, list[int]]:
    """The bodies of some reports end to end, and where each one ends."""
    bodies, ends = bytearray(), [0]
    for chunk, own in groupby(reports.tolist(), lambda report: report // CHUNK_EVENTS):
        data, offsets = (each.data for each in chunks[chunk]())
        for report in own:
            bodies += data[offsets[report % CHUNK_EVENTS] : offsets[report % CHUNK_EVENTS + 1]]
            ends.append(len(bodies))
    return np.frombuffer(bodies, np.uint8), ends


def _history(bodies: Array, ends: list[int], decode: Callable[[bytes], Feedback]) -> History:
    view = bodies.data
    events = (decode(bytes(view[start:end])) for start, end in pairwise(ends))
    return History.of(map(_sharing_ids, events) if len(ends) > 2 * PART_EVENTS else events)


def _sharing_ids(event: Feedback) -> Feedback:
    """A part grows large only through one busy person, whose searches list the same documents over and over."""
    if isinstance(event, Search):
        for listed in event.hits, event.shown:
            listed[:] = [sys.intern(entry) if isinstance(entry, str) else entry for entry in listed]
    return event
