"""A small local server shows credentials, TLS and faults: the default test cluster is open, and is shared."""

import gzip
import ssl
import subprocess
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import URLError
from urllib.request import urlopen

import pytest
from elasticsearch import ApiError
from elasticsearch.helpers import bulk, scan

from perf.servers import free_port
from perf.servers.packages import installed
from reranker.cluster import node as node_module
from reranker.cluster.connection import ClusterError, Connection, authorization
from reranker.core.errors import InvalidInput, Unavailable
from reranker.core.settings import Settings
from reranker.engines import open_engine
from reranker.engines.engine import Access
from tests.engines.library import search

BUSY = b'{"error": {"type": "circuit_breaking_exception", "reason": "too much"}, "status": 429}'


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        node = self.server
        self.rfile.read(int(self.headers.get("content-length", 0)))
        is_about_aliases = self.path.startswith("/_alias/")  # Only these are read with the service's credentials.
        if not is_about_aliases:
            node.seen.append((self.command, self.path, self.headers.get("authorization")))
        if node.fault == "hang" or self.path == "/slow":
            node.released.wait(10)
        if node.fault != "drop":
            with suppress(OSError):
                self.send_response(429 if node.fault == "busy" else 200)
                self.send_header("content-type", "application/json")
                self.send_header("content-encoding", "gzip")
                self.end_headers()
                body = BUSY if node.fault == "busy" else b"{}" if is_about_aliases else node.body
                self.wfile.write(gzip.compress(body))

    do_GET = do_POST = do_HEAD = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def start_node():
    def start(fault=None, tls=None, body=b'{"ok": true}'):
        node = running.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        node.fault, node.body, node.seen, node.released = fault, body, [], threading.Event()
        node.url = f"{'https' if tls else 'http'}://127.0.0.1:{node.server_port}"
        if tls:
            node.socket = tls.wrap_socket(node.socket, server_side=True)
        threading.Thread(target=node.serve_forever, args=[0.01], daemon=True).start()
        running.callback(node.shutdown)
        running.callback(node.released.set)
        return node

    with ExitStack() as running:
        yield start


def connect(*urls, **values):
    return Connection(Settings(cluster_url=urls, **values))


def test_the_official_helpers_work_on_the_real_cluster(connection, index_name):
    bulk(connection.client, [{"_index": index_name, "n": n} for n in range(25)], refresh=True)
    assert sorted(hit["_source"]["n"] for hit in scan(connection.client, index=index_name, size=10)) == [*range(25)]


def test_a_refusal_carries_the_clusters_status_and_body(connection, index_name):
    with pytest.raises(ClusterError, match="no such index") as caught:
        connection.call("GET", f"/{index_name}/_search")
    reply = connection.send("GET", f"/{index_name}/_search")
    assert (caught.value.status, caught.value.body) == (reply.status, reply.body)
    assert (reply.status, caught.value.type) == (404, "index_not_found_exception")


def test_a_password_an_api_key_and_a_bearer_token_become_headers():
    assert authorization(None) == {}
    assert authorization("ana:p:w") == {"authorization": "Basic YW5hOnA6dw=="}
    assert authorization("ApiKey abc==") == {"authorization": "ApiKey abc=="}
    assert authorization("Bearer a.b") == {"authorization": "Bearer a.b"}


@pytest.mark.parametrize("in_url", [True, False])
def test_a_caller_never_borrows_the_services_credentials(start_node, in_url):
    node = start_node()
    connection = connect(node.url.replace("//", "//a:b@")) if in_url else connect(node.url, cluster_auth="a:b")
    connection.call("GET", "/")
    connection.client.info()
    connection.call("GET", "/", credentials={"Authorization": "Bearer mine"})
    connection.call("GET", "/", credentials={})
    connection.send("GET", "/")
    assert [sent for *_, sent in node.seen] == ["Basic YTpi", "Basic YTpi", "Bearer mine", None, None]


def test_the_engine_searches_and_fetches_as_the_caller(start_node):
    shards = b'{"total": 1, "successful": 1, "failed": 0}'
    empty = b'"timed_out": false, "_shards": %s, "hits": {"total": {"value": 0}, "hits": []}' % shards
    node = start_node(body=b'{"template_output": {"query": {}}, %s, "responses": [{%s}]}' % (empty, empty))
    engine = open_engine(Settings(cluster_url=(node.url,), cluster_auth="a:b"))
    for name in ("ana", "bo"):
        node.seen.clear()
        access = Access({"authorization": name})
        search(engine, "leave", access, also=["documents/1"])
        engine.fetch(["documents/1"], access)
        engine.similar({"_id": "1"}, 5, access)
        assert [sent for *_, sent in node.seen] == [name] * 4


def test_messages_never_hold_credentials():
    for attempt in [
        lambda: connect(f"http://ana:secret@127.0.0.1:{free_port()}").call("GET", "/"),
        lambda: connect("http://ana:secret@127.0.0.1:port"),
        lambda: authorization("secret"),
    ]:
        with pytest.raises((InvalidInput, Unavailable)) as caught:
            attempt()
        assert "secret" not in f"{caught.value} {caught.value.__context__}"


def test_a_private_ca_is_trusted_only_when_set_even_if_it_has_no_key_usage(start_node, tmp_path, monkeypatch):
    for made in (
        "-keyout ca.key -out ca.pem -subj /CN=ca",
        "-keyout key.pem -out node.pem -subj /CN=node -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1",
    ):
        command = f"req -x509 -new -noenc {made}".split()
        subprocess.run([installed("openssl", "3") / "bin/openssl", *command], cwd=tmp_path, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "node.pem", tmp_path / "key.pem")
    node = start_node(tls=context)

    def as_in_python_3_13(default=ssl.create_default_context, **options):
        strict = default(**options)
        strict.verify_flags |= ssl.VERIFY_X509_STRICT
        return strict

    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    with pytest.raises(URLError, match="key usage"):
        urlopen(node.url, context=ssl.create_default_context(cafile=tmp_path / "ca.pem"))
    assert connect(node.url, cluster_ca=tmp_path / "ca.pem").call("GET", "/") == {"ok": True}
    with pytest.raises(Unavailable, match="cluster_ca"):
        connect(node.url).call("GET", "/")


def test_even_a_write_goes_to_another_node_if_it_was_never_sent(start_node):
    connection = connect(f"http://127.0.0.1:{free_port()}", start_node().url)
    assert [connection.call("POST", "/_bulk", {}) for _ in range(3)] == [{"ok": True}] * 3


def test_only_reads_are_repeated_after_a_broken_connection(start_node):
    broken, sound = start_node("drop"), start_node()
    for path in ("/_bulk", "/_search/scroll", "/a/_doc/_search"):
        with pytest.raises(Unavailable, match="broke off"):
            connect(broken.url, sound.url).call("POST", path, {})
    assert connect(broken.url, sound.url).call("POST", "/a/_search", {}) == {"ok": True}
    assert len(sound.seen) == 1


def test_a_429_is_passed_on_and_not_retried(start_node):
    node = start_node("busy")
    connection = connect(node.url)
    with pytest.raises(ClusterError) as caught:
        connection.call("GET", "/_search")
    with pytest.raises(ApiError):
        connection.client.search()
    assert (caught.value.status, caught.value.body, len(node.seen)) == (429, BUSY, 2)


def test_a_silent_cluster_is_left_alone_and_then_tried_again(start_node, monkeypatch):
    node = start_node("hang")
    connection = connect(node.url, cluster_timeout=0.3)
    for _ in range(5):
        with pytest.raises(Unavailable, match="did not answer"):
            connection.call("GET", "/_search")
    assert [method for method, *_ in node.seen].count("GET") == 1
    node.fault = None
    monkeypatch.setattr(node_module, "monotonic", lambda: float("inf"))
    assert connection.call("GET", "/", timeout=10) == {"ok": True}


def test_one_slow_query_does_not_shut_out_the_rest(start_node):
    connection = connect(start_node().url, cluster_timeout=1)
    with pytest.raises(Unavailable):
        connection.call("GET", "/slow")
    assert connection.call("GET", "/") == {"ok": True}


def test_a_request_in_a_hurry_does_not_shut_out_the_rest(start_node):
    node = start_node("hang")
    connection = connect(node.url)
    with pytest.raises(Unavailable):
        connection.call("GET", "/", timeout=0.05)
    node.fault = None
    assert connection.call("GET", "/") == {"ok": True}


def test_a_streamed_reply_is_left_as_it_came(start_node):
    response = connect(start_node().url).stream("GET", "/", None, {})
    assert gzip.decompress(b"".join(response)) == b'{"ok": true}'
