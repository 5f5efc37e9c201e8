"""Records from JSON: one a line, an array, a cluster's reply to a search, or the body of a `_bulk` request."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from reranker.formats.problems import BAD_DATA, Fatal, Place, Problems, quoted

MAX_RECORD_LENGTH = 64 * 2**20
CHUNK = 2**16

Record = dict[str, Any]
Items = Iterator[tuple[Place, Any]]  # Each is a record, or a line of JSON that has yet to be decoded.

_GAP = re.compile(r"[\s,]*")
_JSON = json.JSONDecoder()
_BULK_ACTIONS = {"index", "create", "update", "delete"}


def json_items(start: str, rest: io.TextIOBase, problems: Problems) -> Items:
    """Lines are left as text, so that the caller can try a typed decoder on them. Other values come as 1-tuples."""
    if start.lstrip().startswith("[") or _first_value_spans_lines(start.lstrip()):
        return _values(start, rest, problems)
    return enumerate(lines(start, rest), 1)


def lines(start: str, rest: io.TextIOBase) -> Iterator[str]:
    """The lines of a text whose start has been read already."""
    return chain(io.StringIO(start + rest.readline(), newline=""), rest)


def decode(text: str) -> Any:
    try:
        return _JSON.decode(text)
    except json.JSONDecodeError as error:
        raise ValueError(_not_json(error)) from error


def records_in(value: Any) -> list[Record]:
    """The value itself, or each hit if it is a cluster's reply."""
    is_reply = isinstance(value, dict) and isinstance(value.get("hits"), dict) and "hits" in value["hits"]
    records = value["hits"]["hits"] if is_reply else [value]
    if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
        raise ValueError(f"{quoted(value)} is not a JSON object")
    return records


class Bulk:
    """Joins each action of a `_bulk` body to the record after it, in the form of a hit."""

    def __init__(self) -> None:
        self._action: Record | None = None

    def join(self, record: Record) -> list[Record]:
        if len(record) == 1 and record.keys() <= _BULK_ACTIONS:
            [(name, details)] = record.items()
            if isinstance(details, dict):
                if name in ("update", "delete"):
                    raise Fatal(f"only `index` and `create` can be read from a `_bulk` file, not `{name}`")
                self._action = details
                return []
        action, self._action = self._action, None
        return [record if action is None else {"_id": action.get("_id"), "_source": record}]


def _first_value_spans_lines(text: str) -> bool:
    try:
        end = _JSON.raw_decode(text)[1]
    except json.JSONDecodeError as error:
        end = error.pos
    except BAD_DATA:
        return False
    return "\n" in text[:end].rstrip()


def _values(buffer: str, rest: io.TextIOBase, problems: Problems) -> Items:
    """The items of arrays, and objects that span lines, holding little more than one in memory."""
    at, line, item, in_array = 0, 1, 0, False
    while True:
        start = _GAP.match(buffer, at).end()  # type: ignore[union-attr]
        line, at = line + buffer.count("\n", at, start), start
        if buffer.startswith("]" if in_array else "[", at):
            at, in_array = at + 1, not in_array
            continue
        try:
            value, end = _JSON.raw_decode(buffer, at)
        except json.JSONDecodeError as error:
            pending = len(buffer) - at
            if pending < MAX_RECORD_LENGTH and (more := rest.read(max(CHUNK, pending))):
                buffer, at = buffer[at:] + more, 0
                continue
            if pending or in_array:
                cause = _not_json(error) if pending else "the array is not closed"
                problems.add(line + buffer.count("\n", at, error.pos), Fatal(cause))
            return
        except BAD_DATA as error:
            problems.add(line, error)
            return
        yield f"line {line}, index {item}" if in_array else line, (value,)
        line, at, item = line + buffer.count("\n", at, end), end, item + 1


def _not_json(error: json.JSONDecodeError) -> str:
    near = error.doc[max(error.pos - 20, 0) : error.pos + 20]
    return f"not valid JSON ({error.msg.removesuffix(' at')}) near {quoted(near)}"
