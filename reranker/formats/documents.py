"""Reads documents from a file."""

import math
from collections.abc import Iterator, Mapping
from datetime import time
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from reranker.core.documents import Document
from reranker.core.events import Name
from reranker.formats.fields import naming_the_field
from reranker.formats.json_records import Record
from reranker.formats.metarank import is_metarank, metarank_document
from reranker.formats.names import Names, no_column, plain
from reranker.formats.options import Notes, ReadOptions
from reranker.formats.problems import BAD_DATA, Ambiguous, Fatal, Place, Problem, quoted
from reranker.formats.sources import File
from reranker.formats.tables import Row, says_total
from reranker.formats.values import SPREADSHEET_DAYS, Notation, as_string, is_missing

ALIASES = {"id": ("doc_id", "document_id"), "title": (), "body": ("text", "content", "contents")}
_PROSE_NAMES = {"description", "summary", "abstract", "overview", "bodytext", "fulltext", "article", "html"}
_PROSE_LENGTH = 300  # Characters. Anything longer is too long to be a label.


def read_documents(
    path: Path,
    options: ReadOptions,
    kinds: Mapping[str, object] = {"date": "date"},
    body_field: str = "body",
    notes: Notes | None = None,
) -> Iterator[Document]:
    """Read the documents of a file.

    `kinds` is the `metadata` setting: text in the fields that it calls "number" or "date" is read as such.
    Bad rows are raised together after the good ones have been yielded, so store nothing until the end.
    """
    names = Names(dict.fromkeys(kinds, ()) | ALIASES, options.columns)
    file = File(Path(path), names, options, notes)
    reader = _DocumentReader(file, kinds, body_field)
    yield from file.read(file.items(), reader.read)
    if reader.unsearchable_text and not reader.has_body and names.unsettled(["body"], ()):
        file.problems.add(*reader.unsearchable_text)
    yield from reader.metarank_items.values()


class _DocumentReader:
    def __init__(self, file: File, kinds: Mapping[str, object], body_field: str) -> None:
        self.metarank_items: dict[str, Document] = {}  # Held to the end, since later events may add to them.
        self.has_body = False
        self.unsearchable_text: tuple[Place, Fatal] | None = None  # The first prose outside a title or body.
        self._file, self._names, self._kinds = file, file.names, kinds
        self._bodies = {"body", body_field, body_field.partition(".")[0]}
        self._keys = lru_cache(1024)(self._keys_of_shape)

    def read(self, record: Record) -> list[Document]:
        if isinstance(record.get("_source"), dict):
            record = ({} if record.get("_id") is None else {"id": record["_id"]}) | record["_source"]
        if not is_metarank(record):
            return [self._document(record)]
        if fields := metarank_document(record):
            item = self._document(fields)
            self.metarank_items.setdefault(item["id"], {}).update(item)
        return []

    def _document(self, record: Record) -> Document:
        keys = self._keys(tuple(record), isinstance(record, Row))
        document = {}
        for field, key in keys.items():
            try:
                if record[key] not in (None, "") and (value := self._value(field, key, record[key])) is not None:
                    document[field] = value
            except BAD_DATA as error:
                raise naming_the_field(field, record[key], error) from error
        if "id" not in document:
            raise ValueError("no value for `id`")
        if isinstance(record, Row) and says_total(document["id"]) and not document.keys() & {"title", "body"}:
            raise ValueError(f"{quoted(document['id'])} looks like a row of totals: remove it")
        self.has_body = self.has_body or not self._bodies.isdisjoint(keys)
        if not (self.has_body or self.unsearchable_text) and self._has_prose("", document):
            self.unsearchable_text = self._file.place, no_column("body", record)
        msgspec.json.encode(document)  # Raises on text that could not be stored.
        return document

    def _has_prose(self, field: str, value: Any) -> bool:
        if field in ("id", "title") or field in self._kinds:
            return False
        if isinstance(value, dict):
            return any(self._has_prose(*member) for member in value.items())
        if isinstance(value, list):
            return any(self._has_prose(field, item) for item in value)
        return isinstance(value, str) and (len(value) > _PROSE_LENGTH or plain(field) in _PROSE_NAMES)

    def _keys_of_shape(self, shape: tuple[str, ...], is_row: bool) -> dict[str, str]:
        """Find the key of each field, metadata included. A column's case means nothing, but a JSON member's does."""
        keys = self._names.match(shape)
        self._names.check_spelling(self._names.unknown(shape), self._names.unsettled(ALIASES, keys))
        if "id" not in keys:
            problem = no_column("id", shape, required=True)
            raise problem if is_row else Problem(str(problem), problem.remedy)  # Other JSON records may have one.
        others = {key.lower() if is_row else key: key for key in shape if key not in keys.values()}
        return keys | {field: key for field, key in others.items() if field not in keys and field not in ALIASES}

    def _value(self, field: str, key: str, value: Any) -> Any:
        if field in ALIASES:
            return _as_id(value) if field == "id" else _as_prose(value)
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError("is not a finite number")
        kind = self._kinds.get(field)
        if kind == "date" and type(value) in (int, float) and int(value) in SPREADSHEET_DAYS:
            value = str(value)
        if kind in ("number", "date") and isinstance(value, str):
            return None if is_missing(value) else _as_metadata(value, kind, self._file.notation(key))
        return value


def _as_metadata(text: str, kind: object, notation: Notation) -> float | str:
    """Read a number, or a date in ISO 8601. Text such as "Spring 2019" is still worth showing, so it is kept."""
    try:
        if kind == "number":
            return notation.number(text)
        written = notation.written_time(text)
        if written.time() == time() and not written.tzinfo:
            return written.date().isoformat()
        return notation.time(text).isoformat().replace("+00:00", "Z")
    except Ambiguous:
        raise
    except BAD_DATA:
        return text


def _as_id(value: Any) -> str:
    try:
        msgspec.convert(as_string(value), Name)
    except msgspec.ValidationError as error:
        raise ValueError(f"is not valid: {error}") from error
    return as_string(value)


def _as_prose(value: Any) -> str:
    """Read a title or body, which may be a number such as 1984, or a list of paragraphs."""
    parts = value if isinstance(value, list) else [value]
    if not all(type(part) in (str, int, float) for part in parts):
        raise ValueError("is not text")
    return "\n".join(map(str, parts))
