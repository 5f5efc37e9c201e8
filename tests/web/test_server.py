"""What only the real server can show: slow, huge and accented requests."""

import gzip
import json
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from perf.installation import Installation
from reranker.core.errors import InvalidInput
from reranker.core.settings import Settings
from reranker.web import asgi
from reranker.web.server import serve

API, SIGNED_ON = {"X-Reranker-Key": "api"}, {"X-Reranker-Key": "signon", "X-Forwarded-User": "josé".encode()}
RERANK = {"query": "leave", "hits": [{"_id": "d1"}]}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    keys = {"api_key": "api", "admin_key": "admin", "signon_key": "signon"}
    with Installation(tmp_path_factory.mktemp("server"), **keys).serving() as served:
        yield served


def connect(served):
    return socket.create_connection(("127.0.0.1", int(served.url.rpartition(":")[2])), timeout=60)


def test_a_port_in_use_is_refused_even_if_its_holder_would_share_it(tmp_path):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as holder, pytest.raises(InvalidInput, match="in use"):
        serve(Settings(data_dir=tmp_path), "localhost", holder.getsockname()[1], workers=1)


def test_bodies_that_never_finish_hold_up_nobody_and_are_cut_off(served):
    with ExitStack() as stack:
        stalled = [stack.enter_context(connect(served)) for _ in range(asgi.THREADS + 4)]
        for connection, length in zip(stalled, [2 * asgi.BLOCK_BYTES] * 2 + [100] * len(stalled), strict=False):
            connection.sendall(b"POST /_rerank HTTP/1.1\r\nHost: h\r\nX-Reranker-Key: api\r\n")
            connection.sendall(b"Content-Length: %d\r\n\r\n{" % length)
        assert served.call("POST", "/_rerank", RERANK, API)["hits"] == RERANK["hits"]
        stalled[-1].setblocking(False)
        with pytest.raises(BlockingIOError):  # So the answer above did not wait for the deadline.
            stalled[-1].recv(1)
        assert {connection.recv(12) for connection in stalled[:-1]} == {b"HTTP/1.1 408"}


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_of_several_blocks_arrives_whole(served, chunked):
    hits = [{"_id": f"d{n}", "text": str(n) * asgi.BLOCK_BYTES} for n in range(3)]
    body = json.dumps({"query": "leave", "hits": hits}).encode()
    reply = served.http.request("POST", f"{served.url}/_rerank", body=body, headers=API, chunked=chunked)
    assert reply.json()["hits"] == hits


def test_a_huge_header_is_refused(served):
    with connect(served) as connection:
        connection.sendall(b"GET /_search HTTP/1.1\r\nHost: h\r\nX-Reranker-User: " + b"," * 140_000)
        assert connection.recv(12) == b"HTTP/1.1 431"


@pytest.mark.parametrize(("route", "value"), [("", b"{},"), ("", b'{"_id":"a"},'), ("/events", b"[],")])
def test_a_small_gzip_of_millions_of_values_is_refused_before_it_fills_the_memory(served, route, value):
    def peak():
        status = Path(f"/proc/{served.workers()[-1]}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) << 10

    before, body = peak(), b'{"query":"q","hits":[' + value * (30_000_000 // len(value)) + b"{}]}"
    reply = served.request("POST", f"/_rerank{route}", gzip.compress(body, 1), API | {"Content-Encoding": "gzip"})
    assert reply.status == 413
    assert peak() - before < 4 * len(body)


def test_a_sign_on_may_have_accents_and_cannot_be_passed_off_with_underscores(served):
    headers = SIGNED_ON | {"X-Reranker-Groups": "Büro, hr".encode(), "X_Forwarded_User": "eve"}
    served.call("POST", "/_rerank/events", {"type": "visit", "query": "leave", "doc": "d1"}, headers)
    [visit] = served.call("GET", "/_rerank/users/jos%C3%A9", headers=headers)["visits"]
    assert (visit["user"], visit["groups"]) == ("josé", ["Büro", "hr"])


def test_the_admin_key_works_through_a_sign_on_proxy(served):
    sent = [{}, {"X-Reranker-Admin-Key": "admin"}, {"X-Reranker-Key": "admin, signon"}, {"X-Reranker-Admin-Key": "no"}]
    statuses = [served.request("GET", "/_rerank/metrics", headers=SIGNED_ON | each).status for each in sent]
    assert statuses == [403, 200, 200, 401]
