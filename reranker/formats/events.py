"""Reads events from a file, a request's body or a cluster: our own, a click log's, UBI's or Metarank's."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import msgspec

from reranker.core.documents import Hit
from reranker.core.errors import InvalidInput
from reranker.core.events import Event, Search, Visit, digest, encode_event
from reranker.formats.click_logs import LogReader
from reranker.formats.columns import ALIASES
from reranker.formats.fields import FIELDS, KINDS
from reranker.formats.json_records import Items, Record, body_items
from reranker.formats.metarank import is_metarank, metarank_events
from reranker.formats.names import Names, plain
from reranker.formats.options import Notes, ReadOptions
from reranker.formats.problems import BAD_DATA, Problem, quoted
from reranker.formats.sources import File, Source
from reranker.formats.ubi import QUERY_MEMBERS, UbiReader, is_ubi
from reranker.formats.values import EARLIEST, LATEST, Notation, StrictNotation

log = logging.getLogger(__name__)

_TYPES: dict[str, type[Event]] = {**KINDS, "click": Visit, "query": Search}
_USUAL_NAMES = Names(ALIASES, {})
# Subclasses of the event types that refuse unknown members, so that a misspelt one is looked at and not dropped.
_EXACT_TYPES: dict[Any, Any] = {
    msgspec.defstruct(kind.__name__, [], bases=(kind,), tag=tag, forbid_unknown_fields=True): kind
    for tag, kind in KINDS.items()
}
_decode_exact: Callable[[str], Event] = msgspec.json.Decoder(reduce(or_, _EXACT_TYPES)).decode


def read_events(path: Path, options: ReadOptions, notes: Notes | None = None) -> Iterator[Event]:
    """Read the events of a file. What was used and left out is added to `notes`.

    Bad rows are raised together after the good ones have been yielded, so store nothing until the end.
    """
    if unknown := options.columns.keys() - ALIASES.keys():
        raise InvalidInput(f"--column: events have no field `{min(unknown)}`. They have {', '.join(FIELDS)} and count.")
    names = Names(ALIASES, options.columns)
    names.known |= {*map(plain, [*QUERY_MEMBERS, "action_name"])}  # A table of UBI's records has these as its header.
    file = File(Path(path), names, options, notes)
    return _events(file, file.items())


def parse_events(body: bytes, id_fields: Sequence[str] = ()) -> list[Event]:
    """Read the events of a request: one, an array, or one a line, in strict JSON. `id_fields` are the setting's.

    Events of every type are returned. It is for the caller to check who may send which.
    """
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"The body is not UTF-8, at byte {error.start}.") from error
    if not text.strip():
        raise InvalidInput("The body is empty. Send an event, an array of events, or one event a line.")
    if event := _clean_event(text):
        return [_named_for_client(event)]
    request = Source(_USUAL_NAMES, StrictNotation(ReadOptions(id_fields=id_fields)), None)
    return list(map(_named_for_client, _events(request, body_items(text))))


def read_ubi_indices(
    scan: Callable[[str], Iterable[Hit]], indices: Iterable[str], options: ReadOptions, notes: Notes | None = None
) -> Iterator[Event]:
    """Read the events in a cluster's UBI indices. Nobody can mend what browsers wrote, so bad records are left out."""
    source = Source(Names({}, options.columns), Notation(options), notes)
    ubi = UbiReader(source)
    for index in indices:
        skipped, example = 0, ""
        for hit in scan(index):
            try:
                if not is_ubi(hit.get("_source", {})):
                    raise ValueError("it has neither `action_name` nor `user_query`")
                yield from ubi.read(hit["_source"])
            except BAD_DATA as error:
                skipped, example = skipped + 1, example or f"{hit['_id']}: {error}"
        if skipped:
            log.warning("Left out %d unreadable records of %s, such as %s", skipped, index, example)
    if problem := source.names.unseen_column(source.notes.columns):
        raise InvalidInput(f"In the UBI indices, {problem}. {problem.remedy}")
    yield from ubi.held_back()


def _events(source: Source, items: Items) -> Iterator[Event]:
    """Give each record to the reader for its kind of log."""
    logs, ubi = LogReader(source), UbiReader(source)

    def convert(record: Record) -> Iterable[Event]:
        if isinstance(record.get("_source"), dict):
            record = record["_source"]
        keys = logs.match(tuple(record))
        written = record[keys["type"]] if "type" in keys else None
        name = written.strip().lower() if isinstance(written, str) else ""
        kind = _TYPES.get(name)
        if "doc" not in keys:
            if is_metarank(record):
                return metarank_events(record, source)
            if not kind and is_ubi(record) and ("action_name" in record or not keys.keys() & {"shown", "clicked_doc"}):
                return ubi.read(record)
        if written and not kind:
            remedy = "If the column means something else, pass --column type="
            raise Problem(f"`type` {quoted(written)} is not one of {', '.join(KINDS)}", remedy)
        return logs.read(record, name, kind)

    yield from source.read(items, convert, shortcut=None if source.options.columns else _clean_event)
    yield from ubi.held_back()


def _clean_event(text: str) -> Event | None:
    """Decode an event in one step, or return None unless it is written just as we would write it."""
    try:
        event = _decode_exact(text)
    except (msgspec.DecodeError, *BAD_DATA):
        return None
    time = event.time
    if (time and not (time.tzinfo is UTC and EARLIEST <= time < LATEST)) or getattr(event, "rated_at", None):
        return None
    event.__class__ = _EXACT_TYPES[type(event)]  # The slots are the same, so nothing is copied.
    return event


def _named_for_client(event: Event) -> Event:
    """Give an anonymous event an id. Without one, like events from two clients would count as one."""
    if isinstance(event, (Search, Visit)) and event.client and not (event.id or event.user):
        event.id = digest(encode_event(event))
    return event
