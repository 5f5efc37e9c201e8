"""Limits how many of the cluster's answers a worker processes at a time.

When a hundred arrive together, their threads would all share the GIL and all finish last, and new searches would
queue among them when they could be waiting for the cluster.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Semaphore

AT_ONCE = 4
MAX_WAIT_SECONDS = 0.25  # Those inside may be waiting for a slow cache, and must not hold up the rest for long.

_places = Semaphore(AT_ONCE)


@contextmanager
def concurrency_limit() -> Iterator[None]:
    admitted = _places.acquire(timeout=MAX_WAIT_SECONDS)
    try:
        yield
    finally:
        if admitted:
            _places.release()
