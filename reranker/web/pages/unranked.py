"""How many of the last day's searches kept the engine's order, and why."""

from collections import Counter, deque
from datetime import UTC, datetime

import msgspec

from reranker.core.outcomes import UNRANKED, Cause
from reranker.web.metrics import Metrics, Traffic

SNAPSHOT_SECONDS, SNAPSHOTS = 3_600, 24


class RecentSearches(msgspec.Struct, frozen=True):
    since: datetime
    searches: int
    unranked: list[dict[str, object]]  # Each `Cause` with its `searches`, the commonest first.


class OutcomeHistory:
    """The metrics only ever count up, so what is recent is the difference from an earlier snapshot."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._snapshots: deque[tuple[datetime, dict[str, int]]] = deque(maxlen=SNAPSHOTS)

    def take_snapshot(self) -> None:
        self._snapshots.append((datetime.now(UTC), self._metrics.traffic().outcomes))

    def recent(self, traffic: Traffic) -> RecentSearches:
        since, earlier = self._snapshots[0] if len(self._snapshots) == SNAPSHOTS else (traffic.since, {})
        outcomes = Counter(traffic.outcomes) - Counter(earlier)
        unranked = [
            UNRANKED.get(reason, Cause(reason))._asdict() | {"searches": searches}
            for reason, searches in outcomes.most_common()
            if reason != "reranked"
        ]
        return RecentSearches(since, outcomes.total(), unranked)
