"""A cluster that is down, slow or overloaded, while it also holds the journal."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

import pytest
import urllib3

from perf.installation import Installation
from perf.servers import wait_until
from tests.faults.load import Load

CLUSTER_TIMEOUT = 2.0
REJECTED = b'{"error": {"type": "rejected_execution_exception", "reason": "The queue is full."}, "status": 429}'


class Relay(BaseHTTPRequestHandler):
    """Passes requests on to the tests' real cluster, unless the server's `fault` is set."""

    def relay(self):
        body, server = self.rfile.read(int(self.headers["Content-Length"] or 0)), self.server
        if server.fault == "slow":
            server.recovered.wait(60)
        elif server.fault == "overloaded":
            self.answer(429, REJECTED)
        elif not server.fault:
            headers = {"Content-Type": self.headers["Content-Type"] or "application/json"}
            reply = server.cluster.request(self.command, self.path, body=body or None, headers=headers)
            self.answer(reply.status, reply.data)

    def answer(self, status, body):
        with suppress(ConnectionError):
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body * (self.command != "HEAD"))

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = relay


@pytest.fixture
def relay(cluster_url):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.cluster = urllib3.connection_from_url(cluster_url, maxsize=16, retries=False)
        server.fault, server.recovered = "down", threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.recovered.set()
        server.shutdown()


def test_a_server_starts_without_its_cluster_and_outlasts_each_of_its_faults(tmp_path, relay, index_name):
    url = f"http://127.0.0.1:{relay.server_port}"
    installation = Installation(
        tmp_path, cluster_url=url, cluster_timeout=CLUSTER_TIMEOUT, journal="cluster", journal_index=index_name
    )
    with installation.serving() as served, Load(served) as load:

        def refusal(path, body=None):
            reply = served.request("POST" if body else "GET", path, body)
            return reply.status, reply.headers.get("Retry-After")

        for fault, status in ("down", 503), ("overloaded", 429), ("slow", 503):
            relay.fault = fault
            assert {(report.status, report.retry_after) for report in load.next_reports()} == {(503, "1")}, fault
            assert median(answer.seconds for answer in load.next_reports()) < CLUSTER_TIMEOUT / 2, fault
            assert refusal("/_rerank/search", {"query": "leave"}) == (status, "1")
            assert refusal("/documents/_search", {"query": {"match": {"title": "leave"}}})[0] in (status, 502)
            assert refusal("/_rerank/health") == (200, None)
            if fault != "overloaded":
                wait_until(lambda: refusal("/_rerank/ready") == (503, "1"))
            relay.fault = None
            load.wait_until_stored()
            load.wait_for("reranked")
            wait_until(lambda: refusal("/_rerank/ready") == (200, None))
    load.assert_no_search_failed()
    with installation.stores() as stores:
        load.assert_nothing_lost(stores)
