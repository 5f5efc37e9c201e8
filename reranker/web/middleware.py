"""What every request gets: an id, a place in the metrics and the log, and CORS. It is plain WSGI, for speed."""

import logging
import re
import secrets
from collections.abc import Collection, Iterable
from itertools import count
from time import perf_counter
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from reranker.web.logs import request_id
from reranker.web.metrics import OUTCOME, SYNTHETIC, Metrics

PREFIX = "/_rerank"
# Neither cookies nor keys are allowed: a page on another origin acts through a token.
PREFLIGHT = [
    ("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE"),
    ("Access-Control-Allow-Headers", "Content-Type, Content-Encoding, X-Reranker-Token, X-Request-Id"),
    ("Access-Control-Max-Age", "7200"),
]

log = logging.getLogger(__name__)
_is_plain = re.compile(r"[\w.:-]{1,64}", re.ASCII).fullmatch


def observed(app: WSGIApplication, metrics: Metrics) -> WSGIApplication:
    worker, numbers = secrets.token_hex(6), count()

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        began, id = perf_counter(), environ.get("HTTP_X_REQUEST_ID")
        id = id if id and _is_plain(id) else f"{worker}-{next(numbers)}"

        def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            route, code, seconds = _route(environ), int(status[:3]), perf_counter() - began
            outcome = environ.get(OUTCOME)
            metrics.count(route, code, outcome, environ.get(SYNTHETIC) == "true", seconds)
            level = logging.DEBUG if code < 400 else logging.INFO if code < 500 else logging.WARNING
            if log.isEnabledFor(level):
                fields = {"route": route, "status": code, "outcome": outcome, "ms": round(1000 * seconds, 2)}
                log.log(level, "Answered", extra={"fields": fields})
            return start_response(status, [*headers, ("X-Request-Id", id)], *error)

        outer = request_id.set(id)
        try:
            return app(environ, start)
        finally:
            request_id.reset(outer)

    return application


def shared_with(app: WSGIApplication, origins: Collection[str]) -> WSGIApplication:
    """Let pages on these origins call the routes below the prefix, and so neither `POST /_rerank` nor the proxy."""

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not environ.get("PATH_INFO", "").startswith(f"{PREFIX}/"):
            return app(environ, start_response)
        added = [("Vary", "Origin")]
        if (origin := environ.get("HTTP_ORIGIN")) and origin in origins:
            added.append(("Access-Control-Allow-Origin", origin))
            if environ["REQUEST_METHOD"] == "OPTIONS":
                start_response("204 No Content", added + PREFLIGHT)
                return []
            added.append(("Access-Control-Expose-Headers", "Retry-After, X-Request-Id"))

        def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            return start_response(status, headers + added, *error)

        return app(environ, start)

    return application


def _route(environ: WSGIEnvironment) -> str:
    """The route's pattern, never the path: that can hold a name."""
    rule = environ["werkzeug.request"].url_rule
    return "unknown" if rule is None else "proxy" if rule.endpoint == "proxy" else str(rule)
