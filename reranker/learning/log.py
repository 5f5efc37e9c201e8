"""A history as columns of numbers."""

from array import array
from collections import defaultdict
from dataclasses import dataclass, fields
from itertools import count
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from reranker.documents import document_key, listed_keys
from reranker.events import Search
from reranker.history import FIRST_PAGE, LOOKED_AT, WHOLE_SEARCHES, History
from reranker.learning.sparse import Array, Matrix
from reranker.ranking.recent import TrainedVisits
from reranker.ranking.relevance import observations

ANONYMOUS = -1


def numbering(*first: Any) -> defaultdict[Any, int]:
    """Gives each new key the next number."""
    return defaultdict(count(len(first)).__next__, zip(first, count()))


@dataclass(frozen=True)
class Visits:
    """Oldest first. A visit whose search is not in the log has a search number to itself."""

    user: Array
    task: Array
    query: Array
    doc: Array
    search: Array
    time: Array  # Seconds, and never in the future.
    mark: Array  # See `TrainedVisits`.
    levels: Array
    rating: Array

    def __len__(self) -> int:
        return len(self.doc)

    def __getitem__(self, which: Array) -> "Visits":
        return Visits(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def person(self) -> Array:
        """The user, with each anonymous search taken to be someone new."""
        return np.where(self.user == ANONYMOUS, self.user.max(initial=0) + 1 + self.search, self.user)


@dataclass(frozen=True)
class Log:
    users: list[str]
    tasks: list[str]
    queries: list[str]
    docs: list[str]
    visits: Visits
    shown: Matrix  # Search by document: its position, from 1.
    observed: Array  # By search: whether those positions were logged, and not just taken from the engine's order.
    whole: dict[int, Search]  # The searches that the blend may be fitted on.

    @classmethod
    def of(cls, history: History, collection: str, now: float) -> "Log":
        """Only searches that led to a visit are evidence. That leaves out the keystrokes of search as you type."""
        visits = history.visits
        known = {search.id: search for search in history.searches}
        users, tasks, queries, docs, numbers = numbering(), numbering(""), numbering(), numbering(), numbering()
        columns = (
            (users[visit.user] if visit.user else ANONYMOUS for visit in visits),
            (tasks[visit.task or ""] for visit in visits),
            (queries[visit.query or ""] for visit in visits),
            (docs[document_key(visit.collection or collection, visit.doc)] for visit in visits),
            (numbers[(visit.search, visit.user) if visit.search else place] for place, visit in enumerate(visits)),
        )
        user, task, query, doc, search_numbers = (np.fromiter(column, np.int64, len(visits)) for column in columns)
        times = np.fromiter((visit.timestamp for visit in visits), float, len(visits))
        levels, ratings = observations(visits)

        shown, offsets, observed, whole = array("i"), array("q", [0]), array("b"), {}
        first_whole = history.searches[-WHOLE_SEARCHES:][0].timestamp if history.searches else 0
        for number, key in enumerate(numbers):
            search = known.get(key[0]) if isinstance(key, tuple) else None
            if search:
                seen = search.shown[:LOOKED_AT] or search.hits[:FIRST_PAGE]
                shown.extend(map(docs.__getitem__, dict.fromkeys(listed_keys(seen, search.collection or collection))))
                if len(search.hits) > 1 and search.timestamp >= first_whole:
                    whole[number] = search
            offsets.append(len(shown))
            observed.append(bool(search and search.shown))
        lengths = np.diff(offsets)
        positions = np.broadcast_to(np.arange(1, LOOKED_AT + 1, dtype=np.float32), (len(lengths), LOOKED_AT))
        positions = positions[positions <= lengths[:, None]]

        return cls(
            list(users),
            list(tasks),
            list(queries),
            list(docs),
            Visits(
                user,
                task,
                query,
                doc,
                search_numbers,
                np.minimum(times, times[times <= now].max(initial=times.min(initial=now))),
                np.fromiter(map(TrainedVisits.mark, visits), np.int64, len(visits)),
                levels.astype(np.float32),
                ratings,
            ),
            csr_array(
                (positions, np.frombuffer(shown, np.int32), np.array(offsets, np.int32)), (len(numbers), len(docs))
            ),
            np.array(observed, bool),
            whole,
        )
