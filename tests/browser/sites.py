"""The service on a real port, and an intranet on another origin that carries the tracker."""

import threading
from contextlib import contextmanager
from urllib.parse import urlencode

from flask import Flask
from playwright.sync_api import expect
from werkzeug.serving import WSGIRequestHandler, make_server

from perf.servers import wait_until
from reranker.core.history import History

API_KEY, ADMIN_KEY, SIGNON_KEY = "back-end key for tests", "admin key for tests", "sign-on key for tests"
KEYS = {"api_key": (API_KEY,), "admin_key": (ADMIN_KEY,), "signon_key": (SIGNON_KEY,)}
MARKUP = '<img src=x onerror="document.title=1"> &amp; <em>x</em>'
PHONE = {"width": 390, "height": 740}

HANDBOOK = [
    {
        "id": f"d{number}",
        "title": f"Leave, part {chr(ord('Z') - number)}1",
        "body": f"How to take leave, as of edition {number}.",
        "type": "form" if number % 3 else "policy",
        "date": f"2025-01-{number + 1:02}",
        "author": "bo" if number < 8 else "cy",
    }
    for number in range(14)
]


def search(page, service, user="ana", filter=None, **parameters):
    page.goto(f"{service.ui}?{urlencode(parameters)}#token={service.token(user, filter)}")
    expect(page.locator(".identity span")).to_have_text(user)


def sign_on(page, user):
    """Send what a sign-on proxy would add."""
    page.context.set_extra_http_headers({"X-Reranker-Key": SIGNON_KEY, "X-Forwarded-User": user})


def titles(page):
    return page.locator(".result h3 a")


def parts(letters):
    return [f"Leave, part {letter}1" for letter in letters]


def region(page, name):
    return page.get_by_role("region", name=name)


class _Silent(WSGIRequestHandler):
    def log(self, *_):
        pass


@contextmanager
def listening(application):
    server = make_server("127.0.0.1", 0, application, threaded=True, request_handler=_Silent)
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()


class Service:
    """A worker, with the means to see what it has recorded."""

    def __init__(self, worker, url):
        self.worker, self.url, self.ui = worker, url, f"{url}/_rerank/ui/"

    def call(self, method, path, body=None):
        return self.worker.call(method, path, body, headers={"X-Reranker-Key": ADMIN_KEY})

    def token(self, user, filter=None):
        return self.call("POST", "/_rerank/tokens", {"user": user, "filter": filter})["token"]

    def learn(self, *events):
        self.call("POST", "/_rerank/events", events)
        return self.worker.train()

    def history(self):
        self.worker.service.recorder.flush()
        return History.of(self.worker.stores.journal.events())

    def visit(self, condition=lambda visit: True):
        """Waits for a visit that meets the condition, and checks that there is no other."""
        (visit,) = wait_until(lambda: any(map(condition, visits := self.history().visits)) and visits)
        return visit


class Intranet:
    """It gives out tokens for `user`, while `gives_tokens` holds."""

    def __init__(self):
        self.pages, self.user, self.gives_tokens, self.service, self.url = {}, "ana", True, None, None
        self.app = Flask(__name__)
        self.app.add_url_rule("/token", view_func=self.token)
        self.app.add_url_rule("/<name>", "page", lambda name: self.pages.get(name) or ("", 404))

    def token(self):
        return self.service.call("POST", "/_rerank/tokens", {"user": self.user}) if self.gives_tokens else ("", 502)

    def page(self, name, body, tag=""):
        """Publish a page, with these attributes on its script tag, or with None, no tag."""
        script = f'<script src="{self.service.url}/_rerank/tracker.js" data-token-url="/token" {tag} defer></script>'
        self.pages[name] = f"<!doctype html><title>{name}</title>{'' if tag is None else script}<body>{body}"
        return f"{self.url}/{name}"
