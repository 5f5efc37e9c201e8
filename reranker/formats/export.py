"""Writes events to a file that imports as the same events, and in which no spreadsheet finds a formula."""

import csv
import re
from collections.abc import Iterable
from typing import Any, Literal, TextIO

import msgspec

from reranker.core.events import Event, encode_event
from reranker.formats.fields import FIELDS

_NULLS = ("", "NULL", r"\N")  # As databases write a missing value.
_FORMULA_SIGNS = "=+-@＝＋－＠"
# A spreadsheet that expects another separator starts a new cell, or row, in the middle of ours.
_BREAK, _BEFORE_FORMULA = r"([;\t\r\n])", rf"""(?=['" ]*+[{re.escape(_FORMULA_SIGNS)}])"""
_UNMARKED_BREAK = re.compile(_BREAK + _BEFORE_FORMULA)
_MARKED_BREAK = re.compile(_BREAK + "'" + _BEFORE_FORMULA)


def write_events(events: Iterable[Event], stream: TextIO, format: Literal["jsonl", "csv"] = "jsonl") -> int:
    """Write the events to a UTF-8 stream, and return how many there were."""
    table, count = csv.DictWriter(stream, FIELDS), 0
    if format == "csv":
        stream.write("\ufeff")  # Without it, Excel reads UTF-8 as the local code page.
        table.writeheader()
    for event in events:
        if format == "csv":
            table.writerow({field: to_cell(value) for field, value in msgspec.to_builtins(event).items()})
        else:
            stream.write(encode_event(event).decode() + "\n")
        count += 1
    return count


def to_cell(value: Any) -> str:
    """Escape a value with apostrophes, the spreadsheets' own mark for text. Anything but text is written as JSON."""
    text = _UNMARKED_BREAK.sub(r"\1'", value if isinstance(value, str) else msgspec.json.encode(value).decode())
    return "'" + text if _needs_mark(text) else text


def from_cell(cell: str) -> str | None:
    """Undo `to_cell`. An unmarked cell is trimmed, and gives None if it stands for a missing value."""
    if cell.startswith("'") and _needs_mark(cell):
        text = cell[1:]
    elif (text := cell.strip()) in _NULLS:
        return None
    return _MARKED_BREAK.sub(r"\1", text) if "'" in text else text


def _needs_mark(text: str) -> bool:
    """Whether text would be misread. Leading apostrophes don't count: 'tis keeps its own, and '=1 gains a second."""
    rest = text.lstrip("'")
    return rest in _NULLS or rest != rest.strip() or rest.lstrip("'\" ").startswith(tuple(_FORMULA_SIGNS))
