"""Events from a file or a request's body: ours, a click log's, UBI's or Metarank's."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import msgspec

from reranker.core.errors import InvalidInput
from reranker.core.events import Event, Search, Visit, digest, encode_event
from reranker.formats.click_logs import LogReader
from reranker.formats.columns import ALIASES
from reranker.formats.fields import FIELDS, KINDS
from reranker.formats.json_records import Items, Record, decode, records_in
from reranker.formats.metarank import is_metarank, metarank_events
from reranker.formats.names import Names, plain
from reranker.formats.notes import Notes
from reranker.formats.options import ReadOptions
from reranker.formats.problems import BAD_DATA, Problem, Problems, quoted
from reranker.formats.sources import Source
from reranker.formats.ubi import QUERY_MEMBERS, UbiReader, is_ubi
from reranker.formats.values import EARLIEST, LATEST, Notation, StrictNotation

_KINDS: dict[str, type[Event]] = {**KINDS, "click": Visit, "query": Search}
_USUAL_NAMES = Names(ALIASES, {})
_STRICT = StrictNotation(ReadOptions())

# Twins of the event types that refuse unknown members, so that a misspelling falls to the careful path.
_TWINS: dict[Any, Any] = {
    msgspec.defstruct(kind.__name__, [], bases=(kind,), tag=tag, forbid_unknown_fields=True): kind
    for tag, kind in KINDS.items()
}
_decode_twin: Callable[[str], Event] = msgspec.json.Decoder(reduce(or_, _TWINS)).decode


def read_events(path: Path, options: ReadOptions, notes: Notes | None = None) -> Iterator[Event]:
    """The events of a file. What was used and left out is added to `notes`.

    Bad rows are raised together, after good ones may have been given: store nothing until the end.
    """
    if unknown := options.columns.keys() - ALIASES.keys():
        raise InvalidInput(f"--column: events have no field `{min(unknown)}`. They have {', '.join(FIELDS)} and count.")
    names, notes = Names(ALIASES, options.columns), notes or Notes()
    source = Source(Path(path), options, {*names.known, *map(plain, [*QUERY_MEMBERS, "action_name"])}, notes)
    return _EventReader(names, options, source.notation, notes).events(iter(source), source.records, source.problems)


def parse_events(body: bytes, id_fields: Sequence[str] = ()) -> list[Event]:
    """The events of a request: one, an array, or one a line, in strict JSON. `id_fields` are the setting's.

    Events of every type come back: who may send which is for the caller.
    """
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"The body is not UTF-8, at byte {error.start}.") from error
    if not text.strip():
        raise InvalidInput("The body is empty. Send an event, an array of events, or one event a line.")
    if event := _decode_clean(text):
        return [_told_apart(event)]
    reader = _EventReader(_USUAL_NAMES, ReadOptions(id_fields=id_fields), lambda _: _STRICT, None)
    return list(map(_told_apart, reader.events(_body_items(text), _body_records, Problems())))


def _body_items(text: str) -> Items:
    try:
        value = decode(text)
    except BAD_DATA:
        lines = text.split("\n")
        is_one_value = text.lstrip().startswith("[") or not text.lstrip().partition("\n")[0].rstrip().endswith("}")
        return iter([(1, text)]) if is_one_value else enumerate(lines, 1)
    if isinstance(value, list):
        return ((f"index {index}", (item,)) for index, item in enumerate(value))
    return iter([(1, (value,))])


def _body_records(item: str | tuple[Any]) -> list[Record]:
    if isinstance(item, str):
        return records_in(decode(item)) if item.strip() else []
    return records_in(item[0])


def _told_apart(event: Event) -> Event:
    """A fingerprint leaves the client out, so like events from two anonymous clients need ids to count as two."""
    if isinstance(event, Search | Visit) and event.client and not (event.id or event.user):
        event.id = digest(encode_event(event))
    return event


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
    """Gives each record to the reader for its kind of log. `notes` is None for a request."""

    def __init__(
        self, names: Names, options: ReadOptions, notation: Callable[[str], Notation], notes: Notes | None
    ) -> None:
        self._names, self._notation, self._notes = names, notation, notes or Notes()
        self._is_mapped = bool(options.columns)
        self._log = LogReader(names, notation, notes)
        self._ubi = UbiReader(options, notation, self._notes)

    def events(self, items: Items, records: Callable[[Any], list[Record]], problems: Problems) -> Iterator[Event]:
        is_mapped = self._is_mapped
        for place, item in items:
            if type(item) is str and not is_mapped and (event := _decode_clean(item)) is not None:
                yield event
                continue
            try:
                for record in records(item):
                    yield from self._events(record)
            except BAD_DATA as error:
                problems.add(place, error)
        if problem := self._names.unseen_column(self._notes.columns):
            problems.add("to its end", problem)
        problems.raise_any()
        yield from self._ubi.held_back()

    def _events(self, record: Record) -> Iterable[Event]:
        if isinstance(record.get("_source"), dict):
            record = record["_source"]
        keys = self._log.match(tuple(record))
        named = record[keys["type"]] if "type" in keys else None
        name = named.strip().lower() if isinstance(named, str) else None
        kind = _KINDS.get(name or "")
        if "doc" not in keys:
            if is_metarank(record):
                return metarank_events(record, self._notation, self._notes)
            if not kind and is_ubi(record) and ("action_name" in record or not keys.keys() & {"shown", "clicked_doc"}):
                return self._ubi.read(record)
        if named and not kind:
            remedy = "If the column means something else, pass --column type="
            raise Problem(f"`type` {quoted(named)} is not one of {', '.join(KINDS)}", remedy)
        return self._log.read(record, name, kind)
