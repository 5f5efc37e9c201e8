"""Lets a worker get on with a few of the cluster's answers at a time.

When a hundred arrive together, their threads would all share the GIL and all finish last, and new searches would
queue among them when they could be waiting for the cluster.
"""

from collections.abc import Callable
from threading import Semaphore
from typing import TypeVar

Given = TypeVar("Given")
Made = TypeVar("Made")

AT_ONCE = 4
PATIENCE = 0.25  # Seconds. Those inside may be waiting for a slow cache, and must not hold up the rest for long.

_places = Semaphore(AT_ONCE)


def in_turn(work: Callable[[Given], Made], given: Given) -> Made:
    admitted = _places.acquire(timeout=PATIENCE)
    try:
        return work(given)
    finally:
        if admitted:
            _places.release()
