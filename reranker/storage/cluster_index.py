"""The hidden index that holds a cluster journal: finding or creating it, and the few requests that are made of it."""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from reranker.cluster import serverless
from reranker.cluster.connection import ClusterError, Connection, cluster_errors, segment
from reranker.cluster.results import scan, whole
from reranker.core.errors import Conflict, Unavailable
from reranker.storage.journal_format import check_format

Json = dict[str, Any]
Action = tuple[str, Json, Json | None]  # A bulk operation, its target, and the document if it takes one.

FORMAT = 1
PAGE = 2_000
START_UP_SECONDS = 2.0  # How long the shards of an index that another host has just made may take to start.
NDJSON = {"accept": "application/json", "content-type": "application/x-ndjson"}
KEYWORD = {"type": "keyword"}
SETTINGS = {
    "hidden": True,
    "number_of_shards": 1,
    "auto_expand_replicas": "0-1",
    "translog.durability": "request",  # These two are the defaults, which a catch-all template could change.
    "default_pipeline": "_none",
}
FIELDS = {  # An event's `json` is only in the source. Elasticsearch 8.2 to 8.6 refuse even an unindexed 32 KB keyword.
    "kind": KEYWORD,
    "time": {"type": "double"},
    "person": KEYWORD,
    "search": KEYWORD,
    "save": KEYWORD,
    "data": {"type": "binary"},
}
UNLIMITED_JSON = {"json": {"type": "keyword", "index": False, "doc_values": False, "ignore_above": 0}}


class JournalIndex:
    """Created by the first request that needs it. Whatever the cluster refuses, or does in part, is `Unavailable`.

    Its name is an alias, and writes insist on that. Were the index deleted, a write would otherwise make a plain one.
    """

    def __init__(self, connection: Connection, names: Sequence[str]) -> None:
        """The first of the names that exists is used. If none does, the last is created."""
        self._connection, self._names, self._name = connection, names, names[-1]
        self._identity = ""  # Empty until the index has been opened.

    @property
    def _path(self) -> str:
        return f"/{segment(self._name)}"

    def identity(self) -> str:
        if not self._identity:
            with self._refusals():
                self._identity = self._open()
        return self._identity

    def call(self, method: str, action: str, body: Json | None = None, **params: object) -> Any:
        self.identity()
        with self._refusals():
            return self._connection.call(method, f"{self._path}/{action}", body, params=params)

    def get(self, id: str) -> Json | None:
        """The latest version of a document, whether or not searches see it yet."""
        [document] = self.call("POST", "_mget", {"ids": [id]})["docs"]
        if "error" in document:
            raise self._failure(document["error"]["type"])
        return document if document["found"] else None

    def write(self, actions: Sequence[Action]) -> int:
        """Return how many actions took effect. The others lost to an existing document, or had none to delete."""
        self.identity()
        lines = [line for verb, target, document in actions for line in ({verb: target}, document) if line]
        params = {"require_alias": "true", "filter_path": "items.*.status,items.*.error.type"}
        body = msgspec.json.Encoder().encode_lines(lines)
        with self._refusals(), cluster_errors():
            reply = self._connection.client.perform_request(
                "POST", f"{self._path}/_bulk", params=params, headers=NDJSON, body=body
            ).body
        results = [result for item in reply.get("items", ()) for result in item.values()]
        if len(results) != len(actions):
            raise self._failure(f"{len(results)} of {len(actions)} writes were answered")
        for result in results:
            if "error" in result and result["status"] != 409:
                raise self._failure(f"a write was refused with {result['status']} ({result['error']['type']})")
        return sum(result["status"] < 300 for result in results)

    def search(self, filters: Iterable[Json], limit: int | None = None, **options: object) -> Iterator[Json]:
        """The hits, from one snapshot that holds every acknowledged write.

        It is readers who refresh, since they are far fewer than writers, and a refresh with nothing new is cheap.
        """
        body = {"query": self._fresh(filters), "sort": ["_doc"], **options}
        size = PAGE if limit is None else min(limit, PAGE)
        page = self.call("POST", "_search", {**body, "size": size, "track_total_hits": False})
        with self._refusals():
            hits = whole(page)["hits"]["hits"]
            is_all = len(hits) < size or size == limit  # Most reads fit one page, and a scroll takes two more requests.
            yield from hits if is_all else scan(self._connection, self._name, body, size=PAGE)

    def count(self, filters: Iterable[Json]) -> int:
        return int(whole(self.call("POST", "_count", {"query": self._fresh(filters)}))["count"])

    def _fresh(self, filters: Iterable[Json]) -> Json:
        """A query for these filters, once every acknowledged write is there for it to find."""
        if self.call("POST", "_refresh")["_shards"]["failed"]:
            raise self._failure("some of its shards failed")
        return {"bool": {"filter": list(filters)}}

    def _open(self) -> str:
        self._name, mappings = find(self._connection, self._names) or self._create()
        # The format and identity are part of the mapping, so that no index of ours is ever without them.
        if not (len(mappings) == 1 and (mark := mappings[0].get("_meta", {}).get("reranker"))):
            raise Conflict(f"The index {self._name} is not a reranker journal. Set another `journal_index`.")
        check_format(mark["format"], FORMAT, self._name)
        self._lift_size_limit(mappings[0])
        deadline, probe = time.monotonic() + START_UP_SECONDS, ("POST", f"{self._path}/_mget", {"ids": ["any"]})
        while "error" in self._connection.call(*probe)["docs"][0] and time.monotonic() < deadline:
            time.sleep(0.05)
        return str(mark["identity"])

    def _lift_size_limit(self, mapping: Json) -> None:
        """Lift the size limit of `json` in release 0.1's mapping. OpenSearch may refuse, but has no such limit."""
        if "json" in mapping["properties"] and "ignore_above" not in mapping["properties"]["json"]:
            with suppress(ClusterError):
                self._connection.call("PUT", f"{self._path}/_mapping", {"properties": UNLIMITED_JSON})

    def _create(self) -> tuple[str, list[Json]]:
        self._name = self._names[-1]
        mark = {"format": FORMAT, "identity": secrets.token_hex(16)}
        mappings = {"_meta": {"reranker": mark}, "dynamic": False, "properties": FIELDS}
        index = {"settings": SETTINGS, "mappings": mappings, "aliases": {self._name: {"is_hidden": True}}}
        serverless.put(self._connection, f"{self._path}-{FORMAT}", index)
        return find(self._connection, self._names) or (self._name, [])  # Another host may have got there first.

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except ClusterError as error:
            raise self._failure(error) from error

    def _failure(self, reason: object) -> Unavailable:
        self._identity = ""  # The index may have been deleted or replaced, so the next call looks again.
        return Unavailable(f"Cannot use the journal {self._name}: {reason}")


def find(connection: Connection, names: Sequence[str]) -> tuple[str, list[Json]] | None:
    """Return the first of the names that exists, with the mappings behind it.

    A name that may not be looked at is an error. Passing it over might start an empty journal beside a full one.
    """
    for name in names:
        if (indices := connection.find(f"/{segment(name)}/_mapping")) is not None:
            return name, [index["mappings"] for index in indices.values()]
    return None
