"""Leases in the cache, which give a job to one worker of many. Doing a job twice is safe, and only wasteful."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from reranker.storage.cache import Cache

LEASE_SECONDS = 5.0  # How long a job waits for a worker that died holding it.


class Leases:
    def __init__(self, cache: Cache) -> None:
        self._cache, self._holder = cache, secrets.token_bytes(8)
        self._held: set[str] = set()

    @contextmanager
    def taken(self, job: str) -> Iterator[bool]:
        """Whether the job is ours. After a failure the lease is left to run out, which paces the attempts."""
        if not self.is_due(job, LEASE_SECONDS):
            yield False
            return
        self._held.add(job)
        try:
            yield True
        finally:
            self._held.discard(job)
        self._cache.delete([f"lease:{job}"])

    def is_due(self, job: str, seconds: float) -> bool:
        """True for one caller in so many seconds."""
        return self._cache.swap(f"lease:{job}", None, self._holder, seconds)

    def holds(self, job: str) -> bool:
        return self._cache.swap(f"lease:{job}", self._holder, self._holder, LEASE_SECONDS)

    def renew(self) -> None:
        for job in self._held.copy():
            self.holds(job)
