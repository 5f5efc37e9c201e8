"""Everything that one worker holds."""

import logging

from reranker.core.errors import Unavailable
from reranker.core.settings import Settings
from reranker.ranking.warm_up import warm_up
from reranker.service.feedback.recording import Recorder
from reranker.service.jobs.background_jobs import BackgroundJobs
from reranker.service.search.reading import Reader
from reranker.service.search.related import Related
from reranker.service.search.reranking import Reranking
from reranker.service.search.searching import Searching
from reranker.service.stores import Stores

log = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.stores = Stores(settings)
        self.reader = Reader(self.stores)
        self.recorder = Recorder(self.stores)
        self.reranking = Reranking(self.stores, self.reader, self.recorder)
        self.searching = Searching(self.stores, self.reader, self.reranking, self.recorder)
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

    def close(self) -> None:
        try:
            self.jobs.stop()
        finally:
            self.stores.close()
