"""Everything that one worker holds."""

import logging

from reranker.errors import Unavailable
from reranker.ranking.warm_up import warm_up
from reranker.service.reading import Reader
from reranker.service.recording import Recorder
from reranker.service.related import Related
from reranker.service.reranking import Reranking
from reranker.service.searching import Searching
from reranker.service.site import Site
from reranker.service.upkeep import Upkeep
from reranker.settings import Settings

log = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.site = Site(settings)
        self.reader = Reader(self.site)
        self.recorder = Recorder(self.site)
        self.reranking = Reranking(self.site, self.reader, self.recorder)
        self.searching = Searching(self.site, self.reader, self.reranking, self.recorder)
        self.related = Related(self.site, self.reader)
        self.upkeep = Upkeep(self.site, self.recorder)

    def start(self) -> "Service":
        """Get ready to serve. A store that is down does not prevent it."""
        warm_up()
        try:
            self.upkeep.refill()
        except Unavailable as error:
            log.warning("%s", error)
        self.upkeep.start()
        return self

    def close(self) -> None:
        try:
            self.upkeep.stop()
        finally:
            self.site.close()
