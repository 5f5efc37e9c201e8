"""What the readers learn about some files, besides their events."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

MAX_COLUMNS = 200  # JSON can have new members on every line.


@dataclass
class Notes:
    columns: dict[str, str | None] = field(default_factory=dict)  # Their name to ours, or to None if it was ignored.
    left_out: Counter[str] = field(default_factory=Counter)  # What gave no event, by a phrase such as "rows of totals".
    id_fields: set[str] = field(default_factory=set)  # The fields by which UBI's queries name their hits.

    def add_columns(self, names: Iterable[str], used: Mapping[str, str]) -> None:
        """`used` maps our name to theirs. A column counts as used if any record used it."""
        for name in names:
            if len(self.columns) < MAX_COLUMNS:
                self.columns.setdefault(name, None)
        self.columns |= {theirs: ours for ours, theirs in used.items()}
