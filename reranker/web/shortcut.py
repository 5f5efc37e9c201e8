"""Searches are answered ahead of Flask, whose contexts, routing and responses would be a sixth of their time."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Response
from werkzeug.http import HTTP_STATUS_CODES

from reranker.web.middleware import PREFIX, ROUTE

PROXIED_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS"})

_is_ours = re.compile(r"/*_rerank(/|$)").match  # A slip under our prefix is told so, and never reaches the cluster.


class Answered(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: Iterable[bytes]  # The server sends a list in one piece.


Handler = Callable[[WSGIEnvironment], Answered]


def ahead_of(
    app: Flask, rerank: Handler, proxy: Handler | None, failure: Callable[[Exception], Response]
) -> WSGIApplication:
    app.add_url_rule(PREFIX, "rerank", methods=["POST"], provide_automatic_options=False)  # To refuse other methods.
    others = app.wsgi_app

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path, method = environ["PATH_INFO"], environ["REQUEST_METHOD"]
        if path == PREFIX and method == "POST":
            handler, environ[ROUTE] = rerank, PREFIX
        elif proxy and method in PROXIED_METHODS and not _is_ours(path):
            handler, environ[ROUTE] = proxy, "proxy"
        else:
            return others(environ, start_response)
        try:
            status, headers, body = handler(environ)
        except Exception as error:
            return failure(error)(environ, start_response)
        start_response(f"{status} {HTTP_STATUS_CODES.get(status, 'Unknown')}", headers)
        return body

    return application
