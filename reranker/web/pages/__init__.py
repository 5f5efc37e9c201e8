"""The pages and the tracker. Their files hold no data, so they need no key."""

from pathlib import Path

from flask import Blueprint, Response, redirect, send_from_directory

from reranker.service.service import Service
from reranker.web.access import Gate
from reranker.web.metrics import Metrics
from reranker.web.pages.operating import operating
from reranker.web.pages.searching import DEMO, searching

__all__ = ["DEMO", "pages"]

STATIC = Path(__file__).with_name("static")

# Trusted types make the browser refuse any string as markup, so a slip in a page's code can't run users' text.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


def pages(service: Service, gate: Gate, metrics: Metrics) -> Blueprint:
    routes = Blueprint("pages", __name__)
    routes.register_blueprint(searching(service, gate), url_prefix="/_rerank/ui/api")
    routes.register_blueprint(operating(service, gate, metrics), url_prefix="/_rerank/ui/api")
    if not service.settings.cluster_url:  # With a cluster, `/` is the cluster's own, through the proxy.
        routes.add_url_rule("/", "home", lambda: redirect("_rerank/ui/"))

    @routes.get("/_rerank/ui/")
    @routes.get("/_rerank/ui/<any(document, profiles, data, operator):view>")
    def page(view: str = "") -> Response:
        return send_from_directory(STATIC, "index.html")

    @routes.get("/_rerank/ui/static/<path:name>")
    def file(name: str) -> Response:
        return send_from_directory(STATIC, name)

    @routes.get("/_rerank/tracker.js")
    def tracker() -> Response:
        return send_from_directory(STATIC, "tracker.js", max_age=3_600)

    @routes.after_request
    def protect(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = POLICY
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "same-origin"  # A page's address holds the query.
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return routes
