"""Documents from a file."""

import math
from collections.abc import Iterator, Mapping
from datetime import time
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from reranker.core.documents import Document
from reranker.core.events import Name
from reranker.formats.fields import about
from reranker.formats.json_records import Record
from reranker.formats.metarank import is_metarank, metarank_document
from reranker.formats.names import Names, no_column, plain
from reranker.formats.options import ReadOptions
from reranker.formats.problems import BAD_DATA, Ambiguous, Fatal, Place, Problem, quoted
from reranker.formats.sources import Source
from reranker.formats.tables import Row, says_total
from reranker.formats.values import SPREADSHEET_DAYS, as_text, is_missing

ALIASES = {"id": ("doc_id", "document_id"), "title": (), "body": ("text", "content", "contents")}
_PROSE_NAMES = {"description", "summary", "abstract", "overview", "bodytext", "fulltext", "article", "html"}
_PROSE_LENGTH = 300  # Characters. A longer cell is no label.


def read_documents(
    path: Path, options: ReadOptions, kinds: Mapping[str, object] | None = None, body_field: str = "body"
) -> Iterator[Document]:
    """The documents of a file.

    `kinds` is the `metadata` setting: text in the fields that it calls "number" or "date" is read as such.
    Bad rows are raised together, after good ones may have been given: store nothing until the end.
    """
    kinds = {"date": "date"} if kinds is None else kinds
    names = Names(dict.fromkeys(kinds, ()) | ALIASES, options.columns)
    source = Source(Path(path), options, names.known)
    reader = _DocumentReader(names, source, kinds, body_field)
    for place, item in source:
        try:
            for record in source.records(item):
                yield from reader.read(record, place)
        except BAD_DATA as error:
            source.problems.add(place, error)
    if problem := names.unseen_column():
        source.problems.add("to its end", problem)
    if reader.lost_text and not reader.has_body and names.unsettled(["body"], ()):
        source.problems.add(*reader.lost_text)
    source.problems.raise_any()
    yield from reader.items.values()


class _DocumentReader:
    def __init__(self, names: Names, source: Source, kinds: Mapping[str, object], body_field: str) -> None:
        self.items: dict[str, Document] = {}  # Metarank's, which later events may add to.
        self.has_body = False
        self.lost_text: tuple[Place, Fatal] | None = None  # The first prose that no search would find.
        self._names, self._source, self._kinds = names, source, kinds
        self._bodies = {"body", body_field, body_field.partition(".")[0]}
        self._keys = lru_cache(1024)(self._keys_of_shape)

    def read(self, record: Record, place: Place) -> list[Document]:
        if isinstance(record.get("_source"), dict):
            record = {"id": record.get("_id")} | record["_source"]
            if record["id"] is None:  # A `_bulk` action need not give one.
                del record["id"]
        if not is_metarank(record):
            return [self._document(record, place)]
        if fields := metarank_document(record):
            item = self._document(fields, place)
            self.items.setdefault(item["id"], {}).update(item)
        return []

    def _document(self, record: Record, place: Place) -> Document:
        keys = self._keys(tuple(record), isinstance(record, Row))
        document = {}
        for field, key in keys.items():
            try:
                if record[key] not in (None, "") and (value := self._value(field, key, record[key])) is not None:
                    document[field] = value
            except BAD_DATA as error:
                raise about(field, record[key], error) from error
        if "id" not in document:
            raise ValueError("no value for `id`")
        if isinstance(record, Row) and says_total(document["id"]) and not document.keys() & {"title", "body"}:
            raise ValueError(f"{quoted(document['id'])} looks like a row of totals: remove it")
        self.has_body = self.has_body or not self._bodies.isdisjoint(keys)
        if not (self.has_body or self.lost_text) and any(map(self._is_prose, document.items())):
            self.lost_text = place, no_column("body", record)
        msgspec.json.encode(document)  # Raises on text that could not be stored.
        return document

    def _is_prose(self, member: tuple[str, Any]) -> bool:
        field, value = member
        if field in ("id", "title") or field in self._kinds:
            return False
        if isinstance(value, dict | list):
            return any(map(self._is_prose, value.items() if isinstance(value, dict) else ((field, v) for v in value)))
        return isinstance(value, str) and (len(value) > _PROSE_LENGTH or plain(field) in _PROSE_NAMES)

    def _keys_of_shape(self, shape: tuple[str, ...], is_row: bool) -> dict[str, str]:
        """The key of each field, metadata included. A column's case means nothing, but a JSON member's does."""
        keys = self._names.match(shape)
        self._names.check_spelling(self._names.unknown(shape), self._names.unsettled(ALIASES, keys))
        if is_row and "id" not in keys:
            raise no_column("id", shape, required=True)
        if "id" not in keys:
            raise Problem(f"no `id` among {quoted(list(shape))}", "Pass --column id=THEIRS")
        others = {key.lower() if is_row else key: key for key in shape if key not in keys.values()}
        return keys | {field: key for field, key in others.items() if field not in keys and field not in ALIASES}

    def _value(self, field: str, key: str, value: Any) -> Any:
        if field == "id":
            return _as_id(value)
        if field in ALIASES:
            return _as_prose(value)
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError("is not a finite number")
        kind = self._kinds.get(field)
        if kind == "date" and type(value) in (int, float) and int(value) in SPREADSHEET_DAYS:
            value = str(value)
        if kind not in ("number", "date") or not isinstance(value, str):
            return value
        if is_missing(value):
            return None
        notation = self._source.notation(key)
        try:
            if kind == "number":
                return notation.number(value)
            written = notation.written_time(value)
            if written.time() == time() and not written.tzinfo:
                return written.date().isoformat()
            return notation.time(value).isoformat().replace("+00:00", "Z")
        except Ambiguous:
            raise
        except BAD_DATA:
            return value  # Such as "Spring 2019": still worth showing, and no reason to refuse a document.


def _as_id(value: Any) -> str:
    id = as_text(value)
    try:
        msgspec.convert(id, Name)
    except msgspec.ValidationError as error:
        raise ValueError(f"is not valid: {error}") from error
    return id


def _as_prose(value: Any) -> str:
    """A title may be 1984, and a body a list of paragraphs."""
    parts = value if isinstance(value, list) else [value]
    if not all(type(part) in (str, int, float) for part in parts):
        raise ValueError("is not text")
    return "\n".join(map(str, parts))
