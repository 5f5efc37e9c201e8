"""Live learning: a person's own latest visits act at once, until a generation has learned from them."""

from collections.abc import Callable, Sequence
from zlib import crc32

import msgspec
import numpy as np

from reranker.core.documents import document_key
from reranker.core.events import TaskProfile, Visit
from reranker.core.history import SITTING
from reranker.ranking.records import Read, RecordSet, joined
from reranker.ranking.relevance import RelevanceModel, leaning
from reranker.ranking.vectors import Floats

KEPT_VISITS = 200
TASTE_VISITS = 16  # The latest fresh documents, which move the person's taste.
ANY_QUERY = 0.15  # What a visit counts for when it came from a quite different query.


class Activity(msgspec.Struct, frozen=True):
    """What the cache holds of one person. The visits are merged, name their collection, and are oldest first."""

    visits: list[Visit] = []
    profiles: list[TaskProfile] = []


class TrainedVisits(msgspec.Struct, frozen=True, array_like=True):
    """A person's latest visits in a generation, so that none counts twice across a retrain or a rollback."""

    marks: list[int] = []
    all_before: float = float("-inf")

    @staticmethod
    def mark(visit: Visit) -> int:
        """A visit that is rated after training gets a new mark, so that the rating acts at once."""
        return crc32((visit.id or "").encode(), int(10 * (visit.rating or 0)))


class UserContext:
    """A person's activity as one generation sees it."""

    def __init__(self, activity: Activity, trained: TrainedVisits, relevance: RelevanceModel) -> None:
        self.activity = activity
        self._latest: tuple[RecordSet, Floats] | None = None
        marks = set(trained.marks)
        fresh = [v for v in activity.visits if v.timestamp >= trained.all_before and trained.mark(v) not in marks]
        rated = sorted((visit for visit in activity.visits if visit.rating), key=_rating_time)
        standing = dict(zip(map(_key, rated), _leanings(rated, relevance), strict=True))
        self.newly_rated = {_key(visit) for visit in fresh if visit.rating}
        # For each document, in the order last read: the query and the leaning of each visit.
        self.fresh: dict[str, list[tuple[str, float]]] = {}
        for visit, lean in zip(fresh, _leanings(fresh, relevance), strict=True):
            # The latest rating stands against any other visit that disagrees with it.
            if lean * standing.get(doc := _key(visit), 0) >= 0:
                self.fresh[doc] = [*self.fresh.pop(doc, ()), (visit.query or "", lean)]

    def latest(self, read: Read) -> tuple[RecordSet, Floats]:
        """The records of the latest fresh documents, latest first, and the person's leaning towards each."""
        if self._latest is None:
            docs = list(self.fresh)[: -TASTE_VISITS - 1 : -1]
            leanings = [_strongest([lean for _, lean in self.fresh[doc]]) for doc in docs]
            self._latest = joined(read(docs) if docs else []), np.array(leanings, float)
        return self._latest

    def profile(self, name: str | None) -> TaskProfile | None:
        """The saved profile of that name, or else the default one."""
        if not (profiles := self.activity.profiles):
            return None
        return next((p for p in profiles if p.name == name), None) or next((p for p in profiles if p.default), None)

    def sitting(self, now: float) -> list[str]:
        """The documents read since the last long pause, oldest first."""
        docs: list[str] = []
        for visit in reversed(self.activity.visits):
            if now - visit.timestamp > SITTING.seconds:
                break
            now = visit.timestamp
            if docs[-1:] != [_key(visit)]:
                docs.append(_key(visit))
        return docs[::-1]

    def leanings(self, query: str, docs: Sequence[str], terms: Callable[[str], Sequence[str]]) -> dict[int, float]:
        """The leaning towards each hit that has fresh visits, which count by how like this query theirs were."""
        leanings = {}
        if self.fresh and not self.fresh.keys().isdisjoint(docs):
            asked = set(terms(query))
            for hit in [hit for hit, doc in enumerate(docs) if doc in self.fresh]:
                visits = self.fresh[docs[hit]]
                leanings[hit] = _strongest([lean * _likeness(asked, set(terms(past))) for past, lean in visits])
        return leanings


def _key(visit: Visit) -> str:
    return document_key(visit.collection or "", visit.doc)


def _leanings(visits: Sequence[Visit], relevance: RelevanceModel) -> list[float]:
    rated = np.array([bool(visit.rating) for visit in visits])
    return leaning(relevance.judge(visits), rated).tolist() if visits else []


def _rating_time(visit: Visit) -> float:
    return visit.rated_at.timestamp() if visit.rated_at else visit.timestamp


def _strongest(leanings: Sequence[float]) -> float:
    """Repeats add nothing, and a glance takes nothing from a good read."""
    return max(leanings, key=abs)


def _likeness(a: set[str], b: set[str]) -> float:
    squared_cosine = 1.0 if a == b else len(a & b) ** 2 / max(1, len(a) * len(b))
    return ANY_QUERY + (1 - ANY_QUERY) * squared_cosine


NO_HISTORY = UserContext(Activity(), TrainedVisits(), RelevanceModel())
