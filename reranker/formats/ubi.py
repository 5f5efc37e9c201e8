"""User Behavior Insights (UBI 1.3) queries and events, as ours.

The schema is not enforced: its own suggested action names fail it, and sites add what they like.
"""

import logging
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from reranker.core.errors import Unavailable
from reranker.core.events import MAX_HITS, Event, Search, Visit, digest, encode_event
from reranker.formats.fields import build, read_field
from reranker.formats.options import ReadOptions
from reranker.formats.problems import BAD_DATA
from reranker.formats.records import Record
from reranker.formats.values import Notation

if TYPE_CHECKING:
    from elasticsearch import Elasticsearch

log = logging.getLogger(__name__)

QUERY_MEMBERS = {"user_query", "query_id", "client_id", "application", "query_attributes", "object_id_field"}
QUERY_MEMBERS |= {"timestamp", "query_response_id", "query_response_hit_ids"}

# Sites name their own actions, so any name with one of these words counts: result_click, addToCart.
_VISIT_WORDS = {"click", "clicked", "clickthrough", "open", "view", "watch", "read", "cart", "purchase", "dwell"}
_SIGNAL_WORDS = {"bookmark": "bookmarked", "save": "saved", "download": "saved", "print": "printed"}
_OTHER_WORDS = {"hover", "remove", "impression"}
_DWELL_PER_SECOND = {"dwell": 1, "dwell_time": 1, "dwell_seconds": 1, "dwell_ms": 1000, "dwell_time_ms": 1000}


def is_ubi(record: Record) -> bool:
    """Asked only of a record that has no `doc`, and no `type` of ours."""
    is_query = "user_query" in record and ("query_id" in record or record.keys() <= QUERY_MEMBERS)
    return is_query or "action_name" in record


class UbiReader:
    """Turns records into events one by one, except for impressions: together they make a search's `shown`."""

    def __init__(self, options: ReadOptions) -> None:
        self._notation = Notation(options)
        self._user = options.columns.get("user", "user_id")
        self._impressions: dict[str, dict[float, Search]] = {}

    def read(self, record: Record) -> Event | None:
        if "action_name" not in record:
            return self._search(record)
        words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", str(record["action_name"]))}
        if "impression" in words:
            self._note_impression(record)
        if words & _OTHER_WORDS or not words & {*_VISIT_WORDS, *_SIGNAL_WORDS}:
            return None
        return self._visit(record, {_SIGNAL_WORDS[word]: True for word in words & _SIGNAL_WORDS.keys()})

    def shown(self) -> Iterator[Search]:
        """A second report of each search with impressions. Positions matter, so its list ends at the first gap."""
        for seen in self._impressions.values():
            first = 0 if 0 in seen else 1
            end = next(ordinal for ordinal in range(first, len(seen) + 2) if ordinal not in seen)
            run = [seen[ordinal] for ordinal in range(first, end)][:MAX_HITS]
            if run:
                yield replace(run[0], shown=[doc for report in run for doc in report.shown])

    def _search(self, record: Record) -> Search:
        # `client_id` is never the user: it would differ from the events' `user_id`, and part them from their search.
        fields = {
            "id": self._get(record, "id", "query_id"),
            "time": self._get(record, "time", "timestamp"),
            "user": self._get(record, "user", self._user, f"query_attributes.{self._user}"),
            "task": self._get(record, "task", "query_attributes.task_id"),
            "query": self._get(record, "query", "user_query") or "",
            "hits": self._get(record, "hits", "query_response_hit_ids", "query_response_object_ids"),
        }
        return build(Search, fields)

    def _visit(self, record: Record, signals: dict[str, Any]) -> Visit | None:
        if not (doc := self._get(record, "doc", "event_attributes.object.object_id")):
            return None  # A click on something other than a result.
        for name, per_second in _DWELL_PER_SECOND.items():
            if (dwell := self._get(record, "dwell", f"event_attributes.{name}")) is not None:
                signals["dwell"] = dwell / per_second
        fields = {
            "time": self._get(record, "time", "timestamp"),
            "search": self._get(record, "search", "query_id"),
            "user": self._get(record, "user", self._user, f"event_attributes.{self._user}"),
            "task": self._get(record, "task", "event_attributes.task_id"),
            "query": self._get(record, "query", "user_query") or None,
        }
        visit = build(Visit, {"doc": doc, **fields, **signals})
        # A click, and the dwell or purchase after it, are reports of one visit.
        if occasion := visit.search or self._get(record, "id", "session_id"):
            visit.id = "ubi-" + digest(encode_event([ascii(occasion), None if visit.search else visit.query, doc]))
        return visit

    def _note_impression(self, record: Record) -> None:
        doc = self._get(record, "doc", "event_attributes.object.object_id")
        ordinal = self._get(record, "clicks", "event_attributes.position.ordinal")
        if not (doc and ordinal is not None and (id := self._get(record, "id", "query_id"))):
            return
        query, time = self._get(record, "query", "user_query"), self._get(record, "time", "timestamp")
        report = build(Search, {"id": id, "time": time, "query": query or "", "shown": [doc]})
        self._impressions.setdefault(id, {}).setdefault(ordinal, report)

    def _get(self, record: Record, field: str, *paths: str) -> Any:
        """The first value found, read as one of our fields. A table has a whole path as a column's name."""
        for path in paths:
            value: Any = record
            for key in [path] if path in record else path.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            if value is not None:
                return read_field(field, value, self._notation, label=path)
        return None


def read_ubi_indices(
    client: "Elasticsearch", queries_index: str = "ubi_queries", events_index: str = "ubi_events"
) -> Iterator[Event]:
    """Browsers wrote these records and nobody can mend them, so bad ones are left out, with a warning."""
    reader = UbiReader(ReadOptions())
    for index in (queries_index, events_index):
        skipped, example = 0, ""
        for hit in _scan(client, index):
            try:
                record = hit.get("_source", {})
                if not is_ubi(record):
                    raise ValueError("it has neither `action_name` nor `user_query`")
                if event := reader.read(record):
                    yield event
            except BAD_DATA as error:
                skipped, example = skipped + 1, example or f"{hit['_id']}: {error}"
        if skipped:
            log.warning("Left out %d unreadable records of %s, such as %s", skipped, index, example)
    yield from reader.shown()


def _scan(client: "Elasticsearch", index: str) -> Iterator[Record]:
    # Imported here, since reading a file should not wait for the client to load.
    from elasticsearch.helpers import ScanError, scan

    from reranker.cluster.connection import cluster_errors

    try:
        with cluster_errors():
            yield from scan(client, index=index)
    except ScanError as error:
        raise Unavailable(f"Cannot read all of `{index}`: {error}") from error
