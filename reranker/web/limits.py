"""How much a request may ask of the service. The limits on single fields are part of their types."""

import threading
import time
from collections import Counter
from math import ceil
from typing import Any

from reranker.core.errors import InvalidInput, TooLarge

MAX_BODY = 32 << 20
MAX_BROWSER_BODY = 1 << 20
MAX_DEPTH = 64
MAX_EVENTS = 10_000
MAX_BROWSER_EVENTS = 1_000  # In a minute, and so also in a request.
EVENT_BYTES = 2_000  # A browser's request counts as an event for each so many bytes, if that is more than it holds.
MAX_BROWSER_SEARCHES = 600  # Logged in a minute. Any more are answered, but leave no trace.
MAX_DECODED = 8 * MAX_BODY
# About what each of these marks in JSON comes to, in bytes of Python objects.
DECODED_BYTES = {b"{": 250, b"[": 90, b",": 50, b"\n": 30}


def check_decoded_size(body: bytes) -> None:
    """Refuse JSON of so many small values that decoding it would take gigabytes."""
    if len(body) > MAX_BROWSER_BODY and sum(body.count(m) * size for m, size in DECODED_BYTES.items()) > MAX_DECODED:
        raise TooLarge("The body holds too many values: about a million objects, or five million numbers, at most.")


def check_depth(value: Any, name: str) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        if not nested:
            return
        level = [member for members in nested for member in members]
    raise InvalidInput(f"`{name}` is nested more than {MAX_DEPTH} levels deep.")


class Allowance:
    """What each person may spend in a minute, on this worker. A fresh token brings no fresh allowance."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._spent: Counter[str] = Counter()
        self._ends = 0.0
        self._counting = threading.Lock()

    def spend(self, user: str, amount: int = 1) -> bool:
        """False, with nothing spent, if too little is left."""
        with self._counting:
            if (now := time.monotonic()) >= self._ends:
                self._spent, self._ends = Counter(), now + 60
            if allowed := self._spent[user] + amount <= self._most:
                self._spent[user] += amount
            return allowed

    @property
    def seconds_left(self) -> int:
        return max(1, ceil(self._ends - time.monotonic()))
