"""What a person tells the readers about a file, and what the readers report back."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

import msgspec

from reranker.core.errors import InvalidInput

MAX_NOTED_COLUMNS = 200  # JSON can have new members on every line.


class ReadOptions(msgspec.Struct, frozen=True, kw_only=True):
    columns: dict[str, str] = {}  # Our name to theirs. An empty name says that the file has no such column.
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    separator: str | None = None
    encoding: str | None = None
    timezone: str = "UTC"  # Of the times that name none.
    id_fields: Sequence[str] = ()  # What UBI's `object_id_field` calls the documents' ids.

    @classmethod
    def from_flags(cls, column: Iterable[str] = (), separator: str | None = None, **flags: Any) -> Self:
        """Parse and check the options as they are typed on a command line, where each `column` is OURS=THEIRS."""
        columns = {}
        for pair in column:
            ours, equals, theirs = pair.partition("=")
            if not (ours.strip() and equals):
                raise InvalidInput(f"--column takes OURS=THEIRS, such as user=employee, not {pair!r}.")
            columns[ours.strip().lower()] = theirs.strip()
        options = cls(columns=columns, separator="\t" if separator in ("tab", r"\t") else separator, **flags)
        if options.separator and (len(options.separator) != 1 or options.separator in '"\r\n'):
            raise InvalidInput(f"--separator takes one character, or `tab`, not {separator!r}.")
        try:
            "".encode(options.encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise InvalidInput(f"--encoding takes a name such as cp1252, not {options.encoding!r}.") from error
        try:
            ZoneInfo(options.timezone)
        except (LookupError, ValueError, OSError) as error:
            raise InvalidInput(f"--timezone takes a name such as Europe/Paris, not {options.timezone!r}.") from error
        return options


@dataclass
class Notes:
    """What the readers understood. One instance serves all the files of an import."""

    columns: dict[str, str | None] = field(default_factory=dict)  # Their name to ours, or to None if it was ignored.
    left_out: Counter[str] = field(default_factory=Counter)  # What gave no event, by a phrase such as "rows of totals".
    id_fields: set[str] = field(default_factory=set)  # The fields by which UBI's queries name their hits.

    def add_columns(self, names: Iterable[str], used: Mapping[str, str]) -> None:
        """Note a record's columns. `used` maps our name to theirs. A column is used if any record used it."""
        for name in names:
            if len(self.columns) < MAX_NOTED_COLUMNS:
                self.columns.setdefault(name, None)
        self.columns |= {theirs: ours for ours, theirs in used.items()}

    def describe_left_out(self) -> list[str]:
        return [f"Left out, {reason}: {count:,}." for reason, count in self.left_out.items()]
