"""One generation at work on one request."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial

import msgspec
import numpy as np

from reranker.core.text import Analyser
from reranker.fuzzy.engine import Controller
from reranker.ranking.content import text_matches
from reranker.ranking.experts import ExpertFinder, Naming, Voters
from reranker.ranking.measure import assess
from reranker.ranking.model import Model
from reranker.ranking.query import query_terms
from reranker.ranking.recent import NOBODY, UserContext
from reranker.ranking.records import PERSON, TERM, Read, joined, record_starts
from reranker.ranking.signals import Signal
from reranker.ranking.tasks import NO_TASK, NOT_GIVEN
from reranker.ranking.thesis import heaviest_task
from reranker.ranking.vectors import Floats


class RankRequest(msgspec.Struct, frozen=True, gc=False):
    """A query and the engine's answer to it."""

    query: str
    docs: Sequence[str]  # Keys, in the engine's order. One may occur twice.
    scores: Sequence[float | None] = ()
    user: str | None = None
    task: str | None = None
    time: float | None = None  # Now, unless it is a search from the past.
    groups: Sequence[str] = ()
    recalled: int = 0  # How many of the documents, at the end, the engine did not match.


class Ranker:
    """A model made ready to serve."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.controller = Controller(model.rules)
        self.blend = model.blend.table()
        self.topic_lengths = np.array(model.topic_lengths, float)
        self.expert_finder: Callable[[Naming], ExpertFinder] = lru_cache(maxsize=1)(partial(ExpertFinder, model))
        self.task_numbers = {task: number for number, task in enumerate(model.tasks)} | model.private_tasks
        analyser = Analyser(model.language)
        self.terms: Callable[[str], list[str]] = lru_cache(maxsize=4_096)(
            lambda query: list(dict.fromkeys(query_terms(query, analyser, model.completions)))
        )

    def keys(self, ask: RankRequest, anonymous: bool = False) -> list[str]:
        """The records that a request needs: the person's, the terms', and the hits'."""
        person = "" if anonymous else ask.user or ""
        return [PERSON + person, *[TERM + term for term in self.terms(ask.query)], *ask.docs]

    def task_name(self, number: int) -> str | None:
        return (self.model.tasks[number] or None) if number > NO_TASK else None


class Features:
    """All that is known about one request's hits, of which there is at least one."""

    def __init__(
        self,
        ranker: Ranker,
        ask: RankRequest,
        read: Read,
        asker: UserContext = NOBODY,
        records: Sequence[bytes] | None = None,
    ) -> None:
        """`records` are those of `ranker.keys(ask)`, for a caller that has read them already."""
        records = records or read(ranker.keys(ask))
        self.ranker, self.ask, self.read, self.asker = ranker, ask, read, asker
        self.entries = joined(records)
        self._given = ranker.task_numbers.get(ask.task, NOT_GIVEN) if ask.task else NOT_GIVEN
        self.terms, self.docs, self.signals, self.task_number = assess(
            self.entries,
            len(records) - len(ask.docs) - 1,
            np.array(ask.scores or [None] * len(ask.docs), float),
            self._given,
            ranker.model.unknown_idf,
            ranker.model.mean_relevance,
            ranker.controller.tables,
        )

    @property
    def engine_scores(self) -> Floats:
        return self.signals[:, Signal.ENGINE_SCORE].copy()

    @property
    def task(self) -> str | None:
        """The task that was sent, or else the one inferred from the query and the person."""
        return self.ask.task or self.ranker.task_name(self.task_number)

    @property
    def thesis_task(self) -> int:
        """The task that was sent, or else the heaviest in the UTWI."""
        return heaviest_task(self.entries, self.terms) if self._given == NOT_GIVEN else self._given

    @cached_property
    def sitting(self) -> list[str]:
        return self.asker.sitting(self.ask.time or time.time())

    def match(self, text: str) -> Floats:
        """How well each hit's content matches some other text than the query, the best scoring 1."""
        records = self.read([TERM + term for term in self.ranker.terms(text)])
        asking = joined(records)
        cosines = text_matches(asking, record_starts(asking, len(records)), self.entries, self.docs)
        scores: Floats = cosines / max(cosines.max(), 1e-9)
        return scores

    @property
    def voters(self) -> Voters:
        """The hits that vote for experts. A recalled one does not, since it is there for what people typed and read."""
        count = len(self.docs) - self.ask.recalled
        return Voters(self.entries, self.docs[:count], self.engine_scores[:count])
