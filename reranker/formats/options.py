"""What a person can tell us about a file that the file cannot."""

from collections.abc import Iterable, Sequence
from datetime import UTC, tzinfo
from typing import Any, Literal
from zoneinfo import ZoneInfo

import msgspec

from reranker.core.errors import InvalidInput


class ReadOptions(msgspec.Struct, frozen=True, kw_only=True):
    columns: dict[str, str] = {}  # Our name to theirs. An empty name says that the file has no such column.
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    separator: str | None = None
    encoding: str | None = None
    timezone: str | None = None  # Of the times that name none.
    id_fields: Sequence[str] = ()  # What UBI's `object_id_field` calls the documents' ids.

    def __post_init__(self) -> None:
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InvalidInput(f"--separator takes one character, or `tab`, not {self.separator!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise InvalidInput(f"--encoding takes a name such as cp1252, not {self.encoding!r}.") from error
        try:
            self.zone()
        except (LookupError, ValueError, OSError) as error:
            raise InvalidInput(f"--timezone takes a name such as Europe/Paris, not {self.timezone!r}.") from error

    @classmethod
    def from_flags(cls, column: Iterable[str] = (), separator: str | None = None, **flags: Any) -> "ReadOptions":
        """The options as typed on a command line, where each `column` is OURS=THEIRS."""
        columns = {}
        for pair in column:
            ours, equals, theirs = pair.partition("=")
            if not (ours.strip() and equals):
                raise InvalidInput(f"--column takes OURS=THEIRS, such as user=employee, not {pair!r}.")
            columns[ours.strip().lower()] = theirs.strip()
        return cls(columns=columns, separator="\t" if separator in ("tab", r"\t") else separator, **flags)

    def zone(self) -> tzinfo:
        return ZoneInfo(self.timezone) if self.timezone else UTC
