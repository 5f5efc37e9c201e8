"""An installation's journal, cache and engine, opened from its settings."""

from functools import cached_property

from reranker.core.settings import Settings
from reranker.engines import open_engine
from reranker.engines.engine import Engine
from reranker.engines.naming import Naming
from reranker.service.shared_state import SharedState
from reranker.storage import open_cache, open_journal


class Stores:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.journal = open_journal(settings)
        self.cache = open_cache(settings)
        self.shared = SharedState(settings, self.journal, self.cache, self.naming)

    @cached_property
    def engine(self) -> Engine:
        return open_engine(self.settings, self.journal)

    def naming(self) -> Naming:
        return self.engine.catalogue.naming()

    def close(self) -> None:
        self.journal.close()
        self.cache.close()
        if "engine" in vars(self):
            self.engine.close()
