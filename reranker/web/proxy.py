"""The proxy's view, for every path outside /_rerank."""

import gzip
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from wsgiref.types import WSGIEnvironment

from flask import Flask, Response, request
from werkzeug.http import parse_accept_header
from werkzeug.routing import BaseConverter
from werkzeug.wsgi import get_input_stream

from reranker.core.errors import Forbidden, InvalidInput, Unavailable
from reranker.core.events import Name
from reranker.core.settings import Settings
from reranker.core.validation import converted
from reranker.proxy.context import Context
from reranker.proxy.forwarding import HELD_BYTES, HOP_BY_HOP, ClusterRequest, held
from reranker.proxy.journal_guard import guarded
from reranker.proxy.paths import as_sent, only_reads, search_endpoint, sent_path
from reranker.proxy.proxy import Proxied, Proxy
from reranker.service.search.reranking import Options
from reranker.service.service import Service
from reranker.web.access import CREDENTIAL_HEADERS, Caller, Gate, Right, header_groups, header_text
from reranker.web.messages import inflated, note_outcome, plain_body

METHODS = "GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS"
COMPRESSED_FROM_BYTES = 1_024
MAX_INFLATED_BYTES = 100 << 20  # What a cluster accepts by default.

_OURS = "HTTP_X_RERANKER_"
_WITHHELD = HOP_BY_HOP | {"host", "expect", "content-length"}
_SPELLINGS = {name.replace("_", "-"): name for name in CREDENTIAL_HEADERS}  # WSGI spells "-" and "_" alike.


class ClusterPath(BaseConverter):
    """Any path outside our prefix. A slip under the prefix is told so, and never reaches the cluster."""

    regex = r"(?!_rerank(?:/|$))(?s:.*)"
    part_isolating = False
    weight = 1_000


def mount_proxy(app: Flask, service: Service, gate: Gate) -> None:
    proxy = Proxy(service)

    def view(path: str) -> Response:
        environ = request.environ
        _undouble(environ)
        caller = gate.admit(environ, Right.ANYONE)
        credentials = gate.access(environ, caller).credentials
        sent = _cluster_request(environ, caller, credentials, service.settings)
        if not (sent.method in ("GET", "POST") and (endpoint := search_endpoint(sent.path))):
            return _response(environ, proxy.forward(sent))
        try:
            return _response(environ, proxy.search(sent, endpoint, _search_body(sent), _context(environ, credentials)))
        except Unavailable:
            note_outcome(environ, "cluster_error")
            raise

    app.url_map.converters["cluster_path"] = ClusterPath
    app.add_url_rule("/<cluster_path:path>", "proxy", view, methods=METHODS, provide_automatic_options=False)


def _cluster_request(
    environ: WSGIEnvironment, caller: Caller, credentials: Mapping[str, str], settings: Settings
) -> ClusterRequest:
    """The request as it was sent, less our own headers, if this caller may send it."""
    method, raw_uri = environ["REQUEST_METHOD"], environ.get("RAW_URI") or environ.get("REQUEST_URI")
    path = sent_path(raw_uri, environ.get("SCRIPT_NAME", ""), environ["PATH_INFO"])
    if Right.WRITE not in caller.rights and not only_reads(method, path):
        raise Forbidden("The search key may only search and read documents. This takes the API key.")
    headers, source = _callers_headers(environ, settings) | dict(credentials), get_input_stream(environ)
    is_guarded = settings.journal == "cluster" and Right.HISTORY not in caller.rights
    # The guard must see what the cluster will, so the body is inflated here and goes on plain.
    encoding = headers.pop("content-encoding", "identity").lower() if is_guarded else "identity"
    body = held(inflated(source, encoding, MAX_INFLATED_BYTES))
    if not isinstance(body, bytes) and encoding == "identity" and environ.get("CONTENT_LENGTH"):
        headers["content-length"] = environ["CONTENT_LENGTH"]
    sent = ClusterRequest(method, path, as_sent(environ.get("QUERY_STRING", "")), headers, body)
    return guarded(sent, settings.journal_indices) if is_guarded else sent


def _callers_headers(environ: WSGIEnvironment, settings: Settings) -> dict[str, str]:
    headers = {}
    for variable, value in environ.items():
        if variable.startswith(("HTTP_", "CONTENT_")) and not variable.startswith(_OURS) and value:
            name = variable.removeprefix("HTTP_").lower().replace("_", "-")
            if name not in _WITHHELD and name != settings.signon_header.lower() and not name.startswith(":"):
                headers[_SPELLINGS.get(name, name)] = value
    return headers


def _context(environ: WSGIEnvironment, credentials: Mapping[str, str]) -> Context:
    names = "User", "Client", "Task", "Query", "Search-Id", "Synthetic"
    user, client, task, query, search_id, synthetic = (header_text(environ, f"X-Reranker-{name}") for name in names)
    return Context(
        credentials=credentials,
        options=Options(
            synthetic=synthetic == "true", client=converted(client, Name, "X-Reranker-Client") if client else None
        ),
        user=user,
        task=task,
        groups=header_groups(environ),
        query=query,
        search_id=search_id,
    )


def _undouble(environ: WSGIEnvironment) -> None:
    """The JavaScript client sends a header twice if its name has capitals, and the server joins the two."""
    for variable in [variable for variable in environ if variable.startswith(_OURS)]:
        value = environ[variable]
        half = value[: (len(value) - 1) // 2]
        if half and value in (f"{half},{half}", f"{half}, {half}"):
            environ[variable] = half


def _search_body(sent: ClusterRequest) -> bytes | None:
    if isinstance(sent.body, bytes):
        with suppress(InvalidInput):
            return plain_body(sent.body, sent.headers.get("content-encoding"), HELD_BYTES)
    return None


def _response(environ: WSGIEnvironment, proxied: Proxied) -> Response:
    for outcome in proxied.outcomes:
        note_outcome(environ, outcome)
    body, headers = proxied.body, proxied.headers
    accepted = environ.get("HTTP_ACCEPT_ENCODING", "")[:256]
    if isinstance(body, bytes) and len(body) >= COMPRESSED_FROM_BYTES and _takes_gzip(accepted):
        body, headers = gzip.compress(body, 1), [*headers, ("Content-Encoding", "gzip"), ("Vary", "Accept-Encoding")]
    return Response(body, proxied.status, headers, direct_passthrough=True)


@lru_cache(maxsize=64)
def _takes_gzip(accepted: str) -> bool:
    return parse_accept_header(accepted)["gzip"] > 0
