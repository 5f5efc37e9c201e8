"""Splits JSON into records: one a line, the items of an array, or the hits of a cluster's reply."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec

from reranker.formats.problems import BAD_DATA, Fatal, Place, quoted

MAX_RECORD_LENGTH = 64 * 2**20  # Characters.
CHUNK = 2**16

Record = dict[str, Any]
# A table's row, an error, or the text of a JSON value. That is left undecoded so that a typed decoder can try it first.
Item = Record | Exception | str
Items = Iterable[tuple[Place, Item]]

_GAP = re.compile(r"[\s,]*")
_JSON = json.JSONDecoder()  # Unlike msgspec, it takes NaN, which dataframes write for a missing value.


def file_items(start: str, rest: io.TextIOBase) -> Items:
    """Split a file of JSON, whose start has been read already."""
    if start.lstrip().startswith("[") or _first_value_spans_lines(start):
        return _stream_values(start, rest)
    return enumerate(lines(start, rest), 1)


def body_items(text: str) -> Items:
    """Split a request's body: one value, one value a line, or an array."""
    if not text.lstrip().startswith("["):
        return [(1, text)] if _first_value_spans_lines(text) else enumerate(text.split("\n"), 1)
    try:
        values = msgspec.json.decode(text, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        return [(1, error if isinstance(error, RecursionError) else ValueError(f"not valid JSON ({error})"))]
    return ((f"index {index}", bytes(value).decode()) for index, value in enumerate(values))


def lines(start: str, rest: io.TextIOBase) -> Iterator[str]:
    """The lines of a text whose start has been read already."""
    return chain(io.StringIO(start + rest.readline(), newline=""), rest)


def decode_records(text: str) -> list[Record]:
    """Decode one item. A blank line gives no record, and a cluster's reply gives one for each hit."""
    if not text.strip():
        return []
    try:
        value = _JSON.decode(text)
    except json.JSONDecodeError as error:
        raise ValueError(_not_json(error)) from error
    match value:
        case {"hits": {"hits": list(hits)}} if all(isinstance(hit, dict) for hit in hits):
            return hits
        case dict():
            return [value]
    raise ValueError(f"{quoted(value)} is not a JSON object")


def _first_value_spans_lines(text: str) -> bool:
    text = text.lstrip()
    try:
        end = _JSON.raw_decode(text)[1]
    except BAD_DATA as error:
        end = getattr(error, "pos", 0)
    return "\n" in text[:end].rstrip()


def _stream_values(buffer: str, rest: io.TextIOBase) -> Items:
    """Yield the items of arrays, and objects that span lines, holding little more than one in memory."""
    at, line, index, in_array = 0, 1, 0, False
    while True:
        start = _GAP.match(buffer, at).end()  # type: ignore[union-attr]
        line, at = line + buffer.count("\n", at, start), start
        if buffer.startswith("]" if in_array else "[", at):
            at, in_array = at + 1, not in_array
            continue
        try:
            end = _JSON.raw_decode(buffer, at)[1]
        except json.JSONDecodeError as error:
            pending = len(buffer) - at
            if pending < MAX_RECORD_LENGTH and (more := rest.read(max(CHUNK, pending))):
                buffer, at = buffer[at:] + more, 0
                continue
            if pending or in_array:
                cause = _not_json(error) if pending else "the array is not closed"
                yield line + buffer.count("\n", at, error.pos), Fatal(cause)
            return
        except BAD_DATA as error:
            yield line, error
            return
        yield f"line {line}, index {index}" if in_array else line, buffer[at:end]
        line, at, index = line + buffer.count("\n", at, end), end, index + 1


def _not_json(error: json.JSONDecodeError) -> str:
    near = error.doc[max(error.pos - 20, 0) : error.pos + 20]
    return f"not valid JSON ({error.msg.removesuffix(' at')}) near {quoted(near)}"
