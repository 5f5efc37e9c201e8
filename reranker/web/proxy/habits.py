"""What a worker has noticed about each index expression, which decides the cheapest way to fetch its window."""

from dataclasses import dataclass
from time import monotonic

import msgspec

from reranker.engines.connection import JSON, segment
from reranker.web.proxy.forwarding import PRODUCT, Forwarding

# Asked for `_id` as a doc value, OpenSearch keeps every id of the index on its heap. That is harmless up to a point.
SMALL_INDEX = 500_000
REMEMBERED_SECONDS = 600
MOST_TARGETS = 1_024


@dataclass
class Habits:
    id_values: str | None = None  # The field whose doc values name the hits, if there is one to try.
    heavy_hits: bool = False


class Memory:
    def __init__(self, id_field: str | None) -> None:
        self._id_field = id_field
        self._habits: dict[str, Habits] = {}
        self._until = 0.0

    def habits(self, target: str, forwarding: Forwarding) -> Habits:
        if monotonic() > self._until or len(self._habits) >= MOST_TARGETS:
            self._habits, self._until = {}, monotonic() + REMEMBERED_SECONDS
        if not (habits := self._habits.get(target)):
            habits = self._habits[target] = Habits(self._id_field)
            if not self._id_field and _is_small(target, forwarding):
                habits.id_values = "_id"
        return habits


def _is_small(target: str, forwarding: Forwarding) -> bool:
    """By its statistics, since a count would leave out what the caller may not see. Elasticsearch forbids the trick."""
    reply = forwarding.send("GET", f"/{segment(target)}/_stats/docs", "filter_path=_all.primaries", b"", JSON)
    if reply.status != 200 or PRODUCT in reply.headers:
        return False
    documents = msgspec.json.decode(reply.body).get("_all", {}).get("primaries", {}).get("docs")
    return bool(documents) and documents["count"] + documents["deleted"] <= SMALL_INDEX
