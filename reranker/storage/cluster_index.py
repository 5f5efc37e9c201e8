"""The hidden index that holds a journal, and the few kinds of request that are made of it."""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from reranker.cluster.connection import ClusterError, Connection, cluster_errors, segment
from reranker.core.errors import Conflict, Unavailable
from reranker.storage.journal_format import FORMAT, check_format

Json = dict[str, Any]
Action = tuple[str, Json, Json | None]  # A bulk operation, its target, and the document if it takes one.

PAGE = 2_000
SCROLL_LIFE = "5m"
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
FIELDS = {
    "kind": KEYWORD,
    "time": {"type": "double"},
    "person": KEYWORD,
    "search": KEYWORD,
    "save": KEYWORD,
    "json": {"type": "keyword", "index": False, "doc_values": False},
    "data": {"type": "binary"},
}


class JournalIndex:
    """Created by the first request that needs it. Whatever the cluster refuses, or does in part, is `Unavailable`.

    Its name is an alias, and writes insist on that. Were the index deleted, a write would otherwise make a plain one.
    """

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._name = name
        self._path = f"/{segment(name)}"
        self._identity = ""

    def identity(self) -> str:
        if not self._identity:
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
        """How many took effect. The others lost to an existing document, or had none to delete."""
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
        self._require_whole(self.call("POST", "_refresh"))
        body = {"query": {"bool": {"filter": list(filters)}}, "sort": ["_doc"], **options}
        if limit is not None and limit <= PAGE:
            yield from self._hits(self.call("POST", "_search", {**body, "size": limit, "track_total_hits": False}))
        else:
            yield from self._scroll({**body, "size": PAGE})

    def count(self, filters: Iterable[Json]) -> int:
        self._require_whole(self.call("POST", "_refresh"))
        self._require_whole(reply := self.call("POST", "_count", {"query": {"bool": {"filter": list(filters)}}}))
        return int(reply["count"])

    def _scroll(self, body: Json) -> Iterator[Json]:
        page = self.call("POST", "_search", body, scroll=SCROLL_LIFE)
        scroll = {"scroll_id": page.get("_scroll_id")}
        left = page["hits"]["total"]["value"]
        try:
            while True:
                hits = self._hits(page)
                yield from hits
                if not (left := left - len(hits)):
                    return
                if not hits:
                    raise self._failure(f"a search ended with {left} documents unread")
                with self._refusals():
                    page = self._connection.call("POST", "/_search/scroll", {**scroll, "scroll": SCROLL_LIFE})
                scroll = {"scroll_id": page.get("_scroll_id", scroll["scroll_id"])}
        finally:
            with suppress(ClusterError, Unavailable):  # Then it is left to expire.
                self._connection.call("DELETE", "/_search/scroll", scroll)

    def _hits(self, page: Json) -> list[Json]:
        self._require_whole(page)
        if page["timed_out"] or page["_shards"]["successful"] < page["_shards"]["total"]:
            raise self._failure("a search gave only part of its results")
        hits: list[Json] = page["hits"]["hits"]
        return hits

    def _require_whole(self, reply: Json) -> None:
        if reply["_shards"]["failed"]:
            raise self._failure("some of its shards failed")

    def _open(self) -> str:
        with self._refusals():
            mark = self._mark()
        if not mark:
            raise Conflict(f"The index {self._name} is not a reranker journal. Set another `journal_index`.")
        check_format(mark["format"], self._name)
        deadline = time.monotonic() + START_UP_SECONDS
        while not self._has_started() and time.monotonic() < deadline:
            time.sleep(0.05)
        return str(mark["identity"])

    def _has_started(self) -> bool:
        with self._refusals():
            return "error" not in self._connection.call("POST", f"{self._path}/_mget", {"ids": ["any"]})["docs"][0]

    def _mark(self) -> Json | None:
        """The format and identity. They are part of the mapping, so that no index of ours is ever without them."""
        try:
            indices = self._connection.call("GET", f"{self._path}/_mapping")
        except ClusterError as error:
            if error.status != 404:
                raise
            self._create()
            indices = self._connection.call("GET", f"{self._path}/_mapping")
        marks = [index["mappings"].get("_meta", {}).get("reranker") for index in indices.values()]
        return marks[0] if len(marks) == 1 else None

    def _create(self) -> None:
        mark = {"format": FORMAT, "identity": secrets.token_hex(16)}
        mappings = {"_meta": {"reranker": mark}, "dynamic": False, "properties": FIELDS}
        index = {"settings": SETTINGS, "mappings": mappings, "aliases": {self._name: {"is_hidden": True}}}
        try:
            self._connection.call("PUT", f"{self._path}-{FORMAT}", index)
        except ClusterError as error:
            if error.type != "resource_already_exists_exception":
                raise

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except ClusterError as error:
            raise self._failure(error) from error

    def _failure(self, reason: object) -> Unavailable:
        self._identity = ""  # The index may have been deleted or replaced, so the next call looks again.
        return Unavailable(f"Cannot use the journal {self._name}: {reason}")
