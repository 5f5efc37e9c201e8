"""A file's records, whatever its format, each with the place where it starts."""

import gzip
import io
import json
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from reranker.core.errors import InvalidInput
from reranker.formats.json_records import CHUNK, Bulk, Items, Record, decode, json_items, lines, records_in
from reranker.formats.notes import Notes
from reranker.formats.options import ReadOptions
from reranker.formats.problems import BAD_DATA, Fatal, Place, Problems
from reranker.formats.tables import Row, Tables
from reranker.formats.values import Notation

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Source:
    """One file. Iterating gives its items, and `records` opens each. `known` is as for `Tables`."""

    def __init__(self, path: Path, options: ReadOptions, known: Collection[str], notes: Notes | None = None) -> None:
        self.problems = Problems(path)
        self._path, self._options, self._known = path, options, known
        self._suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
        self._tables = Tables(known, self.problems, notes or Notes())
        self._bulk = Bulk()
        self._notations: dict[str, Notation] = {}

    def __iter__(self) -> Items:
        try:
            with self._open() as file:
                yield from self._items(file)
        except UnicodeError as error:
            remedy = "Save it as UTF-8, or pass --encoding, such as cp1252"
            self.problems.add(self._undecodable_line(), Fatal(_not_text(error), remedy))
        except (OSError, EOFError, zlib.error) as error:
            raise InvalidInput(f"Cannot read {self._path}: {getattr(error, 'strerror', None) or error}.") from error

    def records(self, item: Any) -> list[Record]:
        """None for a blank line, and one for each hit in a cluster's reply."""
        if isinstance(item, Row):
            return [item]
        if isinstance(item, str) and not item.strip():
            return []
        value = decode(item.rstrip().removesuffix(",")) if isinstance(item, str) else item[0]
        # Dataframes write a missing value as NaN, which alone differs from itself.
        found = ({key: v if v == v else None for key, v in record.items()} for record in records_in(value))
        return [joined for record in found for joined in self._bulk.join(record)]

    def notation(self, key: str) -> Notation:
        """How the column or member of this name writes numbers and dates."""
        if key not in self._notations:
            # Semicolons are the separator of those who write decimal commas.
            usual_mark = None if self._tables.separator == ";" else "point"
            self._notations[key] = Notation(self._options, partial(self._column, key), usual_mark)
        return self._notations[key]

    def _open(self) -> Any:
        return gzip.open(self._path) if ".gz" in self._suffixes else self._path.open("rb")

    def _text(self, file: Any, errors: str = "strict") -> io.TextIOWrapper:
        return io.TextIOWrapper(file, self._options.encoding or json.detect_encoding(file.peek(4)), errors, newline="")

    def _items(self, file: Any) -> Items:
        if file.peek(4).startswith(_WORKBOOK_SIGNATURES):
            return self._tables.workbook(file)
        if file.peek(5).startswith(b"PAR1\x15"):
            return self._tables.parquet(file)
        text = self._text(file)
        start = text.read(CHUNK).removeprefix("\ufeff")
        is_json = start.lstrip().startswith(("{", "[")) or {".json", ".jsonl", ".ndjson"} & self._suffixes
        if is_json and not {".csv", ".tsv"} & self._suffixes:
            return json_items(start, text, self.problems)
        return self._tables.delimited(lines(start, text), self._options.separator)

    def _undecodable_line(self) -> Place:
        """Text is decoded a block at a time, so the error itself does not know."""
        if self._path.is_file():
            with suppress(UnicodeError, OSError, EOFError, zlib.error), self._open() as file:
                for number, line in enumerate(self._text(file, "replace"), 1):
                    if "\N{REPLACEMENT CHARACTER}" in line:
                        return number
        return "as text"

    def _column(self, key: str) -> Iterator[str]:
        """The texts under one key, from a second reading. A pipe has only one."""
        again = Source(self._path, self._options, self._known)
        for _, item in again if self._path.is_file() else ():
            with suppress(*BAD_DATA):
                yield from (value for record in again.records(item) if isinstance(value := record.get(key), str))


def _not_text(error: UnicodeError) -> str:
    if isinstance(error, UnicodeDecodeError):
        return f"{error.object[max(error.start - 20, 0) : error.end + 20]!r} is not {error.encoding}"
    return str(error)
