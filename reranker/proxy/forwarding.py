"""Carrying one request to the cluster with the caller's own headers, and its reply back."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from time import perf_counter

import msgspec

from reranker.cluster.connection import Connection, Reply, Stream, plain_media_type

HELD_BYTES = 1 << 20  # A longer body is streamed. So it is never parsed, and never sent to a second node.
LONG_WAIT_SECONDS = 3_600.0  # A reindex or a snapshot may rightly be silent for far longer than a search.
PRODUCT = "x-elastic-product"
HOP_BY_HOP = frozenset(
    "connection keep-alive proxy-authenticate proxy-authorization te trailer transfer-encoding upgrade".split()  # noqa: SIM905
)


class ClusterRequest(msgspec.Struct, frozen=True):
    method: str
    path: str  # Quoted, as the query is.
    query: str
    headers: Mapping[str, str]  # With names in lower case.
    body: bytes | Iterator[bytes]


class Upstream:
    """The cluster, as a worker's requests share it."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.is_elasticsearch = False  # Until a reply says so. OpenSearch refuses the versioned media types.


class Forwarding:
    def __init__(self, upstream: Upstream, request: ClusterRequest) -> None:
        self._upstream, self.request, self._headers = upstream, request, dict(request.headers)
        self._started, self._waited = perf_counter(), 0.0
        if not upstream.is_elasticsearch:
            for name in self._headers.keys() & {"accept", "content-type"}:
                self._headers[name] = plain_media_type(self._headers[name])

    def as_it_came(self, is_search: bool) -> Stream:
        request, asked = self.request, perf_counter()
        target, seconds = _target(request.path, request.query), None if is_search else LONG_WAIT_SECONDS
        stream = self._upstream.connection.stream(request.method, target, request.body or None, self._headers, seconds)
        self._waited += perf_counter() - asked
        return stream

    def send(self, method: str, path: str, query: str, body: bytes, media: Mapping[str, str] = {}) -> Reply:
        """A request of our making, on the caller's behalf."""
        headers = {name: value for name, value in self._headers.items() if not name.endswith("-encoding")}
        if body and "content-type" not in headers:
            headers["content-type"] = _matching_type(headers.get("accept", ""))
        asked = perf_counter()
        reply = self._upstream.connection.send(method, _target(path, query), body or None, {**headers, **media})
        self._waited += perf_counter() - asked
        return reply

    def relayed(self, reply: Reply | Stream, outcome: str | None) -> list[tuple[str, str]]:
        """The headers for the caller. Those of a reply that has been read no longer describe its encoding."""
        dropped = HOP_BY_HOP if isinstance(reply, Stream) else HOP_BY_HOP | {"content-length", "content-encoding"}
        kept = [(name, value) for name, value in reply.headers.items() if name.lower() not in dropped]
        if PRODUCT in reply.headers:
            self._upstream.is_elasticsearch = True
        else:  # The official clients refuse a server that does not send it.
            kept.append((PRODUCT, "Elasticsearch"))
        ours, why = perf_counter() - self._started - self._waited, f';desc="{outcome}"' if outcome else ""
        kept.append(("Server-Timing", f"cluster;dur={1000 * self._waited:.2f}, reranker;dur={1000 * ours:.2f}{why}"))
        return kept


def held(chunks: Iterable[bytes], limit: int = HELD_BYTES) -> bytes | Iterator[bytes]:
    """A body's bytes if it is short, and otherwise its chunks."""
    start, rest = bytearray(), iter(chunks)
    for chunk in rest:
        start += chunk
        if len(start) > limit:
            return chain([bytes(start)], rest)
    return bytes(start)


def _matching_type(accept: str) -> str:
    """Elasticsearch wants both media types versioned, or neither, and disregards an Accept that lists several."""
    return accept if plain_media_type(accept) != accept and "," not in accept else "application/json"


def _target(path: str, query: str) -> str:
    return f"{path}?{query}" if query else path
