"""The path that reaches the cluster, and who may send it."""

import gzip
import json
from urllib.parse import quote, unquote, unquote_to_bytes

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reranker.core.errors import InvalidInput
from reranker.proxy.forwarding import HELD_BYTES
from reranker.proxy.paths import requoted, search_endpoint, sent_path
from tests.proxy.corpus import LEAVE, ndjson

SEGMENTS = st.text(st.characters(codec="utf-8") | st.sampled_from("/%_.#?"), max_size=6)


@given(st.lists(SEGMENTS, min_size=1, max_size=4), st.sampled_from(["", "/search", "/a/b"]), st.booleans())
def test_the_raw_path_is_forwarded_less_the_prefix(segments, prefix, stripped_in_front):
    path = "".join(f"/{quote(segment, safe='')}" for segment in ["index", *segments])
    raw = f"{'' if stripped_in_front else prefix}{path}?a=/"
    assert sent_path(raw, prefix, unquote(path, "latin-1")) == path


@given(st.text(min_size=1).filter(lambda id: id[-1] != "/"), st.sampled_from(["wiki", "<logs-{now/d}>"]))
def test_without_the_raw_path_an_id_gets_its_quoting_back(id, index):
    segments = ["", index, "_doc", id]
    path = requoted(unquote_to_bytes("/".join(quote(segment, safe="") for segment in segments)))
    assert [unquote_to_bytes(segment).decode() for segment in path.split("/")] == segments


def test_without_the_raw_path_an_ambiguous_one_is_refused():
    for path in "/", "/wiki", "/wiki/_search/template", "/_scripts/q":
        assert sent_path(None, "", path) == path
    for path in "/scratch/", "/scratch/_doc/d2/", "/_scripts/team/q", "//scratch":
        with pytest.raises(InvalidInput, match="RAW_URI"):
            sent_path(None, "", path)


def test_only_the_four_search_endpoints_are_searches():
    assert search_endpoint("/a,b*/_msearch/template/") == ("a,b*", True, True)
    assert search_endpoint("/_search") == ("_all", False, False)
    for path in "/_search/scroll", "/a/_doc/_search", "/_scripts/_search", "/a/_async_search":
        assert search_endpoint(path) is None


def test_a_request_means_what_it_meant(front, connection, index_name):
    connection.call("PUT", f"/{index_name}/_doc/d2", {"n": 1})
    assert front.proxied(f"/{index_name}%2F", method="DELETE").status_code == 404
    assert front.proxied(f"/{index_name}%23x", method="DELETE").status_code == 404
    assert front.proxied(f"/{index_name}/_doc/d2/", {"n": 2}, "PUT").json["result"] == "updated"
    assert front.proxied(f"/{index_name}/_doc/%2E%2E", {"n": 2}, "PUT").json["_id"] == ".."
    assert front.proxied(f"/{index_name}/_count?q=a%20b&df=100%", method="GET").status_code == 400


def test_the_search_key_reads_and_does_nothing_else(open_front, index_name):
    front = open_front(api_key=("secret",), search_key=("front",))
    key, index = {"X-Reranker-Key": "front"}, front.index
    id = front.search(headers=key)["reranker"]["search_id"]
    front.worker.call("POST", "/_rerank/events", {"type": "visit", "search": id, "doc": "d2", "dwell": 60}, headers=key)
    for method, path, body in [
        ("HEAD", f"/{index}", None),
        ("GET", f"/{index}/_doc/d1", None),
        ("GET", f"/{index}/_mapping", None),
        ("POST", f"/{index}/_count", {"query": LEAVE}),
        ("POST", f"/{index}/_mget", {"ids": ["d1"]}),
        ("POST", "/_msearch", ndjson({"index": index}, {})),
    ]:
        assert front.proxied(path, body, method, headers=key).status_code == 200, path
    front.sent.clear()
    for method, path in [
        ("DELETE", f"/{index_name}"),
        ("POST", f"/{index_name}/_doc/_search"),
        ("POST", f"/{index_name}/_mapping"),
        ("PUT", f"/{index_name}/_search"),
        ("POST", f"/{index_name}/_delete_by_query"),
        ("POST", "/_bulk"),
        ("POST", "/_scripts/_search"),
        ("GET", f"/{index_name}/_refresh"),
        ("GET", "/_cluster/settings"),
        ("POST", "/_rerank/tokens"),
        ("PUT", "/_rerank/users/ana/consent"),
        ("GET", "/_rerank/users/ana/profiles"),
    ]:
        assert front.proxied(path, {}, method, headers=key).status_code == 403, path
    assert front.sent == []


@pytest.fixture
def journal(index_name):
    return f".{index_name}"


@pytest.fixture
def guarded(open_front, journal):
    return open_front(journal="cluster", journal_index=journal, api_key=("secret",), admin_key=("admin",))


def test_the_api_key_does_not_reach_a_journal_in_the_cluster(guarded, journal):
    key = {"X-Reranker-Key": "secret"}
    lookup = {"query": {"terms": {"type": {"index": journal, "id": "1", "path": "user"}}}}
    for path, body in [
        (f"/{journal}/_search", None),
        ("/.test*/_count", None),
        ("/_count?expand_wildcards=all", None),
        ("/_search?index=.te*", None),
        ("/_search?expand_wildcards=open,hidden", None),
        ("/_msearch", ndjson({"index": journal}, {})),
        ("/_msearch", ndjson({"index": ["a", ".te*"]}, {})),
        ("/_msearch", ndjson({"index": "*", "expand_wildcards": "all"}, {})),
        ("/_mget", json.dumps({"docs": [{"_index": journal, "_id": "1"}]}).replace("t-", "t\\u002d").encode()),
        ("/_mget", json.dumps({"docs": [{"_index": journal, "_id": "1"}]}).encode("utf-16")),
        (f"/{guarded.index}/_search", lookup),
    ]:
        assert guarded.proxied(path, body, headers=key).status_code == 403, body
    assert guarded.search(query={"match": {"body": journal}}, headers=key)["hits"]["hits"] == []
    facet = {"aggs": {"types": {"terms": {"field": "type", "include": ".*"}}}}
    assert guarded.proxied("/_msearch", ndjson({"index": guarded.index}, facet), headers=key).status_code == 200
    assert guarded.proxied(f"/{journal}/_count", headers={"X-Reranker-Key": "admin"}).status_code == 200


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_compression_and_length_do_not_get_round_the_guard(guarded, connection, index_name, journal, encoding):
    def status(path, *lines):
        body = gzip.compress(ndjson(*lines), 1) if encoding == "gzip" else ndjson(*lines)
        headers = {"X-Reranker-Key": "secret", "Content-Encoding": encoding}
        return guarded.proxied(path, body, headers=headers).status_code

    long_search = {"index": guarded.index}, {"stats": [" " * HELD_BYTES]}
    long_document = {"index": {"_index": index_name}}, {"text": " " * (HELD_BYTES + 100_000) + journal}
    assert status("/_msearch", {"index": journal}, {}) == 403
    assert status("/_msearch", *long_search, {"index": journal}, {}) == 403
    assert status("/_bulk", *long_document, {"delete": {"_index": journal, "_id": "1"}}) == 403
    assert connection.send("HEAD", f"/{index_name}").status == 404
    assert status("/_msearch", {"index": guarded.index}, {"query": LEAVE}) == status("/_bulk", *long_document) == 200


def test_what_the_guard_cannot_read_is_refused(guarded):
    for headers in {"Content-Encoding": "deflate"}, {"Content-Encoding": "gzip"}, {"Content-Type": "application/yaml"}:
        assert guarded.proxied("/_mget", b"{}", headers={"X-Reranker-Key": "secret"} | headers).status_code == 400
    assert not [target for _, target, *_ in guarded.sent if target == "/_mget"]
