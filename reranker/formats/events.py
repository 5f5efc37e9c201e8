"""Events from a file or a request's body: ours, a flat click log's, or UBI's."""

import io
import re
from collections.abc import Callable, Iterator
from datetime import UTC
from functools import cache, lru_cache, reduce
from operator import or_
from pathlib import Path
from typing import Any

import msgspec

from reranker.core.errors import InvalidInput
from reranker.core.events import VISIT_SIGNALS, Event, Search, Visit
from reranker.formats.fields import FIELDS, KINDS, build, read_field
from reranker.formats.names import Names, no_column, plain
from reranker.formats.options import ReadOptions
from reranker.formats.problems import BAD_DATA, Fatal, Problem, Problems, quoted
from reranker.formats.records import Record, Records, Row, Source, json_records, unpack
from reranker.formats.ubi import QUERY_MEMBERS, UbiReader, is_ubi
from reranker.formats.values import EARLIEST, LATEST, Notation

MAX_UNKNOWN_MEMBERS = 5_000  # In one body, as each has to be compared with our names.

ALIASES: dict[str, tuple[str, ...]] = dict.fromkeys(FIELDS, ()) | {
    "type": ("event_type",),
    "id": ("event_id", "visit_id"),
    "time": ("timestamp", "datetime", "ts", "event_time", "created_at"),
    "user": ("user_id", "username", "uid"),
    "task": ("task_id",),
    "query": ("q", "user_query", "query_text", "search_query", "search_term", "search_terms"),
    "search": ("search_id", "query_id"),
    "doc": ("doc_id", "document", "document_id"),
    "dwell": ("dwell_time", "dwell_seconds", "dwell_s"),
    # Columns of flat logs that are no field of ours.
    "date": (),
    "clicked": (),
}
_KINDS: dict[str, type[Event]] = {**KINDS, "click": Visit, "query": Search}
_USUAL_NAMES = Names(ALIASES, {})
_CLOCK = re.compile(r"\d\d?:\d\d")

# Twins of the event types that refuse unknown members, so that a misspelling falls to the careful path.
_TWINS: dict[Any, Any] = {
    msgspec.defstruct(kind.__name__, [], bases=(kind,), tag=tag, forbid_unknown_fields=True): kind
    for tag, kind in KINDS.items()
}
_decode_twin: Callable[[str], Event] = msgspec.json.Decoder(reduce(or_, _TWINS)).decode


def read_events(path: Path, options: ReadOptions) -> Iterator[Event]:
    """Bad rows are raised together, after good ones may have been given: store nothing until the end."""
    if unknown := options.columns.keys() - ALIASES.keys():
        raise InvalidInput(f"--column: events have no field `{min(unknown)}`. They have {', '.join(FIELDS)}.")
    names = Names(ALIASES, options.columns)
    source = Source(Path(path), options, {*names.known, *map(plain, [*QUERY_MEMBERS, "action_name"])})
    return _EventReader(names, options, source).events(iter(source), source.problems)


def parse_events(body: bytes) -> list[Event]:
    """One event, an array or NDJSON. Events of every type come back: who may send which is for the caller."""
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"The body is not UTF-8, at byte {error.start}.") from error
    if not text.strip():
        raise InvalidInput("The body is empty. Send an event, an array of events, or one event a line.")
    if event := _decode_clean(text):
        return [event]
    problems = Problems()
    reader = _EventReader(_USUAL_NAMES, ReadOptions())
    return list(reader.events(json_records(text, io.StringIO(), problems), problems))


def _decode_clean(line: str) -> Event | None:
    """The event, if the line is just as we would write it."""
    try:
        event = _decode_twin(line)
    except (msgspec.DecodeError, *BAD_DATA):
        return None
    time = event.time
    if (time and not (time.tzinfo is UTC and EARLIEST <= time < LATEST)) or getattr(event, "rated_at", None):
        return None
    event.__class__ = _TWINS[type(event)]  # The same slots, so nothing is copied.
    return event


class _EventReader:
    def __init__(self, names: Names, options: ReadOptions, source: Source | None = None) -> None:
        self._names, self._options, self._source = names, options, source
        self._notation: Callable[[str], Notation] = source.notation if source else lambda _: Notation(options)
        self._ubi = UbiReader(options)
        self._unknown_members = 0
        # Records of one file have few shapes, so each shape's names are looked at once.
        self._match = lru_cache(1024)(names.match)
        self._check_names = lru_cache(1024)(self._check_shape)

    def events(self, records: Records, problems: Problems) -> Iterator[Event]:
        unmapped = not self._options.columns
        for place, item in records:
            if unmapped and type(item) is str and (event := _decode_clean(item)) is not None:
                yield event
                continue
            try:
                yield from filter(None, map(self._event, unpack(item, nan_is_null=self._source is not None)))
            except BAD_DATA as error:
                problems.add(place, error)
        if problem := self._names.unseen_column():
            problems.add("to its end", problem)
        problems.raise_any()
        yield from self._ubi.shown()

    def _event(self, record: Record) -> Event | None:
        if isinstance(record.get("_source"), dict):
            record = record["_source"]
        keys = self._match(tuple(record))
        values = {field: record[key] for field, key in keys.items() if record[key] is not None}
        named = values.get("type")
        kind = _KINDS.get(named.strip().lower()) if isinstance(named, str) else None
        if not kind and "doc" not in keys and is_ubi(record):
            return self._ubi.read(record)
        if named and not kind:
            remedy = "If the column means something else, pass --column type="
            raise Problem(f"`type` {quoted(named)} is not one of {', '.join(KINDS)}", remedy)
        if kind is None:
            kind = _implied_kind(keys, values)
        return self._our_event(kind, record, keys, values)

    def _our_event(self, kind: type[Event], record: Record, keys: dict[str, str], values: Record) -> Event | None:
        is_foreign = self._source is not None and (isinstance(record, Row) or not values.get("type"))
        self._check_names(tuple(record), kind, is_foreign)
        date, time = values.get("date"), values.get("time")
        if date and (not time or (isinstance(time, str) and _CLOCK.match(time))):
            values["time"], keys = f"{date} {time}" if time else date, keys | {"time": keys["date"]}
        usual_mark = self._source.usual_mark if self._source else "point"
        fields = {
            field: read_field(field, value, self._notation(keys[field]), usual_mark)
            for field, value in values.items()
            if field in _wanted(kind)
        }
        if fields.pop("clicked", None) is False:
            return None  # A result that was listed and passed over.
        if kind is Search:
            if fields.pop("doc", None):
                raise ValueError("a search cannot have a `doc`: report the visit as an event of its own")
            search_id = fields.pop("search", None)  # A log with one column of search ids for both types.
            fields["id"] = fields.get("id") or search_id
            if isinstance(record, Row) and "query" in keys:
                fields.setdefault("query", "")
        return build(kind, fields)

    def _check_shape(self, shape: tuple[str, ...], kind: type[Event], is_foreign: bool) -> None:
        """Refuse names that would lose data. In someone else's log, any unknown column may be a field we lack."""
        keys = self._match(shape)
        found = {*keys, "time"} if "date" in keys else keys.keys()
        unknown = self._names.unknown(shape)
        self._unknown_members += len(unknown)
        if self._unknown_members > MAX_UNKNOWN_MEMBERS and not self._source:
            raise Fatal(f"the body has more than {MAX_UNKNOWN_MEMBERS} unknown members")
        self._names.check_spelling(unknown, self._names.unsettled(("type", *kind.__struct_fields__), found))
        if is_foreign and kind is Visit and "doc" not in keys:
            raise no_column("doc", shape, required=True)
        if is_foreign and unknown and kind in (Search, Visit):
            needed = ["time"] if kind is Visit and "search" in keys else ["time", "user", "query"]
            for field in self._names.unsettled(needed, found):
                raise no_column(field, shape)


def _implied_kind(keys: dict[str, str], values: dict[str, Any]) -> type[Event]:
    """In a click log, a row with a query and no document is a search that led nowhere."""
    is_visit = values.get("doc") not in (None, "") or not values.keys().isdisjoint(("rating", *VISIT_SIGNALS))
    could_be_search = "query" in values and not keys.keys().isdisjoint(("doc", "hits", "shown"))
    return Search if could_be_search and not is_visit else Visit


@cache
def _wanted(kind: type[Event]) -> set[str]:
    return {*kind.__struct_fields__, *{Search: ("search", "doc"), Visit: ("clicked",)}.get(kind, ())}
