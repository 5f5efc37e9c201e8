"""A generation made ready to serve, and what it knows about one request's hits."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial

import msgspec
import numpy as np

from reranker.core.text import Analyser
from reranker.fuzzy.engine import Controller
from reranker.ranking.blend import ENGINE_BLEND, Scorer
from reranker.ranking.content import text_matches
from reranker.ranking.experts import ExpertFinder, Nameable, Voters
from reranker.ranking.model import Model
from reranker.ranking.query import query_terms
from reranker.ranking.recent import NO_HISTORY, UserContext
from reranker.ranking.records import GROUP, TASK, TERM, USER, Read, RecordSet, joined
from reranker.ranking.signals import measure
from reranker.ranking.signals.user import RECENT_VISITS, overrule
from reranker.ranking.tasks import NO_TASK, NOT_GIVEN
from reranker.ranking.thesis import top_task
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
        self.scorer = Scorer(model.blend)
        self.engine_order_stands = model.blend == ENGINE_BLEND
        self.topic_lengths = np.array(model.topic_lengths, float)
        self.expert_finder: Callable[[Nameable], ExpertFinder] = lru_cache(maxsize=1)(partial(ExpertFinder, model))
        self.task_numbers = {task: number for number, task in enumerate(model.tasks)} | model.private_tasks
        analyser = Analyser(model.language)
        self.terms: Callable[[str], list[str]] = lru_cache(maxsize=4_096)(
            lambda query: list(dict.fromkeys(query_terms(query, analyser, model.completions)))
        )

    def keys(self, request: RankRequest, anonymous: bool = False) -> list[str]:
        """The records that a request needs: the user's, the task's, the groups', the terms' and the hits'."""
        user, groups = ("", ()) if anonymous else (request.user or "", request.groups)
        return [
            USER + user,
            TASK + (request.task or ""),
            *[GROUP + group for group in groups],
            *[TERM + term for term in self.terms(request.query)],
            *request.docs,
        ]

    def task_name(self, number: int) -> str | None:
        return (self.model.tasks[number] or None) if number > NO_TASK else None


class Features:
    """All that is known about one request's hits, of which there is at least one."""

    def __init__(
        self,
        ranker: Ranker,
        request: RankRequest,
        read: Read,
        context: UserContext = NO_HISTORY,
        records: RecordSet | None = None,
    ) -> None:
        """`records` are those of `ranker.keys(request)`, for a caller that has read them already."""
        self.ranker, self.request, self.read, self.context = ranker, request, read, context
        self.entries, starts = records or joined(read(ranker.keys(request)))
        first_hit, term_count = len(starts) - len(request.docs), len(ranker.terms(request.query))
        self.user, self.terms, self.docs = starts[0], starts[first_hit - term_count : first_hit], starts[first_hit:]
        self._given = ranker.task_numbers.get(request.task, NOT_GIVEN) if request.task else NOT_GIVEN
        fresh, leanings = context.latest(read)
        self.engine_scores, self.tiers, self.signals, self.task_number = measure(
            self.entries,
            starts,
            term_count,
            np.array(request.scores or [None] * len(request.docs), float),
            *fresh,
            leanings,
            self._given,
            ranker.model.unknown_idf,
            ranker.model.mean_relevance,
        )
        for hit, leaning in context.leanings(request.query, request.docs, ranker.terms).items():
            self.signals[hit, RECENT_VISITS] = leaning
            if request.docs[hit] in context.newly_rated:  # What training knew of their opinion is out of date.
                overrule(self.signals, hit, min(leaning, 0.0))

    @property
    def task(self) -> str | None:
        """The task that was sent, or else the one inferred from the query and the person."""
        return self.request.task or self.ranker.task_name(self.task_number)

    @property
    def thesis_task(self) -> int:
        """The task that was sent, or else the one with the greatest weight in the UTWI."""
        return top_task(self.entries, self.terms) if self._given == NOT_GIVEN else self._given

    @cached_property
    def sitting(self) -> list[str]:
        return self.context.sitting(self.request.time or time.time())

    def match(self, text: str) -> Floats:
        """How well each hit's content matches some other text than the query, the best scoring 1."""
        terms = joined(self.read([TERM + term for term in self.ranker.terms(text)]))
        cosines = text_matches(*terms, self.entries, self.docs)
        scores: Floats = cosines / max(cosines.max(), 1e-9)
        return scores

    @property
    def voters(self) -> Voters:
        """The hits that vote for experts. A recalled one does not, since it is there for what people typed and read."""
        count = len(self.docs) - self.request.recalled
        return Voters(self.entries, self.docs[:count], self.engine_scores[:count])
