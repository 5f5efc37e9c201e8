"""The proxy: every path outside /_rerank. Searches come back reranked, and all else streams through."""

import logging
import re
from typing import cast
from wsgiref.types import WSGIEnvironment

from flask import Flask, Response, request
from werkzeug.routing import BaseConverter

from reranker.core.errors import Forbidden, InvalidInput, TooLarge, Unavailable
from reranker.engines.cluster import ClusterEngine
from reranker.service.service import Service
from reranker.web.access import Caller, Gate, Right, header_text
from reranker.web.messages import inflated, note_outcome
from reranker.web.proxy.analysis import PassThrough
from reranker.web.proxy.forwarding import HELD_BYTES, Cluster, Forwarding
from reranker.web.proxy.habits import Memory
from reranker.web.proxy.paths import reaches, search_endpoint
from reranker.web.proxy.searches import Context, Searches

METHODS = "GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS"
_OUR_HEADERS = [f"HTTP_X_RERANKER_{name}" for name in ("KEY", "USER", "TASK", "QUERY", "SYNTHETIC")]
_DOUBLED = re.compile(r"(.+), ?\1")

log = logging.getLogger(__name__)


class ClusterPath(BaseConverter):
    """Any path outside our prefix. A slip under the prefix is told so, and never reaches the cluster."""

    regex = r"(?!_rerank(?:/|$))(?s:.*)"
    part_isolating = False
    weight = 1_000


class Proxy:
    def __init__(self, service: Service, gate: Gate) -> None:
        self._service, self._gate, self._memory = service, gate, Memory(service.settings.id_field)
        self._cluster = Cluster(cast(ClusterEngine, service.stores.engine).connection, service.settings)

    def mount(self, app: Flask) -> None:
        app.url_map.converters["cluster_path"] = ClusterPath
        app.add_url_rule("/<cluster_path:path>", "proxy", self.view, methods=METHODS, provide_automatic_options=False)

    def view(self, path: str) -> Response:
        environ = request.environ
        _undouble(environ)
        caller, settings = self._gate.admit(environ, Right.ANYONE), self._service.settings
        forwarding = Forwarding(self._cluster, environ)
        guarded = settings.journal == "cluster" and Right.HISTORY not in caller.rights
        if guarded and reaches(settings.journal_index, forwarding.path, forwarding.query, forwarding.held or b""):
            raise Forbidden("The journal holds people's histories, so it takes the admin key.")
        endpoint = search_endpoint(forwarding.path)
        if not (endpoint and forwarding.method in ("GET", "POST")):
            return forwarding.as_it_came()
        try:
            body, context = _search_body(forwarding, environ), self._context(environ, caller)
            searches = Searches(self._service, self._memory, forwarding, endpoint, context)
            reply, outcome = searches.answer(forwarding.method, body)
        except PassThrough as passed:
            reply, outcome = None, passed.reason
        except Unavailable:  # The cluster itself, since a cache that is down only costs the order.
            raise
        except Exception:
            log.exception("A search could not be reranked, so it was passed through")
            reply, outcome = None, "proxy_fault"
        note_outcome(environ, outcome)
        return forwarding.respond(reply, outcome) if reply else forwarding.as_it_came(outcome)

    def _context(self, environ: WSGIEnvironment, caller: Caller) -> Context:
        user, task, query = (header_text(environ, f"X-Reranker-{name}") for name in ("User", "Task", "Query"))
        synthetic = header_text(environ, "X-Reranker-Synthetic") == "true"
        return Context(self._gate.access(environ, caller).credentials, user, task, query, synthetic)


def _undouble(environ: WSGIEnvironment) -> None:
    """The JavaScript client sends a header twice if its name has capitals, and the server joins the two."""
    for variable in _OUR_HEADERS:
        if "," in (value := environ.get(variable, "")) and (doubled := _DOUBLED.fullmatch(value)):
            environ[variable] = doubled[1]


def _search_body(forwarding: Forwarding, environ: WSGIEnvironment) -> bytes:
    accepted, sent = forwarding.headers.get("accept", "*/*"), forwarding.headers.get("content-type", "")
    if forwarding.held is None or not ("json" in accepted or "*/*" in accepted):
        raise PassThrough("unreadable")
    try:
        body = inflated(environ, forwarding.held, HELD_BYTES)
    except (InvalidInput, TooLarge) as error:
        raise PassThrough("unreadable") from error
    if "json" not in sent and (body or sent):  # With no Accept, the cluster replies in the request's format.
        raise PassThrough("unreadable")
    return body
