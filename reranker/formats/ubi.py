"""Reads User Behavior Insights (UBI 1.3) queries and events as searches and visits.

The schema is not enforced: its own suggested action names fail it, and sites add what they like.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from reranker.core.events import MAX_HITS, Event, Search, Visit, digest, encode_event
from reranker.formats.columns import action_flags, action_words, is_visit
from reranker.formats.fields import build
from reranker.formats.json_records import Record
from reranker.formats.names import plain
from reranker.formats.problems import quoted
from reranker.formats.sources import Source

QUERY_MEMBERS = {"user_query", "query_id", "client_id", "application", "query_attributes", "object_id_field"}
QUERY_MEMBERS |= {"timestamp", "query_response_id", "query_response_hit_ids"}

_USUAL_ID_FIELDS = {"", "id", "doc", "docid", "document", "documentid", "objectid"}  # As `plain` writes them.
_DWELL_PER_SECOND = {"dwell": 1, "dwell_time": 1, "dwell_seconds": 1, "dwell_ms": 1000, "dwell_time_ms": 1000}

Impression = tuple[float, Search]  # A position, and a search that shows one document.


def is_ubi(record: Record) -> bool:
    """Whether a record that has no `doc`, and no `type` of ours, is one of UBI's."""
    is_query = "user_query" in record and ("query_id" in record or record.keys() <= QUERY_MEMBERS)
    return is_query or "action_name" in record


class UbiReader:
    """Turns records into events one by one, except for those that `held_back` gives at the end."""

    def __init__(self, source: Source) -> None:
        self._source, self._notes, columns = source, source.notes, source.options.columns
        self._user, self._groups = columns.get("user", "user_id"), columns.get("groups", "groups")
        self._clients = [columns["client"]] if "client" in columns else ["client_id", "session_id"]
        self._id_fields = {*_USUAL_ID_FIELDS, *map(plain, source.options.id_fields)}
        self._impressions: defaultdict[str | None, dict[float, Search]] = defaultdict(dict)
        self._by_unknown_field: defaultdict[str, list[Visit | Impression]] = defaultdict(list)

    def read(self, record: Record) -> list[Event]:
        self._notes.add_columns((key for key, value in record.items() if not isinstance(value, dict)), {})
        if "action_name" not in record:
            return [self._search(record)]
        action = self._get(record, "action", "action_name")
        field = self._get(record, "id field", "event_attributes.object.object_id_field") or ""
        is_impression = "impression" in action_words(action)
        doc = (is_impression or is_visit(action)) and self._get(record, "doc", "event_attributes.object.object_id")
        if not doc:
            return self._source.leave_out("actions that are no visit")
        report = self._impression(record, doc) if is_impression else self._visit(record, doc, action_flags(action))
        if report and plain(field) not in self._id_fields and plain(field) not in self._notes.id_fields:
            self._by_unknown_field[field].append(report)  # A query further on may yet name its hits by this field.
            return []
        return self._accept(report) if report else []

    def held_back(self) -> Iterator[Event]:
        """Yield the actions that had to wait for their queries, and then what the impressions say was shown."""
        for field, reports in self._by_unknown_field.items():
            if plain(field) in self._notes.id_fields:
                yield from (event for report in reports for event in self._accept(report))
            else:
                reason = f"actions on objects named by {quoted(field)} (if those are documents, pass --object-id-field)"
                self._notes.left_out[reason] += len(reports)
        for seen in self._impressions.values():
            first = 0 if 0 in seen else 1
            gap = next(ordinal for ordinal in range(first, len(seen) + 2) if ordinal not in seen)
            if run := [seen[ordinal] for ordinal in range(first, gap)][:MAX_HITS]:  # Later positions would be wrong.
                yield replace(run[0], shown=[doc for report in run for doc in report.shown])

    def _accept(self, report: Visit | Impression) -> list[Event]:
        if isinstance(report, Visit):
            return [report]
        ordinal, search = report
        self._impressions[search.id].setdefault(ordinal, search)
        return []

    def _search(self, record: Record) -> Search:
        if field := self._get(record, "id field", "object_id_field"):
            self._notes.id_fields.add(plain(field))
        fields = {
            "id": self._get(record, "id", "query_id"),
            "query": self._get(record, "query", "user_query") or "",
            "hits": self._get(record, "hits", "query_response_hit_ids", "query_response_object_ids"),
        }
        return build(Search, self._context(record, "query_attributes") | fields)

    def _visit(self, record: Record, doc: str, fields: dict[str, Any]) -> Visit:
        for name, per_second in _DWELL_PER_SECOND.items():
            if (dwell := self._get(record, "dwell", f"event_attributes.{name}")) is not None:
                fields["dwell"] = dwell / per_second
        search, query = self._get(record, "search", "query_id"), self._get(record, "query", "user_query") or None
        # A click, and the dwell or purchase after it, are reports of one visit, so they must get the same id.
        if occasion := search or self._get(record, "session", "session_id"):
            fields["id"] = "ubi-" + digest(encode_event([ascii(occasion), None if search else query, doc]))
        fields |= {"doc": doc, "search": search, "query": query}
        return build(Visit, self._context(record, "event_attributes") | fields)

    def _impression(self, record: Record, doc: str) -> Impression | None:
        ordinal = self._get(record, "position", "event_attributes.position.ordinal")
        if ordinal is None or not (id := self._get(record, "search", "query_id")):
            return None
        query, time = self._get(record, "query", "user_query"), self._get(record, "time", "timestamp")
        return ordinal, build(Search, {"id": id, "time": time, "query": query or "", "shown": [doc]})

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
        """Read the first of these paths that has a value, as one of our fields. In a table, a path names a column."""
        for path in paths:
            value: Any = record
            for key in [path] if path in record else path.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            if value is not None:
                self._notes.columns[path] = self._notes.columns.get(path) or field
                if (found := self._source.value(field, value, path)) is not None:
                    return found
        return None
