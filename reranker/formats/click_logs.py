"""Reads events from flat records: our own, or a click log's.

A click log has a row for each click, a row for each search with its results and clicks, or totals by query and page.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from reranker.core.events import AnyEvent, Event, Search, Visit, digest, encode_event, fingerprint_of
from reranker.formats.columns import SIGNALS, Keys, check_columns, is_non_visit, log_columns
from reranker.formats.fields import KINDS, build, read_field
from reranker.formats.json_records import Record
from reranker.formats.names import plain
from reranker.formats.problems import Fatal, Problem, quoted
from reranker.formats.sources import File, Source
from reranker.formats.tables import Row, says_total
from reranker.formats.values import FLAG_WORDS, as_string, is_missing, split_list

MAX_UNKNOWN_MEMBERS = 5_000  # In one request, as each has to be compared with our names.

_CLOCK = re.compile(r"\d\d?:\d\d")
_TIME_OF_DAY = re.compile(r"\d:\d\d|\d{10}|^\d{5}[.,]\d")  # A clock, a time since 1970, or part of a spreadsheet's day.
_LISTS = ("shown", "hits")
_FIELDS_OF: dict[type, frozenset[str]] = {kind: frozenset(kind.__struct_fields__) for kind in KINDS.values()}


class LogReader:
    """Reads the records of one source. Only a file can be a click log: in a request, each record is one event."""

    def __init__(self, source: Source) -> None:
        self._source, self._names, self._is_file = source, source.names, isinstance(source, File)
        self._repeats = _Repeats()
        self._unknown_members = 0
        # A record's shape is the tuple of its keys. A file has few shapes, so each is examined only once.
        self.match = lru_cache(1024)(source.names.match)
        self._keys = lru_cache(1024)(self._keys_of_shape)
        self._check = lru_cache(1024)(self._check_shape)

    def read(self, record: Record, type_name: str, kind: type[Event] | None) -> Iterable[Event]:
        """Return a record's events. `type_name` is its `type`, if it has one, and `kind` is what that stands for."""
        is_log = self._is_file and type_name not in KINDS
        shape = tuple(record)
        layout = shape, is_log, is_log and _counts_at_time_of_day(record, self.match(shape))
        row = _Values(self._source, record, self._keys(*layout))
        if is_log and row.sums_others():
            return self._source.leave_out("rows of totals")
        row.join_date_and_time()
        if self._is_file:
            row.find_list()
        kind = kind or row.implied_kind()
        self._check(layout, kind, self._is_file and (isinstance(record, Row) or not type_name))

        if kind is Visit:
            if self._is_file and row.has_list():
                return self._search_with_visits(row)
            return self._visits(row, record, is_log) or self._source.leave_out("rows without a click")
        if kind is not Search:
            return [row.event(kind)]
        if row.read("doc"):
            raise ValueError("a search cannot have a `doc`: report the visit as an event of its own")
        if isinstance(record, Row) and "query" in row.keys:
            row.values.setdefault("query", "")
        search = row.event(Search, id=row.read("id") or row.read("search"))  # One column may hold both types' ids.
        if is_log and not search.id:
            search.id = self._repeats.id(search)
        return [search]

    def _visits(self, row: "_Values", record: Record, is_log: bool) -> Iterable[Visit] | None:
        """Return the visit of a row for one click, or the many of a row of totals. None means that nobody clicked."""
        if row.read("clicked") is False or (is_log and is_non_visit(row.values.get("action"))):
            return None
        visit = row.event(Visit)
        if "count" in row.keys:
            ids = self._repeats.ids(visit, row.read("count") or 0)
            return (replace(visit, id=id) for id in ids) if ids else None
        if is_log and self._counts_no_clicks(record) and not any(getattr(visit, signal) for signal in SIGNALS):
            return None
        if is_log and not (visit.id or visit.search):
            visit.id = self._repeats.id(visit)
        return [visit]

    def _counts_no_clicks(self, record: Record) -> bool:
        matched = self.match(tuple(record))
        key = matched.get("clicks") or matched.get("count")
        return key is not None and record[key] in (0, "0", "0.0") and not self._names.is_given("clicks")

    def _search_with_visits(self, row: "_Values") -> list[Event]:
        """Read a row for one search, with its results and the documents that were clicked."""
        row_id, search_id = row.read("id"), row.read("search")
        search = row.event(Search, id=search_id, query=row.read("query") or "")
        if not search_id:
            numbered = digest(encode_event([row_id, fingerprint_of(search)])) if row_id else self._repeats.id(search)
            search.id = numbered or fingerprint_of(search)
        docs = _clicked_docs(row.values.get("doc"), row.keys.get("doc", "doc"), search.shown or search.hits)
        if row.read("clicked") is False or is_non_visit(row.values.get("action")):
            docs = []
        events: list[Event] = [search]
        for doc, signals in zip(docs, _signals_of_each(row.values, len(docs)), strict=True):
            visit = row.event(Visit, **signals, doc=doc)
            if row_id and len(docs) > 1:
                visit.id = digest(encode_event([row_id, doc]))
            if not search_id:  # The visit is named for its own content, as it would be in a log without the lists.
                visit.id = visit.id or self._repeats.id(visit) or fingerprint_of(visit)
                visit.search = search.id
            events.append(visit)
        return events

    def _keys_of_shape(self, shape: tuple[str, ...], is_log: bool, has_clock: bool) -> Keys:
        if is_log:
            return log_columns(self._names, self.match(shape), has_clock)
        return {field: key for field, key in self.match(shape).items() if field not in ("count", "results", "action")}

    def _check_shape(self, layout: tuple[tuple[str, ...], bool, bool], kind: type[Event], is_foreign: bool) -> None:
        shape, keys = layout[0], self._keys(*layout)
        self._unknown_members += len(self._names.unknown(shape))
        if self._unknown_members > MAX_UNKNOWN_MEMBERS and not self._is_file:
            raise Fatal(f"the body has more than {MAX_UNKNOWN_MEMBERS} unknown members")
        check_columns(self._names, shape, keys, kind, is_foreign)
        used = {*_FIELDS_OF[kind], "type", "date", "search", "doc", "clicked", "action", "count", "results", *_LISTS}
        self._source.notes.add_columns(shape, {field: key for field, key in keys.items() if field in used})


class _Values:
    """One record's values as they were written, under our names. `keys` gives the column of each."""

    def __init__(self, source: Source, record: Record, keys: Keys) -> None:
        self._notation, self.keys = source.notation, keys
        self.values = {field: value for field, key in keys.items() if (value := record[key]) is not None}

    def read(self, field: str) -> Any:
        return read_field(field, self.values[field], self._notation(self.keys[field])) if field in self.values else None

    def event(self, kind: type[AnyEvent], **replaced: Any) -> AnyEvent:
        wanted, keys = _FIELDS_OF[kind], self.keys
        fields = {
            field: read_field(field, value, self._notation(keys.get(field, field)))
            for field, value in (self.values | replaced).items()
            if field in wanted
        }
        return build(kind, fields)

    def has_list(self) -> bool:
        return "shown" in self.values or "hits" in self.values

    def sums_others(self) -> bool:
        """Whether this is a report's last row: it has a count and no document, or its only label says "Total"."""
        if "count" in self.keys and "doc" in self.keys and self.values.get("doc") in (None, ""):
            return True
        if "query" in self.values:
            return False
        labels = self.values.keys() & {"doc", "time", "date", "user", "id", "client", "search"}
        return len(labels) == 1 and says_total(self.values[labels.pop()])

    def join_date_and_time(self) -> None:
        date, time = self.values.get("date"), self.values.get("time")
        if date and (not time or (isinstance(time, str) and _CLOCK.match(time))):
            self.values["time"] = f"{date} {time}" if time else date
            self.keys = self.keys | {"time": self.keys["date"]}

    def find_list(self) -> None:
        """Take `results` for `shown`. Drop it if it only counts the results, as `hits` too may do beside a click."""
        values = self.values
        if values.get("doc") in ("", []):
            del values["doc"]
        for field in ("results", *_LISTS) if "doc" in values else ("results",):
            if field in values:
                text = str(values[field])
                if is_missing(text) or text == "[]" or (text.isdigit() and text != str(values.get("doc"))):
                    del values[field]
        if "results" in values and "shown" not in self.keys:
            values["shown"] = values.pop("results")

    def implied_kind(self) -> type[Event]:
        """The type of a record that names none. With a query and no document, it is a search that led nowhere."""
        if self.values.get("doc") not in (None, "") or any(map(self.read, SIGNALS)):
            return Visit
        has_column_for_results = not self.keys.keys().isdisjoint(("doc", "results", *_LISTS))
        return Search if has_column_for_results and ("query" in self.values or self.has_list()) else Visit


class _Repeats:
    """Numbers the identical events of one file, so that each counts and importing the file again adds none.

    The first of them gets None as its id, since the journal names an event without an id by its content.
    """

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._ids_by_client: dict[tuple[str, str], str | None] = {}

    def ids(self, event: Search | Visit, count: int) -> list[str | None]:
        """Return ids for so many further occurrences of an event."""
        content = fingerprint_of(event)
        first = self._counts[content]
        self._counts[content] += count
        return [f"{content}-{number}" if number else None for number in range(first, first + count)]

    def id(self, event: Search | Visit) -> str | None:
        """Return the id for one row. Rows with the same exact time and client are one event that was logged twice."""
        time = event.time
        is_exact = time and (time.second or time.microsecond or (event.user and (time.minute or time.hour)))
        if not is_exact:
            return self.ids(event, 1)[0]
        if event.user or not event.client:
            return None
        if (key := (fingerprint_of(event), event.client)) not in self._ids_by_client:
            self._ids_by_client[key] = self.ids(event, 1)[0]
        return self._ids_by_client[key]


def _counts_at_time_of_day(record: Record, keys: Keys) -> bool:
    """Whether a row has a count and a time of day. Such a count may describe one visit and not be a total."""
    if not ("clicks" in keys or "count" in keys or "views" in keys):
        return False
    key = keys.get("time") or keys.get("date") or keys.get("day")
    return bool(key and _TIME_OF_DAY.search(str(record[key])))


def _clicked_docs(cell: Any, column: str, results: list[Any]) -> list[Any]:
    """Read the documents that were clicked from a cell of ids, or from one with a flag for each result."""
    if cell is None or cell in results:
        return [cell] if cell else []
    is_list = isinstance(cell, list) or (isinstance(cell, str) and re.search(r"[|;]|^\[", cell))
    # A comma may be part of an address, so it is a separator only if splitting there gives a result or a flag.
    is_list = is_list or any(part.strip() in [*results, "0", "1"] for part in str(cell).split(",") if part != str(cell))
    docs = split_list(cell) if is_list else [cell]
    if plain(column) not in ("clicks", "clicked", "click") or all(as_string(doc) in results for doc in docs):
        return docs
    flags = [str(flag).lower() for flag in docs]
    if len(flags) == len(results) and set(flags) <= {"0", "1", "true", "false"}:
        return [doc for doc, flag in zip(results, flags, strict=True) if flag in ("1", "true")]
    if flags == ["0"] or (len(flags) == 1 and plain(column) != "clicks" and flags[0] in FLAG_WORDS):
        return []
    raise Problem(
        f"{quoted(column)} {quoted(cell)} names none of the results",
        "Pass --column doc=THEIRS for the ids that were clicked, or --column doc= if there are none",
    )


def _signals_of_each(values: Record, visits: int) -> list[Record]:
    """Share out the signals of a row with several clicks. Each needs a value for every click, unless it counts them."""
    each: list[Record] = [{} for _ in range(visits)]
    for field in values.keys() & SIGNALS if visits > 1 else ():
        parts = split_list(str(values[field]) if type(values[field]) in (float, bool) else values[field])
        if is_missing(values[field]) or (field == "clicks" and parts == [str(visits)]):
            parts = [None] * visits
        if len(parts) != visits:
            raise Problem(
                f"`{field}` {quoted(values[field])} is not one value for each of the {visits} clicks",
                f"To leave the column out, pass --column {field}=",
            )
        for signals, part in zip(each, parts, strict=True):
            signals[field] = part
    return each
