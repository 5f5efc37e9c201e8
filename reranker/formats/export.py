"""Events to a file that reads back as the same events."""

import csv
from collections.abc import Iterable
from typing import Any, Literal, TextIO

import msgspec

from reranker.core.events import Event, encode_event
from reranker.formats.cells import to_cell
from reranker.formats.fields import FIELDS


def write_events(events: Iterable[Event], stream: TextIO, format: Literal["jsonl", "csv"] = "jsonl") -> int:
    """Says how many were written. Open a file with `encoding="utf-8", newline=""`."""
    table = csv.DictWriter(stream, FIELDS)
    if format == "csv":
        stream.write("\ufeff")  # Without it, Excel reads UTF-8 as the local code page.
        table.writeheader()
    count = 0
    for event in events:
        if format == "csv":
            table.writerow({field: _cell(value) for field, value in msgspec.to_builtins(event).items()})
        else:
            stream.write(encode_event(event).decode() + "\n")
        count += 1
    return count


def _cell(value: Any) -> str:
    return to_cell(value if isinstance(value, str) else msgspec.json.encode(value).decode())
