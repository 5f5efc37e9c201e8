"""The use cases of one process, joined to its stores. The HTTP routes, `Reranker` and the commands all call this."""

import logging

from reranker.core.errors import InvalidInput, Unavailable
from reranker.core.events import Feedback, Search, Visit
from reranker.core.settings import Settings
from reranker.core.validation import converted
from reranker.formats import parse_events
from reranker.ranking.ranker import RankRequest
from reranker.ranking.warm_up import warm_up
from reranker.service.background_jobs import BackgroundJobs
from reranker.service.feedback.recording import Recorder
from reranker.service.search.messages import HitFields, RerankReply, RerankRequest
from reranker.service.search.reading import Reader
from reranker.service.search.related import Related
from reranker.service.search.reranking import Reranking
from reranker.service.search.searching import Searching
from reranker.service.stores import Stores

log = logging.getLogger(__name__)
_HITS = list[HitFields]


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.stores = Stores(settings)
        self.reader = Reader(self.stores)
        self.recorder = Recorder(self.stores)
        self.reranking = Reranking(self.stores, self.reader, self.recorder)
        self.searching = Searching(self.stores, self.reader, self.reranking)
        self.related = Related(self.stores, self.reader)
        self.jobs = BackgroundJobs(self.stores, self.recorder)

    def start(self) -> "Service":
        """Get ready to serve. A store that is down does not prevent it."""
        warm_up()
        try:
            self.jobs.refill()
        except Unavailable as error:
            log.warning("%s", error)
        self.jobs.start()
        return self

    def rerank(self, asked: RerankRequest, may_read_history: bool) -> RerankReply:
        """Reorder a request's own hits, name their experts, and log the search."""
        scores = [hit.score for hit in converted(asked.hits, _HITS, "`hits`")]
        keys, options = self.stores.engine.keys(asked.hits), asked.options(may_read_history)
        request = RankRequest(asked.query, keys, scores, asked.user, asked.task, groups=asked.groups)
        outcome = self.reranking.rank(request, options)
        return RerankReply(
            search_id=self.reranking.log(request, options, outcome),
            reranked=not outcome.reason,
            reason=outcome.reason,
            task=outcome.task,
            hits=outcome.apply(asked.hits),
            experts=outcome.experts,
            experts_reason=outcome.experts_reason,
        )

    def read_feedback(self, body: bytes) -> list[Feedback]:
        """Read the searches and visits in a JSON body, for `recorder.record`."""
        events = parse_events(body, self.settings.fields("id"))
        feedback = [event for event in events if isinstance(event, Search | Visit)]
        if len(feedback) < len(events):
            raise InvalidInput("An event's `type` must be search or visit here. For the rest, see /_rerank/users.")
        return feedback

    def close(self) -> None:
        try:
            self.jobs.stop()
        finally:
            self.stores.close()
