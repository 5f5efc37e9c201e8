"""Searches by relevance that are more than a keyword query: tie-breakers, cursors, vectors and pipelines."""

import pytest

from reranker.cluster.connection import Reply
from tests.proxy import corpus
from tests.proxy.corpus import HIGHLIGHT, LEAVE, MATCHING, WINDOW, ids

TIE_BREAKER = ["_score", {"pages": "desc"}, "sku"]
SEMANTIC = {"inference_id": "e5"}
FACETS = {"types": {"terms": {"field": "type"}}}


def by_cursor(front, first, **body):
    pages = [first]
    while hits := pages[-1]["hits"]["hits"]:
        pages.append(front.search(search_after=hits[-1]["sort"], **body))
    return pages


def assert_only_the_order_differs(front, body, first, params=""):
    path = f"/{front.index}/_search{params}"
    body |= {"aggs": FACETS}
    direct, proxied = front.direct(path, body).json(), front.proxied(path, body).json
    assert ids(proxied)[0] == first != ids(direct)[0]
    assert (proxied["hits"]["total"], proxied["aggregations"]) == (direct["hits"]["total"], direct["aggregations"])
    assert sorted(ids(proxied)) == sorted(ids(direct)) or not proxied["reranker"].get("within_page")
    assert front.logged()[-1].id == proxied["reranker"]["search_id"]
    return proxied["reranker"]


@pytest.mark.parametrize("shape", [{}, {"highlight": HIGHLIGHT}])
def test_with_a_tie_breaker_each_hit_comes_once_by_from_or_by_cursor(front, shape):
    front.read("d5")
    body = {"sort": TIE_BREAKER} | shape
    first = front.search(**body)
    front.read("d8", minutes=1)
    by_from = [first, *(front.search(start, **body) for start in range(4, 32, 4))]
    pages = by_cursor(front, first, **body)
    assert ids(*pages) == ids(*by_from) == ["d5", *MATCHING[:5], *MATCHING[6:]]
    [search] = front.logged()
    assert {(page["reranker"]["search_id"], page["reranker"].get("pin")) for page in pages} == {(search.id, None)}
    assert search.shown == ids(*pages)


def test_a_cursor_that_several_hits_share_skips_none_of_the_window(front):
    front.read("d37", query="pay")
    body = {"query": {"match": {"body": "pay"}}, "sort": ["_score", "type"], "size": 2}
    pages = by_cursor(front, front.search(**body), **body)
    assert ids(*pages)[0] == "d37"
    assert sorted(ids(*pages)) == [f"d{number}" for number in range(30, 40)]


def test_a_cursor_whose_list_is_lost_says_so(front):
    front.read("d5")
    cursor = front.search(sort=TIE_BREAKER)["hits"]["hits"][-1]["sort"]
    lost = front.search(sort=TIE_BREAKER, search_after=cursor, user="bo")
    assert (ids(lost), lost["reranker"]["pin"]) == (MATCHING[4:8], "expired")


def test_a_point_in_time_is_reordered_within_its_pages(front, distribution):
    front.read("d2")
    front.read("d6")
    way = "_pit" if distribution.product == "elasticsearch" else "_search/point_in_time"
    opened = front.proxied(f"/{front.index}/{way}?keep_alive=1m").json
    body = {"query": LEAVE, "size": 4, "sort": TIE_BREAKER, "pit": {"id": opened.get("id") or opened["pit_id"]}}
    first = front.proxied("/_search", body).json
    second = front.proxied("/_search", body | {"search_after": first["hits"]["hits"][-1]["sort"]}).json
    assert ids(first, second) == ["d2", "d0", "d1", "d3", "d6", "d4", "d5", "d7"]
    assert [search.shown for search in front.logged()] == [ids(first, second)]


@pytest.mark.needs("knn")
def test_a_vector_with_no_text_is_widened_and_takes_the_persons_reading(front, distribution):
    front.read("d5")
    verdict = assert_only_the_order_differs(front, corpus.nearest(distribution, k=20) | {"size": 4}, "d5")
    assert ("within_page" in verdict, front.logged()[0].query) == (False, "")
    assert ids(front.search(**corpus.nearest(distribution, k=20) | {"query": LEAVE}))[0] == "d5"


@pytest.mark.needs("retrievers")
def test_a_retriever_and_neighbours_that_follow_size_stay_within_the_page(front):
    front.read("d2")
    for body in (
        {"retriever": {"standard": {"query": LEAVE}}},
        {"query": LEAVE, "knn": {"field": "vector", "query_vector": [1, 0]}},
        {"query": {"knn": {"field": "vector", "query_vector": [1, 0]}}},
    ):
        assert assert_only_the_order_differs(front, body | {"size": 4}, "d2")["within_page"]
    assert [search.query for search in front.logged()] == ["leave", "leave", ""]


@pytest.mark.needs("hybrid")
def test_a_hybrid_search_is_reranked_within_its_page(front, distribution, normalising):
    front.read("d2")
    body = {"query": {"hybrid": {"queries": [corpus.nearest(distribution, k=6)["query"], LEAVE]}}, "size": 8}
    assert assert_only_the_order_differs(front, body, "d2", f"?search_pipeline={normalising}")["within_page"]
    assert front.logged()[0].query == "leave"


@pytest.mark.needs("opensearch")
def test_a_pipeline_is_given_the_search_that_was_sent_even_if_it_is_the_indexs_default(
    open_front, connection, index_name
):
    corpus.create(connection, index_name)
    script = {"source": "if (ctx._source['size'] > 4) { ctx._source['from'] = 20 }"}
    connection.call("PUT", f"/_search/pipeline/{index_name}", {"request_processors": [{"script": script}]})
    for params in f"?search_pipeline={index_name}", "":
        if not params:
            connection.call("PUT", f"/{index_name}/_settings", {"index.search.default_pipeline": index_name})
        front = open_front(index=index_name)
        front.read("d2")
        assert assert_only_the_order_differs(front, {"query": LEAVE, "size": 4}, "d2", params)["within_page"]
    connection.call("DELETE", f"/_search/pipeline/{index_name}")


def test_an_index_with_a_semantic_field_is_not_widened(open_front, connection, index_name):
    """No server that the tests can install has `semantic_text`, so another field is given its `inference_id`."""
    corpus.create(connection, index_name)
    connection.call("PUT", f"/{index_name}/_mapping", {"properties": {"tag": {"type": "keyword", "meta": SEMANTIC}}})
    assert_is_not_widened(open_front(index=index_name))


def test_an_index_whose_mapping_is_closed_to_the_service_is_not_widened(front, monkeypatch):
    connection = front.worker.stores.engine.connection
    send = connection.send

    def refusing(method, target, *rest):
        return Reply(403, {}, b"{}") if "/_mapping" in target else send(method, target, *rest)

    monkeypatch.setattr(connection, "send", refusing)
    assert_is_not_widened(front)


def assert_is_not_widened(front):
    front.read("d2")
    front.read(f"d{WINDOW - 1}")
    assert ids(front.search(highlight=HIGHLIGHT)) == ["d2", "d0", "d1", "d3"]
    assert [body["size"] for body in front.bodies()] == [4]
