"""Connections that are kept open. A small local server does what the test cluster can't be made to."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from reranker.cluster.connection import Connection
from reranker.core.errors import Unavailable
from reranker.core.settings import Settings


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        self.server.seen.append((self.connection, self.path))
        self.send_response(413 if self.command == "PUT" else 200)
        self.send_header("content-length", 9 if self.path == "/short" else 2)
        self.send_header("warning", "one")
        self.send_header("warning", "two")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else b"{}")
        self.close_connection = self.path == "/short" or self.command == "PUT"

    do_GET = do_HEAD = do_PUT = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def node():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        server.client = Connection(Settings(cluster_url=(f"http://127.0.0.1:{server.server_port}",)))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.client.close()
        server.shutdown()


def connections(node):
    return len({connection for connection, _ in node.seen})


def test_a_connection_is_used_again_only_after_a_whole_reply(node):
    assert [node.client.send(method, "/").body for method in ("GET", "HEAD")] == [b"{}", b""]
    streamed = node.client.stream("GET", "/", None, {})
    assert list(streamed) == [b"{}"]
    streamed.close()
    streamed.close()
    node.client.stream("GET", "/", None, {}).close()
    assert connections(node) == 1
    assert (node.client.send("GET", "/").body, connections(node)) == (b"{}", 2)


def test_a_connection_that_the_node_has_closed_fails_no_request(node):
    node.client.send("GET", "/")
    node.seen[0][0].shutdown(socket.SHUT_RDWR)
    assert (node.client.send("GET", "/").body, connections(node)) == (b"{}", 2)


def test_a_reply_that_is_cut_short_does_not_pass_for_a_whole_one(node):
    with pytest.raises(Unavailable, match="broke off"):
        node.client.send("GET", "/short")
    streamed = node.client.stream("GET", "/short", None, {})
    with pytest.raises(EOFError):
        list(streamed)
    streamed.close()


def test_a_refusal_that_comes_before_the_end_of_the_upload_is_read(node):
    assert node.client.send("PUT", "/", b"x" * 20_000_000).status == 413


def test_a_target_is_quoted_only_where_it_must_be_and_repeated_headers_are_kept(node):
    reply = node.client.send("GET", "/a%2Fb?q=größe x\r\n#*")
    assert node.seen[0][1] == "/a%2Fb?q=gr%C3%B6%C3%9Fe%20x%0D%0A%23*"
    assert reply.headers.get_all("warning") == ["one", "two"]
