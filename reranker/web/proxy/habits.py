"""What a worker has noticed about each index expression, which decides the cheapest way to fetch its window."""

from dataclasses import dataclass
from time import monotonic

REMEMBERED_SECONDS = 600
MOST_TARGETS = 1_024


@dataclass
class Habits:
    id_values: str | None = None  # The field whose doc values name the hits, if there is one to try.
    heavy_hits: bool = False


class Memory:
    """`_id` is read as a doc value only if the operator names it, since the cluster then holds every id on its heap."""

    def __init__(self, id_field: str | None) -> None:
        self._id_field = id_field
        self._habits: dict[str, Habits] = {}
        self._until = 0.0

    def habits(self, target: str) -> Habits:
        if monotonic() > self._until or len(self._habits) >= MOST_TARGETS:
            self._habits, self._until = {}, monotonic() + REMEMBERED_SECONDS
        return self._habits.setdefault(target, Habits(self._id_field))
