"""Carrying one request to the cluster, with the caller's own headers, and its reply back."""

import gzip
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from itertools import chain
from time import perf_counter
from wsgiref.types import WSGIEnvironment

from flask import Response
from urllib3 import HTTPHeaderDict
from werkzeug.http import parse_accept_header
from werkzeug.wsgi import get_content_length, get_input_stream

from reranker.cluster.connection import CHUNK_BYTES, Connection, Reply, plain_media_type
from reranker.core.settings import Settings
from reranker.web.access import CREDENTIAL_HEADERS
from reranker.web.proxy.paths import requoted

HELD_BYTES = 1 << 20  # A longer body is streamed. So it is never parsed, and never sent to a second node.
COMPRESSED_FROM = 1_024
PATIENCE = 3_600.0  # A reindex or a snapshot may rightly be silent for far longer than a search.
PRODUCT = "x-elastic-product"

_HOP_BY_HOP = frozenset(
    "connection keep-alive proxy-authenticate proxy-authorization te trailer transfer-encoding upgrade".split()  # noqa: SIM905
)
_OF_THE_SENDING = _HOP_BY_HOP | {"content-length", "content-encoding"}
# WSGI spells a hyphen and an underscore alike.
_SPELLINGS = {name.replace("_", "-"): name for name in CREDENTIAL_HEADERS}


class Relayed(Response):
    default_mimetype = None  # The headers are the cluster's own.


class Cluster:
    """What a worker's requests share."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self.connection = connection
        self.withheld = _HOP_BY_HOP | {"host", "expect", "content-length", settings.signon_header.lower()}
        self.is_elasticsearch = False  # Until a reply says so. OpenSearch refuses the versioned media types.


class Forwarding:
    def __init__(self, cluster: Cluster, environ: WSGIEnvironment) -> None:
        self._started, self._waited = perf_counter(), 0.0
        self._cluster, self._length, self.method = cluster, get_content_length(environ), environ["REQUEST_METHOD"]
        sent = environ.get("RAW_URI") or environ.get("REQUEST_URI") or ""
        verbatim = sent.startswith("/") and not environ.get("SCRIPT_NAME")
        self.path = sent.partition("?")[0] if verbatim else requoted(environ["PATH_INFO"].encode("latin-1") or b"/")
        self.query: str = environ.get("QUERY_STRING", "").encode("latin-1").decode(errors="replace")
        self.headers = self._callers_headers(environ)
        self._body = self._callers_body(environ)

    @property
    def held(self) -> bytes | None:
        """The body, unless it is being streamed."""
        return self._body if isinstance(self._body, bytes) else None

    def as_it_came(self, outcome: str | None = None) -> Response:
        """`outcome` is why a search was not reranked. Any other request has none."""
        headers = self.headers
        if self._length and self.held is None:
            headers = headers | {"content-length": str(self._length)}
        asked = perf_counter()
        answer = self._cluster.connection.stream(
            self.method,
            _target(self.path, self.query),
            self._body or None,
            headers,
            None if outcome else PATIENCE,
        )
        self._waited += perf_counter() - asked
        return Relayed(
            answer, answer.status, self._relayed(answer.headers, _HOP_BY_HOP, outcome), direct_passthrough=True
        )

    def send(self, method: str, path: str, query: str, body: bytes, media: Mapping[str, str] = {}) -> Reply:
        """A request of our making, on the caller's behalf."""
        headers = {name: value for name, value in self.headers.items() if not name.endswith("-encoding")}
        if body and "content-type" not in headers:  # Elasticsearch wants both media types versioned, or neither.
            accepted = headers.get("accept", "")
            headers["content-type"] = accepted if plain_media_type(accepted) != accepted else "application/json"
        asked = perf_counter()
        reply = self._cluster.connection.send(method, _target(path, query), body or None, {**headers, **media})
        self._waited += perf_counter() - asked
        return reply

    def respond(self, reply: Reply, outcome: str) -> Response:
        body, headers = reply.body, self._relayed(reply.headers, _OF_THE_SENDING, outcome)
        may_compress = len(body) >= COMPRESSED_FROM and "accept-encoding" in self.headers
        if may_compress and _takes_gzip(self.headers["accept-encoding"]):
            body = gzip.compress(body, 1)
            headers += ("Content-Encoding", "gzip"), ("Vary", "Accept-Encoding")
        return Relayed(body, reply.status, headers, direct_passthrough=True)

    def _relayed(self, headers: HTTPHeaderDict, dropped: frozenset[str], outcome: str | None) -> list[tuple[str, str]]:
        kept = [(name, value) for name, value in headers.items() if name.lower() not in dropped]
        if PRODUCT in headers:
            self._cluster.is_elasticsearch = True
        else:  # The official clients refuse a server that does not send it.
            kept.append((PRODUCT, "Elasticsearch"))
        ours, why = perf_counter() - self._started - self._waited, f';desc="{outcome}"' if outcome else ""
        kept.append(("Server-Timing", f"cluster;dur={1000 * self._waited:.2f}, reranker;dur={1000 * ours:.2f}{why}"))
        return kept

    def _callers_headers(self, environ: WSGIEnvironment) -> dict[str, str]:
        headers = {}
        for variable, value in environ.items():
            if variable.startswith(("HTTP_", "CONTENT_")) and not variable.startswith("HTTP_X_RERANKER_") and value:
                name = variable.removeprefix("HTTP_").lower().replace("_", "-")
                if name not in self._cluster.withheld:
                    headers[_SPELLINGS.get(name, name)] = value
        if not self._cluster.is_elasticsearch:
            headers |= {name: plain_media_type(headers[name]) for name in ("accept", "content-type") if name in headers}
        return headers

    def _callers_body(self, environ: WSGIEnvironment) -> bytes | Iterator[bytes]:
        held, rest = bytearray(), iter(partial(get_input_stream(environ).read, CHUNK_BYTES), b"")
        for chunk in rest:
            held += chunk
            if len(held) > HELD_BYTES:
                return chain([bytes(held)], rest)
            if len(held) == self._length:  # Another read would be another wait for the server.
                break
        return bytes(held)


def _target(path: str, query: str) -> str:
    return f"{path}?{query}" if query else path


@lru_cache(maxsize=64)
def _takes_gzip(accepted: str) -> bool:
    return parse_accept_header(accepted)["gzip"] > 0
