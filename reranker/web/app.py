"""The WSGI application. On another server than ours, give each worker `reranker.web.app:create_app()`."""

import logging

from flask import Flask, Response
from werkzeug.exceptions import HTTPException

from reranker.errors import RerankerError
from reranker.service.service import Service
from reranker.settings import Settings, load_settings
from reranker.web.access import Gate
from reranker.web.api import api
from reranker.web.messages import error_reply, reply
from reranker.web.pages import pages
from reranker.web.users import users

log = logging.getLogger(__name__)


def create_app(settings: Settings | None = None) -> Flask:
    service = Service(settings or load_settings()).start()
    gate = Gate(service.site)
    app = Flask(__name__, static_folder=None)
    app.extensions["reranker"] = service
    app.register_blueprint(api(service, gate))
    app.register_blueprint(users(service.site, gate))
    app.register_blueprint(pages(service, gate))
    if service.settings.cluster_url:
        from reranker.web.proxy import proxy

        app.register_blueprint(proxy(service, gate))
    app.add_url_rule("/_rerank/health", "health", lambda: reply({"status": "ok"}))
    app.register_error_handler(Exception, _failure)
    return app


def _failure(error: Exception) -> Response:
    if isinstance(error, RerankerError):
        return error_reply(error.status, error.type, str(error))
    if isinstance(error, HTTPException):
        return error_reply(error.code or 500, "illegal_argument_exception", error.description or error.name)
    log.exception("A request failed")
    return error_reply(500, RerankerError.type, "The request failed. The service's log says why.")
