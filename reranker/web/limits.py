"""How much a request may ask of the service. The limits on single fields are part of their types."""

import threading
import time
from collections import Counter
from math import ceil
from typing import Any

from reranker.core.errors import InvalidInput, TooFast

MAX_BODY = 32 << 20
MAX_BROWSER_BODY = 1 << 20
MAX_DEPTH = 64
MAX_EVENTS = 10_000
MAX_BROWSER_EVENTS = 1_000  # In a minute, and so also in a request.


def check_depth(value: Any, name: str) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        if not nested:
            return
        level = [member for members in nested for member in members]
    raise InvalidInput(f"`{name}` is nested more than {MAX_DEPTH} levels deep.")


class EventRate:
    """Each person's events in the present minute, on this worker. A fresh token brings no fresh allowance."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._ends = 0.0
        self._counting = threading.Lock()

    def spend(self, user: str, events: int) -> None:
        with self._counting:
            if (now := time.monotonic()) >= self._ends:
                self._counts, self._ends = Counter(), now + 60
            if self._counts[user] + events > MAX_BROWSER_EVENTS:
                raise TooFast(f"A browser may report {MAX_BROWSER_EVENTS:,} events a minute.", ceil(self._ends - now))
            self._counts[user] += events
