"""Events from flat records: our own, or a click log's in any of its shapes.

A log has a row for each click, a row for each search with its results and clicks, or totals by query and page.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

from msgspec.structs import replace

from reranker.core.events import Event, Search, Visit, digest, encode_event, fingerprint_of
from reranker.formats.actions import is_no_visit
from reranker.formats.columns import SIGNALS, Keys, check_columns, log_columns
from reranker.formats.fields import KINDS, build, read_field
from reranker.formats.json_records import Record
from reranker.formats.names import Names, plain
from reranker.formats.notes import Notes
from reranker.formats.problems import Fatal, Problem, quoted
from reranker.formats.repeats import Repeats
from reranker.formats.tables import Row, says_total
from reranker.formats.values import FLAG_WORDS, Notation, as_list, as_text, is_missing

MAX_UNKNOWN_MEMBERS = 5_000  # In one request, as each has to be compared with our names.

_CLOCK = re.compile(r"\d\d?:\d\d")
_TIME_OF_DAY = re.compile(r"\d:\d\d|\d{10}|^\d{5}[.,]\d")  # A clock, a time since 1970, or part of a spreadsheet's day.
_LISTS = ("shown", "hits")
_NOT_CLICKED = "rows without a click"


class LogReader:
    """`notes` is None for a request, whose records are each one event, and never a click log."""

    def __init__(self, names: Names, notation: Callable[[str], Notation], notes: Notes | None) -> None:
        self._names, self._notation = names, notation
        self._is_file, self._notes = notes is not None, notes or Notes()
        self._repeats = Repeats()
        self._unknown_members = 0
        # Records of one file have few shapes, so each shape's names are looked at once.
        self.match = lru_cache(1024)(names.match)
        self._keys = lru_cache(1024)(self._keys_of_shape)
        self._check = lru_cache(1024)(self._check_shape)

    def read(self, record: Record, named: str | None, kind: type[Event] | None) -> Iterable[Event]:
        """`named` is the record's `type`, if it has one, and `kind` is what that stands for."""
        is_log = self._is_file and named not in KINDS
        shape = tuple(record)
        layout = shape, is_log, is_log and _has_clock(record, self.match(shape))
        keys = self._keys(*layout)
        values = {field: value for field, key in keys.items() if (value := record[key]) is not None}
        if is_log and _is_totals_row(values, keys):
            return self._leave_out("rows of totals")
        date, time = values.get("date"), values.get("time")
        if date and (not time or (isinstance(time, str) and _CLOCK.match(time))):
            values["time"], keys = f"{date} {time}" if time else date, keys | {"time": keys["date"]}
        if self._is_file:
            _find_list(values, keys)
        kind = kind or self._implied_kind(values, keys)
        self._check(layout, kind, self._is_file and (isinstance(record, Row) or not named))

        if kind is Visit and self._is_file and not values.keys().isdisjoint(_LISTS):
            return self._search_with_visits(values, keys)
        if kind is Visit:
            return self._visits(values, keys, record, is_log)
        if kind is not Search:
            return [build(kind, self._fields(kind, values, keys))]
        if self._read("doc", values, keys):
            raise ValueError("a search cannot have a `doc`: report the visit as an event of its own")
        if isinstance(record, Row) and "query" in keys:
            values.setdefault("query", "")
        search = self._search(values, keys)
        if is_log and not search.id:
            search.id = self._repeats.id(search)
        return [search]

    def _implied_kind(self, values: Record, keys: Keys) -> type[Event]:
        """In a click log, a row with a query and no document is a search that led nowhere."""
        if values.get("doc") not in (None, "") or any(self._read(field, values, keys) for field in SIGNALS):
            return Visit
        has_list = not values.keys().isdisjoint(_LISTS)
        could_be_search = ("query" in values or has_list) and not keys.keys().isdisjoint(("doc", "results", *_LISTS))
        return Search if could_be_search else Visit

    def _search(self, values: Record, keys: Keys) -> Search:
        fields = self._fields(Search, values, keys)
        # A log may have one column of search ids for both types.
        return build(Search, fields | {"id": fields.get("id") or self._read("search", values, keys)})

    def _visits(self, values: Record, keys: Keys, record: Record, is_log: bool) -> Iterable[Visit]:
        """The visit of a row for one click, or the many of a row of totals."""
        if self._read("clicked", values, keys) is False or (is_log and is_no_visit(values.get("action"))):
            return self._leave_out(_NOT_CLICKED)
        visit = build(Visit, self._fields(Visit, values, keys))
        if "count" in keys:
            ids = self._repeats.ids(visit, self._read("count", values, keys) or 0)
            return (replace(visit, id=id) for id in ids) if ids else self._leave_out(_NOT_CLICKED)
        if is_log and self._has_no_clicks(visit, record):
            return self._leave_out(_NOT_CLICKED)
        if is_log and not (visit.id or visit.search):
            visit.id = self._repeats.id(visit)
        return [visit]

    def _has_no_clicks(self, visit: Visit, record: Record) -> bool:
        """Whether a person's row counts zero clicks, and has no other sign that they read the document."""
        matched = self.match(tuple(record))
        key = matched.get("clicks") or matched.get("count")
        if not (key and record[key] in (0, "0", "0.0")) or self._names.is_given("clicks"):
            return False
        return not any(getattr(visit, signal) for signal in SIGNALS)

    def _search_with_visits(self, values: Record, keys: Keys) -> list[Event]:
        """A row for one search, with its results and the documents that were clicked."""
        row_id = self._read("id", values, keys)
        search = self._search({"query": ""} | values | {"id": None}, keys)
        is_named = search.id is not None
        if not is_named:
            numbered = digest(encode_event([row_id, fingerprint_of(search)])) if row_id else self._repeats.id(search)
            search.id = numbered or fingerprint_of(search)
        docs = _clicked(values.get("doc"), keys.get("doc", "doc"), search.shown or search.hits)
        if self._read("clicked", values, keys) is False or is_no_visit(values.get("action")):
            docs = []
        events: list[Event] = [search]
        for doc, signals in zip(docs, _signals_of_each(values, keys, len(docs)), strict=True):
            visit = build(Visit, self._fields(Visit, values | signals | {"doc": doc}, keys))
            if row_id and len(docs) > 1:
                visit.id = digest(encode_event([row_id, doc]))
            if not is_named:  # The visit is named for its own content, as it would be in a log without the lists.
                visit.id = visit.id or self._repeats.id(visit) or fingerprint_of(visit)
                visit.search = search.id
            events.append(visit)
        return events

    def _fields(self, kind: type[Event], values: Record, keys: Keys) -> dict[str, Any]:
        wanted, notation = _fields_of(kind), self._notation
        return {
            field: read_field(field, value, notation(keys.get(field, field)))
            for field, value in values.items()
            if field in wanted
        }

    def _read(self, field: str, values: Record, keys: Keys) -> Any:
        return read_field(field, values[field], self._notation(keys[field])) if field in values else None

    def _leave_out(self, reason: str) -> list[Visit]:
        self._notes.left_out[reason] += 1
        return []

    def _keys_of_shape(self, shape: tuple[str, ...], is_log: bool, has_clock: bool) -> Keys:
        matched = self.match(shape)
        if is_log:
            return log_columns(self._names, matched, has_clock)
        return {field: key for field, key in matched.items() if field not in ("count", "results", "action")}

    def _check_shape(self, layout: tuple[tuple[str, ...], bool, bool], kind: type[Event], is_foreign: bool) -> None:
        shape, keys = layout[0], self._keys(*layout)
        self._unknown_members += len(self._names.unknown(shape))
        if self._unknown_members > MAX_UNKNOWN_MEMBERS and not self._is_file:
            raise Fatal(f"the body has more than {MAX_UNKNOWN_MEMBERS} unknown members")
        check_columns(self._names, shape, keys, kind, is_foreign)
        used = {*_fields_of(kind), "type", "date", "search", "doc", "clicked", "action", "count", "results", *_LISTS}
        self._notes.add_columns(shape, {field: key for field, key in keys.items() if field in used})


@cache
def _fields_of(kind: type[Event]) -> frozenset[str]:
    return frozenset(kind.__struct_fields__)


def _has_clock(record: Record, keys: Keys) -> bool:
    """Whether a row that counts something has a time of day."""
    if not ("clicks" in keys or "count" in keys or "views" in keys):
        return False
    key = keys.get("time") or keys.get("date") or keys.get("day")
    return bool(key and _TIME_OF_DAY.search(str(record[key])))


def _is_totals_row(values: Record, keys: Keys) -> bool:
    """A row that sums the others names no document, or says "Total" in the place of one or of a time or person."""
    if "count" in keys and "doc" in keys and values.get("doc") in (None, ""):
        return True
    if "query" in values:
        return False
    labels = [values[field] for field in ("doc", "time", "date", "user", "id", "client", "search") if field in values]
    return len(labels) == 1 and says_total(labels[0])


def _find_list(values: Record, keys: Keys) -> None:
    """Take `results` for `shown`. Beside a click, it or `hits` may be how many results there were, which is no list."""
    has_doc = values.get("doc") not in (None, "", [])
    if not has_doc:
        values.pop("doc", None)
    for field in ("results", *_LISTS) if has_doc else ("results",):
        if field in values:
            text = str(values[field])
            if is_missing(text) or text == "[]" or (text.isdigit() and text != str(values.get("doc"))):
                del values[field]
    if "results" in values and "shown" not in keys:
        values["shown"] = values.pop("results")


def _clicked(cell: Any, column: str, listed: list[Any]) -> list[Any]:
    """The documents that were clicked, from a cell of ids, or of a flag for each result."""
    if cell is None or cell in listed:
        return [cell] if cell else []
    is_list = isinstance(cell, list) or (isinstance(cell, str) and re.search(r"[|;]|^\[", cell))
    # A comma may be part of an address, so it separates only where that gives a result.
    is_list = is_list or any(part.strip() in [*listed, "0", "1"] for part in str(cell).split(",") if part != str(cell))
    docs = as_list(cell) if is_list else [cell]
    if plain(column) not in ("clicks", "clicked", "click") or all(as_text(doc) in listed for doc in docs):
        return docs
    flags = [str(flag).lower() for flag in docs]
    if len(flags) == len(listed) and set(flags) <= {"0", "1", "true", "false"}:
        return [doc for doc, flag in zip(listed, flags, strict=True) if flag in ("1", "true")]
    if flags == ["0"] or (len(flags) == 1 and plain(column) != "clicks" and flags[0] in FLAG_WORDS):
        return []
    raise Problem(
        f"{quoted(column)} {quoted(cell)} names none of the results",
        "Pass --column doc=THEIRS for the ids that were clicked, or --column doc= if there are none",
    )


def _signals_of_each(values: Record, keys: Keys, visits: int) -> list[Record]:
    """Where a row has several clicks, a signal needs a value for each. `clicks` may just count them."""
    each: list[Record] = [{} for _ in range(visits)]
    for field in values.keys() & SIGNALS if visits > 1 else ():
        parts = as_list(str(values[field]) if type(values[field]) in (float, bool) else values[field])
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
