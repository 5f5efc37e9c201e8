"""Which requests the bridge answers on its event loop."""

import asyncio
import json
import threading
import time

import pytest
from flask import request

from reranker.web import asgi


def answered_inline(bridge, path, body):
    scope = {"raw_path": path.encode(), "query_string": b"", "method": "POST", "http_version": "1.1", "scheme": "http"}
    scope |= {"server": ("127.0.0.1", 80), "client": ("127.0.0.1", 1), "headers": [(b"host", b"localhost")]}
    sent = []

    async def receive():
        return {"type": "http.request", "body": json.dumps(body).encode()}

    async def send(message):
        sent.append(message)

    asyncio.run(bridge(scope, receive, send))
    assert sent[0]["status"] == 200, sent
    return dict(sent[0]["headers"])[b"X-Thread"] == b"MainThread"


@pytest.fixture
def bridged(start):
    def bridged(**settings):
        worker = start(**settings)

        @worker.app.after_request
        def name_thread(response):
            time.sleep(0.1 if b"slow" in request.environ["wsgi.input"].getvalue() else 0)
            response.headers["X-Thread"] = threading.current_thread().name
            return response

        return worker, asgi.Bridge(worker.app)

    return bridged


def test_a_rerank_that_must_ask_the_cluster_starts_again_on_a_thread_and_is_logged_once(
    bridged, cluster_url, monkeypatch
):
    monkeypatch.setattr(asgi, "INLINE_WAIT", 60)
    worker, bridge = bridged(cluster_url=(cluster_url,))
    rerank = {"query": "leave", "hits": [{"_index": "never-met", "_id": "d1"}]}
    assert [answered_inline(bridge, "/_rerank", rerank) for _ in range(2)] == [False, True]
    assert not answered_inline(bridge, "/_rerank/events", {"type": "visit", "doc": "d1"})
    worker.service.recorder.flush()
    assert sum(getattr(event, "query", None) == "leave" for event in worker.stores.journal.events()) == 2


def test_after_a_rerank_has_waited_the_next_take_threads(bridged, monkeypatch):
    monkeypatch.setattr(asgi, "THREADED_SECONDS", 600)
    worker, bridge = bridged()
    worker.rerank()
    assert [answered_inline(bridge, "/_rerank", {"query": query, "hits": []}) for query in ("slow", "next")] == [
        True,
        False,
    ]
