"""Live learning: the asker's own latest visits act at once, until a generation has learned from them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from zlib import crc32

import msgspec

from reranker.core.documents import document_key
from reranker.core.events import TaskProfile, Visit
from reranker.core.history import SITTING
from reranker.ranking.relevance import RelevanceModel

KEPT_VISITS = 200
INDIFFERENT = 0.3  # A visit less useful than this counts against the document.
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
        return crc32((visit.id or "").encode())


class UserContext:
    """A person's activity as one generation sees it."""

    def __init__(self, activity: Activity, trained: TrainedVisits, relevance: RelevanceModel) -> None:
        self.activity = activity
        marks = set(trained.marks)
        fresh = [v for v in activity.visits if v.timestamp >= trained.all_before and trained.mark(v) not in marks]
        self.fresh: dict[str, list[tuple[str, float]]] = defaultdict(list)
        for visit, useful in zip(fresh, relevance.judge(fresh).tolist() if fresh else (), strict=True):
            self.fresh[_key(visit)].append((visit.query or "", useful))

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
        """For each hit with fresh visits: the strongest for it, plus the strongest against, so repeats add nothing."""
        leanings = {}
        if self.fresh and not self.fresh.keys().isdisjoint(docs):
            asked = set(terms(query))
            for hit in [hit for hit, doc in enumerate(docs) if doc in self.fresh]:
                votes = [
                    (useful - INDIFFERENT) / (1 - INDIFFERENT) * _likeness(asked, set(terms(past)))
                    for past, useful in self.fresh[docs[hit]]
                ]
                leanings[hit] = max(0, *votes) + min(0, *votes)
        return leanings


NOBODY = UserContext(Activity(), TrainedVisits(), RelevanceModel())


def _key(visit: Visit) -> str:
    return document_key(visit.collection or "", visit.doc)


def _likeness(a: set[str], b: set[str]) -> float:
    squared_cosine = 1.0 if a == b else len(a & b) ** 2 / max(1, len(a) * len(b))
    return ANY_QUERY + (1 - ANY_QUERY) * squared_cosine
