"""What the proxy sends on, and what it sends back."""

import gzip
import json
import re
from io import BytesIO

import pytest

from perf.servers import free_port
from reranker.cluster.connection import Reply
from reranker.proxy import forwarding
from tests.proxy.corpus import HIGHLIGHT, LEAVE, MATCHING, ids, ndjson

VERSIONED = "application/vnd.elasticsearch+json; compatible-with=8"
BUSY = b'{"error": {"type": "circuit_breaking_exception"}, "status": 429}'


@pytest.mark.parametrize("credential", ["Basic YW5hOnB3", "ApiKey abc==", "Bearer a.b", None])
def test_the_cluster_gets_the_callers_credentials_and_nothing_of_ours(open_front, any_credentials, credential):
    front = open_front(api_key=("secret",), cluster_auth="service:own", search_auth="browser:own")
    ours = {"X-Reranker-Key": "secret", "X-Reranker-Task": "hiring", "X-Forwarded-User": "ana"}
    visit = {"type": "visit", "user": "ana", "query": "leave", "doc": "d5", "dwell": 60}
    front.worker.call("POST", "/_rerank/events", visit, headers=ours)
    theirs = {"opendistro_security_impersonate_as": "bo", "x-opaque-id": "7"}
    theirs |= {"authorization": credential} if credential else {}
    template = {"source": {"query": LEAVE, "size": 2, "highlight": HIGHLIGHT}}
    assert ids(front.proxied(f"/{front.index}/_search/template", template, headers=ours | theirs).json)[0] == "d5"
    assert front.proxied("/_cluster/health", method="GET", headers=ours | theirs).status_code == 200
    assert len(front.sent) == 4
    for *_, headers in front.sent:
        assert {name: headers[name] for name in headers.keys() - {"accept", "content-type", "user-agent"}} == theirs


def test_it_takes_the_api_key_and_no_token(open_front):
    front = open_front(api_key=("secret",))
    token = front.worker.call("POST", "/_rerank/tokens", {"user": "ana"}, headers={"X-Reranker-Key": "secret"})["token"]
    assert front.proxied("/_search").status_code == 401
    assert front.proxied("/_search", headers={"X-Reranker-Token": token}).status_code == 403
    assert front.sent == []


def test_a_pin_is_for_one_credential(front, any_credentials):
    front.search(headers={"Authorization": "Bearer one"})
    assert front.search(4, headers={"Authorization": "Bearer two"})["reranker"]["pin"] == "expired"


def test_nothing_under_our_prefix_is_forwarded(front):
    assert front.proxied("/_rerank/_search").status_code == front.proxied("/_rerank/a/b").status_code == 404
    assert front.proxied("/_rerank/search", method="PUT").status_code == 405
    assert front.sent == []


@pytest.mark.parametrize(
    "body",
    [
        b'{"query": {"match": {"body": "leave"}} /* a comment */}',
        b'{"query": {"match": {"body": "leave"}}, "size": 1, "size": 2}',
        b'{"query": {"match": {"body": "leave \\ud800"}}}',
        b'{"query": {"match": {"body": "leave"}}, "sort": "pages"}',
        b'{"query": {"match": {"body": "leave"}}' + b" " * forwarding.HELD_BYTES + b"}",
        b"{",
    ],
    ids=["comment", "doubled", "surrogate", "sorted", "large", "broken"],
)
def test_a_search_that_is_odd_or_large_gets_the_clusters_answer(front, body):
    front.read("d5")
    proxied, direct = front.proxied(path := f"/{front.index}/_search", body), front.direct(path, body)
    assert (proxied.status_code, proxied.json | {"took": 0}) == (direct.status, json.loads(direct.body) | {"took": 0})
    assert "proxy_fault" not in proxied.headers["Server-Timing"]


def test_a_scroll_and_another_format_are_left_alone(front):
    front.read("d5")
    first = front.proxied(f"/{front.index}/_search?scroll=10s", {"query": LEAVE, "size": 20}).json
    second = front.proxied("/_search/scroll", {"scroll_id": first["_scroll_id"]}).json
    assert ids(first, second) == MATCHING
    as_yaml = front.proxied(f"/{front.index}/_search", {"query": LEAVE}, headers={"Accept": "application/yaml"})
    assert as_yaml.text.startswith("---")


def test_gzip_and_chunks_work_both_ways(front, distribution):
    front.read("d5")
    headers = {"Content-Encoding": "gzip", "Accept-Encoding": "gzip", "Content-Type": "application/json"}
    for body, first in ({"query": LEAVE}, "d5"), ({"query": LEAVE, "sort": "sku"}, "d0"):
        response = front.worker.client.post(
            f"/{front.index}/_search",
            input_stream=BytesIO(gzip.compress(json.dumps(body).encode())),
            headers=headers | {"X-Reranker-User": "ana", "Transfer-Encoding": "chunked"},
            environ_overrides={"wsgi.input_terminated": True},
        )
        is_gzipped = response.headers.get("Content-Encoding") == "gzip"
        assert is_gzipped or (distribution.secured and "sort" in body)  # Over TLS the cluster does not compress.
        assert ids(json.loads(gzip.decompress(response.data) if is_gzipped else response.data))[0] == first


def test_a_large_upload_is_streamed(front, index_name):
    lines = ndjson(*[{"index": {}}, {"text": "x" * 100_000}] * 12)
    assert len(front.proxied(f"/{index_name}/_bulk", lines).json["items"]) == 12
    assert not isinstance(front.sent[0][2], bytes)


def test_replies_carry_server_timing(front):
    front.read("d5")
    timing = front.proxied(f"/{front.index}/_search", {"query": LEAVE}).headers["Server-Timing"]
    assert re.fullmatch(r'cluster;dur=[\d.]+, reranker;dur=[\d.]+;desc="reranked"', timing)


@pytest.mark.parametrize("endpoint", ["_search", "_msearch"])
def test_a_busy_cluster_is_asked_once_and_its_refusal_passed_on(front, monkeypatch, endpoint):
    front.read("d5")
    front.search()
    front.sent.clear()
    asked = []
    busy = Reply(429, {"content-type": "application/json", "retry-after": "7"}, BUSY)
    monkeypatch.setattr(front.worker.stores.engine.connection, "send", lambda *request: asked.append(request) or busy)
    body = {"query": LEAVE, "size": 2, "highlight": HIGHLIGHT}
    response = front.proxied(f"/{front.index}/{endpoint}", ndjson({}, body) if endpoint == "_msearch" else body)
    assert (response.status_code, response.data, response.headers["Retry-After"]) == (429, BUSY, "7")
    assert (len(asked), front.sent, len(front.logged())) == (1, [], 1)


@pytest.mark.needs("opensearch")
def test_elasticsearch_gets_the_versioned_media_types_that_opensearch_refuses(front, monkeypatch):
    versioned, connection = {"Accept": VERSIONED, "Content-Type": VERSIONED}, front.worker.stores.engine.connection
    front.search(headers=versioned)
    send = connection.send

    def as_elasticsearch(*request):
        return (reply := send(*request))._replace(headers={**reply.headers, "x-elastic-product": "Elasticsearch"})

    monkeypatch.setattr(connection, "send", as_elasticsearch)
    for _ in range(2):
        front.proxied(f"/{front.index}/_search", {"query": LEAVE}, headers=versioned)
    assert [headers["content-type"] for *_, headers in front.sent] == ["application/json"] * 2 + [VERSIONED]


def test_a_node_that_is_down_is_passed_over(open_front, cluster_url):
    down = f"http://127.0.0.1:{free_port()}"
    front = open_front(cluster_url=(down, cluster_url))
    assert [ids(front.search(size=1)) for _ in range(3)] == [["d0"]] * 3
    response = open_front(cluster_url=(down,)).proxied("/_search", {"query": LEAVE})
    assert (response.status_code, response.json["error"]["type"]) == (503, "unavailable_exception")


def test_a_search_in_the_url_gets_a_content_type_that_fits_the_javascript_clients_accept(front):
    front.read("d5")
    headers = {"Accept": f"{VERSIONED},text/plain", "X-Reranker-User": "ana"}
    for _ in range(2):  # By the second, the worker knows whether the cluster takes versioned types.
        response = front.worker.client.get(f"/{front.index}/_search?q=body:leave&size=1", headers=headers)
        assert ids(response.json) == ["d5"]


def test_the_operator_may_give_a_credential_to_callers_that_bring_none(open_front):
    front = open_front(cluster_auth="service:own", caller_auth="Bearer callers")
    for theirs in {}, {"Authorization": "Bearer mine"}, {"es-security-runas-user": "bo"}:
        front.proxied(f"/{front.index}/_count", headers=theirs)
    assert [headers.get("authorization") for *_, headers in front.sent] == ["Bearer callers", "Bearer mine", None]


def test_a_doubled_header_counts_once_and_one_of_commas_is_refused(open_front):
    front = open_front(api_key=("secret",))
    assert front.proxied("/_search", user="," * 400_000).status_code in (401, 431)
    front.search(user="Li, Ana, Li, Ana", headers={"X-Reranker-Key": "secret,secret"})
    assert [search.user for search in front.logged()] == ["Li, Ana"]
