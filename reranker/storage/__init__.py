"""The journal, for what must last, and the cache, for what must be quick.

Opening either one never waits for a server, and a client library is imported only if it is to be used.
"""

from reranker.core.settings import Settings
from reranker.storage.cache import Cache
from reranker.storage.journal import Journal
from reranker.storage.sqlite_cache import SqliteCache
from reranker.storage.sqlite_journal import SqliteJournal


def open_journal(settings: Settings) -> Journal:
    if settings.journal == "cluster":
        from reranker.cluster.connection import Connection
        from reranker.storage.cluster_journal import ClusterJournal

        return ClusterJournal(Connection(settings), *settings.journal_indices)
    return SqliteJournal(settings.data_dir)


def open_cache(settings: Settings) -> Cache:
    if settings.redis_url:
        from reranker.storage.redis_cache import RedisCache

        return RedisCache(settings.redis_url, settings.redis_prefix, settings.cache_timeout)
    return SqliteCache(settings.data_dir)
