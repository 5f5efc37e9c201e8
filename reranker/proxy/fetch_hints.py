"""What a worker knows of the indices behind each search target, which decides how their window is fetched."""

import logging
from dataclasses import dataclass, field
from threading import Lock
from time import monotonic
from typing import Any

from reranker.cluster.connection import ClusterError, Connection, segment
from reranker.core.errors import Unavailable
from reranker.engines.query_dsl import members

LOOKUP_SECONDS = 1.0
KEPT_SECONDS = 60.0
MAX_TARGETS = 1_024
LARGE_HIT_BYTES = 4_000  # Above this, a window of whole hits costs more than a second round trip.

# Either makes an ordinary search depend on `size`: `match` on a semantic field is kNN, and a pipeline may do anything.
_SEMANTIC_FIELDS = "_mapping?filter_path=**.inference_id"
_DEFAULT_PIPELINE = "_settings?filter_path=*.settings.index.search.default_pipeline"

log = logging.getLogger(__name__)


@dataclass
class _Hints:
    can_widen: bool = False
    stale_at: float = 0.0
    has_large_hits: bool = False
    looking: Lock = field(default_factory=Lock)


class FetchHints:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._targets: dict[str, _Hints] = {}

    def can_widen(self, target: str) -> bool:
        """Searches wait for the first look-up. After that, one a minute makes another while the rest go on."""
        hints = self._of(target)
        if monotonic() > hints.stale_at and hints.looking.acquire(blocking=not hints.stale_at):
            try:
                if monotonic() > hints.stale_at:
                    self._refresh(target, hints)
            finally:
                hints.looking.release()
        return hints.can_widen

    def has_large_hits(self, target: str) -> bool:
        return self._of(target).has_large_hits

    def weigh(self, target: str, hits: int, reply_bytes: int) -> None:
        if hits:
            self._of(target).has_large_hits = reply_bytes > LARGE_HIT_BYTES * hits

    def _of(self, target: str) -> _Hints:
        if target not in self._targets and len(self._targets) >= MAX_TARGETS:
            self._targets = {}
        return self._targets.setdefault(target, _Hints())

    def _refresh(self, target: str, hints: _Hints) -> None:
        seconds = KEPT_SECONDS
        try:
            hints.can_widen = ":" not in target and self._is_ordinary(target)  # A remote's settings can't be read.
        except (ClusterError, Unavailable) as error:
            if error.status < 429:
                log.warning("Cannot read the settings of %.200r, so its hits stay on their pages. %s", target, error)
                hints.can_widen = False
            else:  # The cluster is in trouble, which says nothing of the indices.
                seconds = LOOKUP_SECONDS
        hints.stale_at = monotonic() + seconds

    def _is_ordinary(self, target: str) -> bool:
        def look_up(what: str) -> dict[str, Any]:
            path = f"/{segment(target)}/{what}&ignore_unavailable=true"
            return self._connection.call("GET", path, timeout=LOOKUP_SECONDS) or {}

        pipelines = members(look_up(_DEFAULT_PIPELINE)).get("default_pipeline", ())
        return set(pipelines) <= {"_none"} and not look_up(_SEMANTIC_FIELDS)
