"""A circuit breaker, so that a dead server is not waited on again for every request."""

import time

from reranker.core.errors import Unavailable


class Breaker:
    """After two failures in a row, calls are refused, but for one in each `pause` that finds out if the server is back.

    It takes no lock: the worst that a race can do is to let a second probe through.
    """

    def __init__(self, pause: float = 1.0) -> None:
        self._pause = pause
        self._failures = 0
        self._next_probe = 0.0
        self._reason = ""

    def check(self) -> None:
        if self._failures >= 2:
            now = time.monotonic()
            if now < self._next_probe:
                raise Unavailable(self._reason)
            self._next_probe = now + self._pause

    def succeeded(self) -> None:
        self._failures = 0

    def failed(self, reason: str) -> Unavailable:
        """Count a failure, and return the error to raise for it."""
        self._reason, self._next_probe = reason, time.monotonic() + self._pause
        self._failures += 1
        return Unavailable(reason)
