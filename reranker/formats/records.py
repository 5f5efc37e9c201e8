"""A file's records, whatever its format, each with the place where it starts."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from reranker.core.errors import InvalidInput
from reranker.formats.cells import from_cell
from reranker.formats.names import plain
from reranker.formats.options import ReadOptions
from reranker.formats.problems import BAD_DATA, Fatal, Place, Problem, Problems, quoted
from reranker.formats.values import Notation

MAX_RECORD_LENGTH = 64 * 2**20
HEADER_WITHIN = 50  # Lines.
SEPARATORS = ",\t;|"

Record = dict[str, Any]
Records = Iterator[tuple[Place, Any]]

_CHUNK = 2**16
_GAP = re.compile(r"[\s,]*")
_JSON = json.JSONDecoder()


class Row(dict[str, str | None]):
    """A record from a table: its keys are those of every other row, and its values have no types."""


class Source:
    """One file. Its items, which `unpack` opens, are rows, lines of JSON as text, or 1-tuples of decoded JSON."""

    def __init__(self, path: Path, options: ReadOptions, known: Collection[str]) -> None:
        self.problems = Problems(path)
        self.usual_mark: str | None = "point"
        self._path, self._options, self._known = path, options, known
        self._suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
        self._notations: dict[str, Notation] = {}

    def __iter__(self) -> Records:
        try:
            with self._open() as text:
                yield from self._records(text)
        except UnicodeError as error:
            remedy = "Pass --encoding, such as cp1252. Save a workbook as CSV first"
            self.problems.add(self._undecodable_line(), Fatal(_not_text(error), remedy))
        except (OSError, EOFError, zlib.error) as error:
            raise InvalidInput(f"Cannot read {self._path}: {getattr(error, 'strerror', None) or error}.") from error

    def notation(self, key: str) -> Notation:
        if key not in self._notations:
            self._notations[key] = Notation(self._options, partial(self._column, key))
        return self._notations[key]

    @contextmanager
    def _open(self, errors: str = "strict") -> Iterator[io.TextIOWrapper]:
        with gzip.open(self._path) if ".gz" in self._suffixes else self._path.open("rb") as raw:
            encoding = self._options.encoding or json.detect_encoding(raw.peek(4))
            with io.TextIOWrapper(raw, encoding, errors, newline="") as text:
                yield text

    def _undecodable_line(self) -> Place:
        """Text is decoded a block at a time, so the error itself does not know."""
        if self._path.is_file():
            with suppress(UnicodeError, OSError, EOFError, zlib.error), self._open("replace") as text:
                for number, line in enumerate(text, 1):
                    if "\N{REPLACEMENT CHARACTER}" in line:
                        return number
        return "as text"

    def _records(self, text: io.TextIOWrapper) -> Records:
        start = text.read(_CHUNK).removeprefix("\ufeff")
        is_json = start.lstrip().startswith(("{", "[")) or {".json", ".jsonl", ".ndjson"} & self._suffixes
        if is_json and not {".csv", ".tsv"} & self._suffixes:
            return json_records(start, text, self.problems)
        return self._rows(_lines(start, text))

    def _rows(self, lines: Iterator[str]) -> Records:
        head = list(islice(lines, HEADER_WITHIN))
        if not "".join(head).strip():
            return
        csv.field_size_limit(MAX_RECORD_LENGTH)
        above, separator, header = _find_header(head, self._options.separator or SEPARATORS, self._known)
        if separator == ";":  # The separator of those who write decimal commas.
            self.usual_mark = None
        names = [name.casefold() for name in header if name]
        if twice := [name for name in names if names.count(name) > 1]:
            self.problems.add(above + 1, Fatal(f"two columns are called {quoted(twice[0])}", "Rename one"))
        reader = csv.reader(chain(head[above + 1 :], lines), delimiter=separator, skipinitialspace=True, strict=True)
        while True:
            line = above + 2 + reader.line_num
            try:
                cells = [from_cell(cell) if cell else None for cell in next(reader)]
            except StopIteration:
                return
            except csv.Error as error:
                self.problems.add(line, Problem(f"bad quoting ({error})", 'Write a " in a quoted value as ""'))
                continue
            if any(cells[len(header) :]) or (len(cells) == 1 < len(header) and cells[0]):
                remedy = f"Quote any value that holds {separator!r}, or pass --separator"
                self.problems.add(line, Problem(f"{len(header)} columns, but {len(cells)} in this row", remedy))
            elif any(cells) and cells[: len(header)] != header:  # Joined files repeat their header.
                cells += [None] * (len(header) - len(cells))
                yield line, Row((name, cell) for name, cell in zip(header, cells, strict=False) if name)

    def _column(self, key: str) -> Iterator[str]:
        """The texts under one key, from a second reading. A pipe has only one."""
        if not self._path.is_file():
            return
        for _, item in Source(self._path, self._options, self._known):
            with suppress(*BAD_DATA):
                yield from (value for record in unpack(item) if isinstance(value := record.get(key), str))


def json_records(start: str, rest: io.TextIOBase, problems: Problems) -> Records:
    """Lines are left as text, so that the caller can try a typed decoder on them."""
    if start.lstrip().startswith("[") or _first_value_spans_lines(start.lstrip()):
        return _json_values(start, rest, problems)
    return enumerate(_lines(start, rest), 1)


def unpack(item: Any, nan_is_null: bool = True) -> list[Record]:
    """The records in what a `Source` gave: none in a blank line, and one for each hit in a cluster's reply."""
    if isinstance(item, Row):
        return [item]
    if isinstance(item, str):
        if not item.strip():
            return []
        try:
            item = (_JSON.decode(item.rstrip().removesuffix(",")),)
        except json.JSONDecodeError as error:
            raise ValueError(_not_json(error)) from error
    (value,) = item
    is_reply = isinstance(value, dict) and isinstance(value.get("hits"), dict) and "hits" in value["hits"]
    records = value["hits"]["hits"] if is_reply else [value]
    if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
        raise ValueError(f"{quoted(value)} is not a JSON object")
    if nan_is_null:  # As dataframes write a missing value. Only NaN differs from itself.
        return [{key: value if value == value else None for key, value in record.items()} for record in records]
    return records


def _first_value_spans_lines(text: str) -> bool:
    try:
        end = _JSON.raw_decode(text)[1]
    except json.JSONDecodeError as error:
        end = error.pos
    except BAD_DATA:
        return False
    return "\n" in text[:end].rstrip()


def _lines(start: str, rest: io.TextIOBase) -> Iterator[str]:
    return chain(io.StringIO(start + rest.readline(), newline=""), rest)


def _json_values(buffer: str, rest: io.TextIOBase, problems: Problems) -> Records:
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
            if pending < MAX_RECORD_LENGTH and (more := rest.read(max(_CHUNK, pending))):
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


def _find_header(lines: Iterable[str], separators: str, known: Collection[str]) -> tuple[int, str, list[str | None]]:
    """The first line, and the separator, that give the most names we know. Lines above it are titles."""

    def merit(candidate: tuple[int, str, list[str | None]]) -> tuple[int, int]:
        names = [plain(cell) for cell in candidate[2] if cell]
        return len({name for name in names if name in known}), len(names)

    candidates = [
        (index, separator, list(map(from_cell, cells)))
        for index, line in enumerate(lines)
        for separator in separators
        for cells in csv.reader([line[:_CHUNK]], delimiter=separator, skipinitialspace=True)
    ]
    above, separator, header = max(candidates, key=merit)
    while header and not header[-1]:
        header.pop()
    return above, separator, header


def _not_text(error: UnicodeError) -> str:
    if isinstance(error, UnicodeDecodeError):
        return f"{error.object[max(error.start - 20, 0) : error.end + 20]!r} is not {error.encoding}"
    return str(error)
