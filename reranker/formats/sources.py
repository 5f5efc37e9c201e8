"""Where records come from: a file in any of its formats, a request's body, or a cluster."""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from reranker.core.errors import InvalidInput
from reranker.formats import tables
from reranker.formats.fields import read_field
from reranker.formats.json_records import CHUNK, Item, Items, Record, decode_records, file_items, lines
from reranker.formats.names import Names
from reranker.formats.options import Notes, ReadOptions
from reranker.formats.problems import BAD_DATA, Fatal, Place, Problems
from reranker.formats.values import Notation

T = TypeVar("T")

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_SIGNATURE = b"PAR1\x15"


class Source:
    """What every reader needs to know about its input. All the values of this one are written in one notation."""

    def __init__(self, names: Names, notation: Notation, notes: Notes | None, path: Path | None = None) -> None:
        self.names, self.options, self.notes = names, notation.options, notes or Notes()
        self.problems = Problems(path)
        self.place: Place = 1  # Of the record that is being read.
        self._notation = notation

    def read(
        self, items: Items, convert: Callable[[Record], Iterable[T]], shortcut: Callable[[str], T | None] | None = None
    ) -> Iterator[T]:
        """Convert each record, and raise all the problems together at the end. `shortcut` is tried on JSON first."""
        for self.place, item in items:
            if shortcut and type(item) is str and (converted := shortcut(item)) is not None:
                yield converted
                continue
            try:
                for record in self._records(item):
                    yield from convert(record)
            except BAD_DATA as error:
                self.problems.add(self.place, error)
        if problem := self.names.unseen_column(self.notes.columns):
            self.problems.add("to its end", problem)
        self.problems.raise_any()

    def notation(self, column: str) -> Notation:
        """How the column or member of this name writes numbers and dates."""
        return self._notation

    def value(self, field: str, written: Any, column: str) -> Any:
        """Read a value from one of their columns as one of our fields. An error names the column."""
        return read_field(field, written, self.notation(column), label=column)

    def leave_out(self, reason: str) -> list[Any]:
        """Count a record that gives no event. Returns an empty list, for a reader to return in turn."""
        self.notes.left_out[reason] += 1
        return []

    def _records(self, item: Item) -> list[Record]:
        if isinstance(item, Exception):
            raise item
        return decode_records(item) if isinstance(item, str) else [item]


class File(Source):
    """A file. Each of its columns has a notation of its own, and its JSON may be looser than a request's."""

    def __init__(self, path: Path, names: Names, options: ReadOptions, notes: Notes | None) -> None:
        super().__init__(names, Notation(options), notes, path)
        self._path, self._suffixes = path, {suffix.lower() for suffix in path.suffixes[-2:]}
        self._separator: str | None = None
        self._notations: dict[str, Notation] = {}
        self._bulk_action: Record | None = None

    def items(self) -> Items:
        try:
            with self._open() as file:
                yield from self._split(file)
        except UnicodeError as error:
            remedy = "Save it as UTF-8, or pass --encoding, such as cp1252"
            yield self._undecodable_line(), Fatal(f"it is not {getattr(error, 'encoding', 'readable')} text", remedy)
        except (OSError, EOFError, zlib.error) as error:
            raise InvalidInput(f"Cannot read {self._path}: {getattr(error, 'strerror', None) or error}.") from error

    def notation(self, column: str) -> Notation:
        if column not in self._notations:
            # Those who separate cells by semicolons usually write decimal commas.
            usual_mark = None if self._separator == ";" else "point"
            self._notations[column] = Notation(self.options, partial(self._texts_of, column), usual_mark)
        return self._notations[column]

    def _open(self) -> Any:
        return gzip.open(self._path) if ".gz" in self._suffixes else self._path.open("rb")

    def _text(self, file: Any, errors: str = "strict") -> io.TextIOWrapper:
        return io.TextIOWrapper(file, self.options.encoding or json.detect_encoding(file.peek(4)), errors, newline="")

    def _split(self, file: Any) -> Items:
        if file.peek(4).startswith(_WORKBOOK_SIGNATURES):
            return tables.workbook_rows(file, self.names.known, self.notes)
        if file.peek(5).startswith(_PARQUET_SIGNATURE):
            return tables.parquet_rows(file)
        text = self._text(file)
        start = text.read(CHUNK).removeprefix("\ufeff")
        is_json = start.lstrip().startswith(("{", "[")) or {".json", ".jsonl", ".ndjson"} & self._suffixes
        if is_json and not {".csv", ".tsv"} & self._suffixes:
            return file_items(start, text)
        self._separator, rows = tables.delimited_rows(lines(start, text), self.names.known, self.options.separator)
        return rows

    def _records(self, item: Item) -> list[Record]:
        """Also allow a comma after a line, NaN for a missing value, and the actions of a `_bulk` body."""
        if not isinstance(item, str):
            return super()._records(item)
        records = []
        for record in decode_records(item.rstrip().removesuffix(",")):
            match [*record.items()] if len(record) == 1 else None:
                case [("index" | "create", dict(details))]:
                    self._bulk_action = details
                case [("update" | "delete" as action, dict())]:
                    raise Fatal(f"only `index` and `create` can be read from a `_bulk` file, not `{action}`")
                case _:
                    record = {key: None if value != value else value for key, value in record.items()}
                    before, self._bulk_action = self._bulk_action, None
                    records.append(record if before is None else {"_id": before.get("_id"), "_source": record})
        return records

    def _undecodable_line(self) -> Place:
        """Find the first line that does not decode. The error can't tell, since text is decoded a block at a time."""
        if self._path.is_file():
            with suppress(UnicodeError, OSError, EOFError, zlib.error), self._open() as file:
                for number, line in enumerate(self._text(file, "replace"), 1):
                    if "\N{REPLACEMENT CHARACTER}" in line:
                        return number
        return "as text"

    def _texts_of(self, column: str) -> Iterator[str]:
        """Read the file again for the texts of one column. A pipe can't be read again, so it gives none."""
        again = File(self._path, self.names, self.options, None)
        for _, item in again.items() if self._path.is_file() else ():
            with suppress(*BAD_DATA):
                yield from (value for record in again._records(item) if isinstance(value := record.get(column), str))
