"""A history as columns of numbers."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from itertools import count
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array

from reranker.core.compiled import kernel
from reranker.core.documents import document_key, listed_keys
from reranker.core.events import Search, Visit
from reranker.core.history import FIRST_PAGE, LOOKED_AT, History
from reranker.ranking.recent import TrainedVisits
from reranker.ranking.relevance import observations
from reranker.training.parts import WHOLE_SEARCHES
from reranker.training.sparse import Array, Matrix

Name = TypeVar("Name")

ANONYMOUS = -1


def numbering(*first: Any) -> defaultdict[Any, int]:
    """Gives each new key the next number."""
    return defaultdict(count(len(first)).__next__, zip(first, count()))


@dataclass(frozen=True)
class Visits:
    """Oldest first. A visit whose search is not in the log has a search number to itself."""

    user: Array
    client: Array  # Only where there is no user.
    groups: Array  # Its row of `Log.memberships`.
    task: Array
    query: Array
    doc: Array
    search: Array
    time: Array  # Seconds, and never in the future.
    mark: Array  # See `TrainedVisits`.
    levels: Array
    rating: Array
    vouched: Array  # See `_is_vouched_for`.

    def __len__(self) -> int:
        return len(self.doc)

    def __getitem__(self, which: Array) -> "Visits":
        return Visits(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def person(self) -> Array:
        """The user, or else the client. A search with neither is taken to be someone new."""
        return np.where(self.identified, self.source, self.source.max(initial=0) + 1 + self.search)

    @property
    def identified(self) -> Array:
        known: Array = (self.user != ANONYMOUS) | (self.client != ANONYMOUS)
        return known

    @property
    def source(self) -> Array:
        """The user, or else the client. All visits with neither are taken to be one person's, for counting people."""
        return np.where(self.user == ANONYMOUS, self.user.max(initial=0) + 2 + self.client, self.user)


@dataclass(frozen=True)
class Log:
    users: list[str]
    memberships: list[tuple[str, ...]]  # Each distinct set of groups.
    tasks: list[str]
    queries: list[str]
    docs: list[str]
    visits: Visits
    shown: Matrix  # Search by document: its position, from 1.
    observed: Array  # By search: whether those positions were logged, and not just taken from the engine's order.
    whole: dict[int, Search]  # The searches that the blend may be fitted on.

    @classmethod
    def of(cls, parts: Iterable[History], collection: str, now: float) -> "Log":
        """Read a history. Only searches that led to a visit are kept, which drops those typed on the way."""
        draft = _Draft(collection)
        for history in parts:
            draft.add(history)
        return draft.log(now)


class _Draft:
    """A log that is being read, with everything numbered as it comes."""

    def __init__(self, collection: str) -> None:
        self._collection = collection
        self._users, self._tasks, self._queries, self._docs = numbering(), numbering(""), numbering(), numbering()
        self._clients, self._memberships = numbering(), numbering()
        self._visits: list[Visits] = []
        self._shown, self._offsets, self._observed = array("i"), array("q", [0]), array("b")
        self._latest = np.empty(0)  # The times of the searches that are whole.
        self._whole: dict[int, tuple[float, Search]] = {}
        self.add(History([], []))

    def add(self, history: History) -> None:
        visits, searches, earlier = history.visits, numbering(), len(self._observed)
        columns = (
            (self._users[visit.user] if visit.user else ANONYMOUS for visit in visits),
            (self._clients[visit.client] if visit.client and not visit.user else ANONYMOUS for visit in visits),
            (self._memberships[tuple(sorted(set(visit.groups)))] for visit in visits),
            (self._tasks[visit.task or ""] for visit in visits),
            (self._queries[visit.query or ""] for visit in visits),
            (self._docs[document_key(visit.collection or self._collection, visit.doc)] for visit in visits),
            (earlier + searches[(v.search, v.user) if v.search else place] for place, v in enumerate(visits)),
        )
        numbers = [np.fromiter(column, np.int32, len(visits)) for column in columns]
        known = {search.id: search for search in history.searches}
        vouched = np.fromiter((self._is_vouched_for(v, known.get(v.search)) for v in visits), bool, len(visits))
        times = np.fromiter((visit.timestamp for visit in visits), float, len(visits))
        marks = np.fromiter(map(TrainedVisits.mark, visits), np.uint32, len(visits))
        levels, ratings = observations(visits)
        levels = levels.astype(np.float32)
        self._visits.append(Visits(*[*numbers, times, marks, levels, ratings, vouched]))

        self._latest = np.sort(np.append(self._latest, [s.timestamp for s in history.searches]))[-WHOLE_SEARCHES:]
        first_whole = self._latest.min(initial=np.inf)
        self._whole = {number: pair for number, pair in self._whole.items() if pair[0] >= first_whole}
        for key in searches:
            self._add_search(known.get(key[0]) if isinstance(key, tuple) else None, first_whole)

    def log(self, now: float) -> Log:
        """Numbered afresh in order of time, so that it does not matter how the history was parted."""
        visits = Visits(*(np.concatenate([getattr(part, f.name) for part in self._visits]) for f in fields(Visits)))
        self._visits.clear()
        by_name = np.argsort(np.argsort(np.array([*self._users, ""], object)))
        visits = visits[np.lexsort((by_name[visits.user], visits.mark, visits.time))]
        newest = visits.time[visits.time <= now].max(initial=visits.time.min(initial=now))

        _renumber(len(self._clients), visits.client)
        searches = _renumber(len(self._observed), visits.search)
        lengths = np.diff(self._offsets)
        positions = np.broadcast_to(np.arange(1, LOOKED_AT + 1, dtype=np.int8), (len(lengths), LOOKED_AT))
        entries = positions[positions <= lengths[:, None]], np.frombuffer(self._shown, np.int32)
        shown = csr_array((*entries, np.array(self._offsets, np.int32)), (len(lengths), len(self._docs)))[searches]

        def names(numbered: Iterable[Name], *columns: Array) -> list[Name]:
            listed = list(numbered)
            return [listed[number] for number in _renumber(len(listed), *columns).data]

        latest = np.flatnonzero(np.isin(searches, list(self._whole))).tolist()
        return Log(
            names(self._users, visits.user),
            names(self._memberships, visits.groups),
            names(self._tasks, np.zeros(1, np.int32), visits.task),  # Having no task comes first.
            names(self._queries, visits.query),
            names(self._docs, visits.doc, shown.indices),
            replace(visits, time=np.minimum(visits.time, newest)),
            csr_array((shown.data, shown.indices, shown.indptr), shown.shape),
            np.array(self._observed, bool)[searches],
            {number: self._whole[searches[number]][1] for number in latest},
        )

    def _is_vouched_for(self, visit: Visit, search: Search | None) -> bool:
        """A browser can claim any visit. It is believed if we, or a back end, offered that person the document."""
        if not visit.self_reported:
            return True
        if not search or search.self_reported or search.user not in (None, visit.user):
            return False
        offered = search.hits if search.hits or search.arm else search.shown  # A browser can add to `shown`.
        collection = search.collection or self._collection
        own = visit.collection or self._collection
        return (own == collection and visit.doc in offered) or (own, visit.doc) in offered

    def _add_search(self, search: Search | None, first_whole: float) -> None:
        if search:
            seen = listed_keys(
                search.shown[:LOOKED_AT] or search.hits[:FIRST_PAGE], search.collection or self._collection
            )
            self._shown.extend(map(self._docs.__getitem__, dict.fromkeys(seen)))
            if len(search.hits) > 1 and search.timestamp >= first_whole:
                self._whole[len(self._observed)] = search.timestamp, search
        self._offsets.append(len(self._shown))
        self._observed.append(bool(search and search.shown))


def _renumber(count: int, *columns: Array) -> Array:
    """Number the values of some columns in the order in which they occur, in place. Returns their old numbers."""
    numbers = np.full(count, -1)
    for column in columns:
        _number_next(column, numbers)
    return np.argsort(numbers)


@kernel
def _number_next(column: Array, numbers: Array) -> None:
    taken = (numbers >= 0).sum()
    for place, old in enumerate(column):
        if old != ANONYMOUS:
            if numbers[old] < 0:
                numbers[old], taken = taken, taken + 1
            column[place] = numbers[old]
