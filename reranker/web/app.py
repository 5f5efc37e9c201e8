"""The WSGI application. On another server than ours, give each worker `reranker.web.app:create_app()`."""

import logging

from flask import Flask, Response
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from reranker.core.errors import InvalidInput, NotFound, RerankerError, TooFast
from reranker.core.settings import Settings, load_settings
from reranker.service.service import Service
from reranker.web.access import Gate
from reranker.web.api import api
from reranker.web.messages import error_reply
from reranker.web.metrics import Metrics
from reranker.web.middleware import allow_origins, observed
from reranker.web.operations import operations
from reranker.web.pages import pages
from reranker.web.users import users

RETRYABLE = (429, 502, 503, 504)

log = logging.getLogger(__name__)


def create_app(settings: Settings | None = None) -> Flask:
    settings = settings or load_settings()
    service, metrics = Service(settings), Metrics(settings.data_dir)
    gate = Gate(service.stores)
    app = Flask(__name__, static_folder=None)
    app.extensions["reranker"] = service
    app.register_blueprint(api(service, gate))
    app.register_blueprint(users(service.stores, gate))
    app.register_blueprint(operations(service.stores, gate, metrics))
    app.register_blueprint(pages(service, gate, metrics))
    app.register_error_handler(Exception, _failure)
    if settings.cluster_url:
        from reranker.web.proxy import mount_proxy

        mount_proxy(app, service, gate)
    if settings.origins:
        allow_origins(app, settings.origins)
    app.wsgi_app = observed(app.wsgi_app, metrics)  # type: ignore[assignment]
    service.start()
    return app


def _failure(error: Exception) -> Response:
    if isinstance(error, RerankerError):
        response = error_reply(error.status, error.type, str(error))
    elif isinstance(error, HTTPException):
        kind = NotFound if error.code == NotFound.status else InvalidInput
        response = error_reply(error.code or 500, kind.type, error.description or error.name)
        if isinstance(error, MethodNotAllowed):
            response.allow.update(error.valid_methods or ())
    else:
        log.exception("A request failed")
        response = error_reply(500, RerankerError.type, "The request failed. The log has its X-Request-Id.")
    if response.status_code in RETRYABLE:
        response.headers["Retry-After"] = str(error.seconds if isinstance(error, TooFast) else 1)
    return response
