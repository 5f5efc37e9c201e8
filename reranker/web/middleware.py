"""What every request gets: an id, a place in the metrics and the log, and CORS."""

import logging
import re
import secrets
from collections.abc import Collection, Iterable
from itertools import count
from time import perf_counter
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask
from flask_cors import CORS

from reranker.web.logs import request_id
from reranker.web.metrics import OUTCOMES, SYNTHETIC, Metrics

log = logging.getLogger(__name__)
_is_plain = re.compile(r"[\w.:-]{1,64}", re.ASCII).fullmatch


def observed(app: WSGIApplication, metrics: Metrics) -> WSGIApplication:
    """Wrap the application, so that a reply is counted whichever hook or handler gave it."""
    worker, numbers = secrets.token_hex(6), count()

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        began, id = perf_counter(), environ.get("HTTP_X_REQUEST_ID")
        id = id if id and _is_plain(id) else f"{worker}-{next(numbers)}"

        def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            route, code, seconds = _route(environ), int(status[:3]), perf_counter() - began
            outcomes = environ.get(OUTCOMES, ())
            metrics.count(route, code, outcomes, environ.get(SYNTHETIC) == "true", seconds)
            level = logging.DEBUG if code < 400 else logging.INFO if code < 500 else logging.WARNING
            if log.isEnabledFor(level):
                outcome = ",".join(outcomes) or None
                fields = {"route": route, "status": code, "outcome": outcome, "ms": round(1000 * seconds, 2)}
                log.log(level, "Answered", extra={"fields": fields})
            return start_response(status, [*headers, ("X-Request-Id", id)], *error)

        outer = request_id.set(id)
        try:
            return app(environ, start)
        finally:
            request_id.reset(outer)

    return application


def allow_origins(app: Flask, origins: Collection[str]) -> None:
    """Let pages on these origins call the routes below the prefix, and so neither `POST /_rerank` nor the proxy."""
    CORS(
        app,
        resources=r"/_rerank/.*",
        origins=[re.compile(rf"{re.escape(origin)}\Z") for origin in origins],
        methods=["GET", "POST", "PUT", "DELETE"],
        # Neither cookies nor keys are allowed: a page on another origin acts through a token.
        allow_headers=["Content-Type", "Content-Encoding", "X-Reranker-Token", "X-Request-Id"],
        expose_headers=["Retry-After", "X-Request-Id"],
        max_age=7_200,
    )


def _route(environ: WSGIEnvironment) -> str:
    """The route's pattern, never the path: that can hold a name."""
    rule = environ["werkzeug.request"].url_rule
    return "unknown" if rule is None else "proxy" if rule.endpoint == "proxy" else str(rule)
