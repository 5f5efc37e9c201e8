"""User Behavior Insights (UBI 1.3) queries and events, as ours.

The schema is not enforced: its own suggested action names fail it, and sites add what they like.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from reranker.core.errors import InvalidInput, Unavailable
from reranker.core.events import MAX_HITS, Event, Search, Visit, digest, encode_event
from reranker.formats.actions import flags_of, is_visit, words_of
from reranker.formats.fields import build, read_field
from reranker.formats.json_records import Record
from reranker.formats.names import Names, plain
from reranker.formats.notes import Notes
from reranker.formats.options import ReadOptions
from reranker.formats.problems import BAD_DATA, quoted
from reranker.formats.values import Notation

if TYPE_CHECKING:
    from elasticsearch import Elasticsearch

log = logging.getLogger(__name__)

QUERY_MEMBERS = {"user_query", "query_id", "client_id", "application", "query_attributes", "object_id_field"}
QUERY_MEMBERS |= {"timestamp", "query_response_id", "query_response_hit_ids"}

_USUAL_ID_FIELDS = {"", "id", "doc", "docid", "document", "documentid", "objectid"}  # As `plain` writes them.
_DWELL_PER_SECOND = {"dwell": 1, "dwell_time": 1, "dwell_seconds": 1, "dwell_ms": 1000, "dwell_time_ms": 1000}


Impression = tuple[float, Search]  # A position, and a search that shows one document.


def is_ubi(record: Record) -> bool:
    """Asked only of a record that has no `doc`, and no `type` of ours."""
    is_query = "user_query" in record and ("query_id" in record or record.keys() <= QUERY_MEMBERS)
    return is_query or "action_name" in record


class UbiReader:
    """Turns records into events one by one, except for those that `held_back` gives at the end."""

    def __init__(self, options: ReadOptions, notation: Callable[[str], Notation], notes: Notes) -> None:
        self._notation, self._notes = notation, notes
        self._user = options.columns.get("user", "user_id")
        self._groups = options.columns.get("groups", "groups")
        self._clients = [options.columns["client"]] if "client" in options.columns else ["client_id", "session_id"]
        self._id_fields = {*_USUAL_ID_FIELDS, *map(plain, options.id_fields)}
        self._impressions: dict[str | None, dict[float, Search]] = {}
        self._by_other_field: defaultdict[str, list[Visit | Impression]] = defaultdict(list)

    def read(self, record: Record) -> list[Event]:
        self._notes.add_columns((key for key, value in record.items() if not isinstance(value, dict)), {})
        if "action_name" not in record:
            return [self._search(record)]
        action = self._get(record, "action", "action_name")
        field = self._get(record, "id field", "event_attributes.object.object_id_field") or ""
        is_impression = "impression" in words_of(action)
        if not (is_impression or is_visit(action)) or not self._doc(record):
            self._notes.left_out["actions that are no visit"] += 1
            return []
        report = self._impression(record) if is_impression else self._visit(record, flags_of(action))
        if report and plain(field) not in self._id_fields and plain(field) not in self._notes.id_fields:
            self._by_other_field[field].append(report)  # A query further on may yet name its hits by this field.
            return []
        return self._accept(report) if report else []

    def held_back(self) -> Iterator[Event]:
        """The actions that came before their queries, and what the impressions show."""
        for field, reports in self._by_other_field.items():
            if plain(field) in self._notes.id_fields:
                yield from (event for report in reports for event in self._accept(report))
            else:
                reason = f"actions on objects named by {quoted(field)} (if those are documents, pass --object-id-field)"
                self._notes.left_out[reason] += len(reports)
        yield from self._shown()

    def _accept(self, report: Visit | Impression) -> list[Event]:
        if isinstance(report, Visit):
            return [report]
        ordinal, search = report
        self._impressions.setdefault(search.id, {}).setdefault(ordinal, search)
        return []

    def _shown(self) -> Iterator[Search]:
        """A second report of each search with impressions. Positions matter, so its list ends at the first gap."""
        for seen in self._impressions.values():
            first = 0 if 0 in seen else 1
            end = next(ordinal for ordinal in range(first, len(seen) + 2) if ordinal not in seen)
            run = [seen[ordinal] for ordinal in range(first, end)][:MAX_HITS]
            if run:
                yield replace(run[0], shown=[doc for report in run for doc in report.shown])

    def _search(self, record: Record) -> Search:
        if field := self._get(record, "id field", "object_id_field"):
            self._notes.id_fields.add(plain(field))
        fields = {
            "id": self._get(record, "id", "query_id"),
            "query": self._get(record, "query", "user_query") or "",
            "hits": self._get(record, "hits", "query_response_hit_ids", "query_response_object_ids"),
        }
        return build(Search, self._context(record, "query_attributes") | fields)

    def _visit(self, record: Record, signals: dict[str, Any]) -> Visit:
        for name, per_second in _DWELL_PER_SECOND.items():
            if (dwell := self._get(record, "dwell", f"event_attributes.{name}")) is not None:
                signals["dwell"] = dwell / per_second
        fields = {
            "doc": self._doc(record),
            "search": self._get(record, "search", "query_id"),
            "query": self._get(record, "query", "user_query") or None,
        }
        visit = build(Visit, self._context(record, "event_attributes") | fields | signals)
        # A click, and the dwell or purchase after it, are reports of one visit.
        if occasion := visit.search or self._get(record, "session", "session_id"):
            query = None if visit.search else visit.query
            visit.id = "ubi-" + digest(encode_event([ascii(occasion), query, visit.doc]))
        return visit

    def _impression(self, record: Record) -> Impression | None:
        ordinal = self._get(record, "position", "event_attributes.position.ordinal")
        if ordinal is None or not (id := self._get(record, "search", "query_id")):
            return None
        query, time = self._get(record, "query", "user_query"), self._get(record, "time", "timestamp")
        return ordinal, build(Search, {"id": id, "time": time, "query": query or "", "shown": [self._doc(record)]})

    def _doc(self, record: Record) -> Any:
        return self._get(record, "doc", "event_attributes.object.object_id")

    def _context(self, record: Record, attributes: str) -> dict[str, Any]:
        # `client_id` is never the user: it would differ from the events' `user_id`, and part them from their search.
        return {
            "time": self._get(record, "time", "timestamp"),
            "user": self._get(record, "user", self._user, f"{attributes}.{self._user}"),
            "groups": self._get(record, "groups", self._groups, f"{attributes}.{self._groups}"),
            "client": self._get(record, "client", *self._clients),
            "task": self._get(record, "task", f"{attributes}.task_id"),
        }

    def _get(self, record: Record, field: str, *paths: str) -> Any:
        """The first value found, read as one of our fields. A table has a whole path as a column's name."""
        for path in paths:
            value: Any = record
            for key in [path] if path in record else path.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            if value is not None:
                self._notes.columns[path] = self._notes.columns.get(path) or field
                if (found := read_field(field, value, self._notation(path), label=path)) is not None:
                    return found
        return None


def read_ubi_indices(
    client: "Elasticsearch",
    queries_index: str = "ubi_queries",
    events_index: str = "ubi_events",
    options: ReadOptions | None = None,
    notes: Notes | None = None,
) -> Iterator[Event]:
    """The events in a cluster's UBI indices. Nobody can mend what browsers wrote, so bad records are left out."""
    options, notes = options or ReadOptions(), notes or Notes()
    notation = Notation(options)
    reader = UbiReader(options, lambda _: notation, notes)
    for index in (queries_index, events_index):
        skipped, example = 0, ""
        for hit in _scan(client, index):
            try:
                record = hit.get("_source", {})
                if not is_ubi(record):
                    raise ValueError("it has neither `action_name` nor `user_query`")
                yield from reader.read(record)
            except BAD_DATA as error:
                skipped, example = skipped + 1, example or f"{hit['_id']}: {error}"
        if skipped:
            log.warning("Left out %d unreadable records of %s, such as %s", skipped, index, example)
    if problem := Names({}, options.columns).unseen_column(notes.columns):
        raise InvalidInput(f"In the UBI indices, {problem}. {problem.remedy}")
    yield from reader.held_back()


def _scan(client: "Elasticsearch", index: str) -> Iterator[Record]:
    # Imported here, since reading a file should not wait for the client to load.
    from elasticsearch.helpers import ScanError, scan

    from reranker.cluster.connection import cluster_errors

    try:
        with cluster_errors():
            yield from scan(client, index=index)
    except ScanError as error:
        raise Unavailable(f"Cannot read all of `{index}`: {error}") from error
