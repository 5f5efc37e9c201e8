"""Searches through the proxy, on a real cluster."""

import json
import re
from urllib.parse import urlencode

import pytest

from reranker.cluster.connection import Reply
from reranker.core.outcomes import UNRANKED
from reranker.proxy import fetch_hints, fetching
from tests.engines.library import AWKWARD
from tests.proxy import corpus
from tests.proxy.corpus import HIGHLIGHT, LEAVE, MATCHING, WINDOW, ids, ndjson

FACET = {"size": 0, "query": LEAVE, "aggs": {"types": {"terms": {"field": "type"}}}}
TEMPLATE = '{"query": {"match": {"body": "{{text}}"}}, "from": "{{from}}{{^from}}0{{/from}}", "size": 4}'


@pytest.mark.parametrize("shape", [{}, {"highlight": HIGHLIGHT}])
@pytest.mark.parametrize("with_evidence", [False, True])
def test_each_hit_comes_once_across_a_visit_and_a_retrain(front, shape, with_evidence):
    if with_evidence:
        front.read("d5")
    pages = [front.search(**shape, aggs=FACET["aggs"])]
    front.read("d8", minutes=1)
    pages.append(front.search(4, **shape))
    front.learn("d9")
    pages += [front.search(start, **shape) for start in range(8, 36, 4)]
    assert sorted(ids(*pages)) == sorted(MATCHING)
    assert ids(*pages)[0] == ("d5" if with_evidence else "d0")
    [search] = front.logged()
    assert {(page["reranker"]["search_id"], page["reranker"].get("pin")) for page in pages} == {(search.id, None)}
    assert search.shown == ids(*pages)
    assert ids(front.search()) != ids(pages[0])


def test_a_deep_link_gets_that_slice_of_the_full_order(open_front):
    front = open_front(window=25)
    front.read("d23")
    whole, part = front.search(size=30), front.search(20, 10, user="ana", headers={"X-Reranker-Task": "other"})
    assert ids(part) == ids(whole)[20:] != MATCHING[20:]
    assert part["reranker"]["pin"] == "expired"


def test_scores_descend_and_the_tail_stays_last_when_the_whole_window_is_demoted(front):
    for rating, doc in enumerate(MATCHING[:WINDOW]):
        visit = {"type": "visit", "user": "ana", "query": "leave", "doc": doc, "rating": 1 + rating / 9}
        front.worker.report(visit)
    reply = front.search(size=30)
    scores = [hit["_score"] for hit in reply["hits"]["hits"]]
    assert (reply["reranker"]["reranked"], ids(reply)[WINDOW:]) == (True, MATCHING[WINDOW:])
    assert ids(reply) != MATCHING
    assert scores == sorted(scores, reverse=True)


def test_of_a_huge_page_only_the_window_is_reranked(front):
    front.read("d5")
    front.read("d20")
    hits = front.search(size=10_000)["hits"]["hits"]
    assert hits[0]["_id"] == "d5"
    direct = front.direct(f"/{front.index}/_search", {"query": LEAVE, "size": 10_000}).json()
    assert hits[WINDOW:] == direct["hits"]["hits"][WINDOW:]
    assert len(front.logged()[0].hits) == WINDOW


def test_no_matches_and_bare_aggregations_get_the_clusters_own_reply(front):
    front.read("d5")
    path, nothing = f"/{front.index}/_search", {"query": {"match": {"body": "absent"}}}
    assert front.proxied(path, FACET).json | {"took": 0} == front.direct(path, FACET).json() | {"took": 0}
    reply = front.proxied(path, nothing).json
    assert reply.pop("reranker")["reason"] == "no_hits"
    assert reply | {"took": 0} == front.direct(path, nothing).json() | {"took": 0}


def test_the_text_is_found_beside_a_filter_or_stated_in_a_header(front):
    front.read("d5")
    matches = [{"match": {"title": "leave"}}, {"match": {"body": {"query": "leave"}}}]
    inner = {"bool": {"should": matches, "filter": {"match": {"type": "guide"}}}}
    assert front.search(query={"function_score": {"query": inner}})["reranker"]["reranked"]
    assert "reranker" not in front.search(query={"term": {"body": "leave"}})
    stated = front.search(query={"term": {"body": "leave"}}, headers={"X-Reranker-Query": "leave now"})
    assert ids(stated)[0] == "d5"
    assert [search.query for search in front.logged()] == ["leave", "leave now"]


def test_of_a_search_and_its_facets_one_is_reranked_and_logged(front):
    front.read("d5")
    hits = {"query": LEAVE, "size": 4, "highlight": HIGHLIGHT}
    lines = ndjson({"index": [front.index]}, FACET, {"index": front.index}, hits, {"index": "test-absent"}, FACET)
    facet, found, failed = front.proxied("/_msearch", lines).json["responses"]
    assert (ids(found)[0], found["status"], failed["status"]) == ("d5", 200, 404)
    assert "reranker" not in facet
    assert len(facet["aggregations"]["types"]["buckets"]) == 4
    assert [search.id for search in front.logged()] == [found["reranker"]["search_id"]]


@pytest.mark.needs("templates")
def test_stored_templates_take_their_context_from_params(front, connection, index_name):
    connection.call("PUT", f"/_scripts/{index_name}", {"script": {"lang": "mustache", "source": TEMPLATE}})
    front.read("d5")
    asked = {"id": index_name, "params": {"text": "leave", "user_id": "ana", "task_id": "hiring", "groups": ["hr"]}}
    first = front.proxied(f"/{front.index}/_search/template", asked, "GET", user="").json
    asked["params"]["from"] = 4
    [second] = front.proxied(f"/{front.index}/_msearch/template", ndjson({}, asked), user="").json["responses"]
    connection.call("DELETE", f"/_scripts/{index_name}")
    assert ids(first, second) == ["d5", "d0", "d1", "d2", "d3", "d4", "d6", "d7"]
    assert [(search.user, search.task, search.groups) for search in front.logged()] == [("ana", "hiring", ["hr"])]


def test_a_search_in_the_url_is_reranked(front):
    front.read("d5")
    in_source = {"source": json.dumps({"query": LEAVE}), "source_content_type": "application/json"}
    for params in {"q": "body:leave"}, in_source:
        response = front.worker.client.get(
            f"/{front.index}/_search?size=2&{urlencode(params)}", headers={"X-Reranker-User": "ana"}
        )
        assert ids(response.json) == ["d5", "d0"]


@pytest.mark.needs("templates")
def test_awkward_text_stays_text(front):
    text = f"leave {AWKWARD}"
    front.read("d5", query=text)
    templated = front.proxied(f"/{front.index}/_search/template", {"source": TEMPLATE, "params": {"text": text}})
    assert ids(templated.json)[0] == ids(front.search(query={"match": {"body": text}}))[0] == "d5"
    assert [search.query for search in front.logged()] == [text, text]


def test_an_editors_pinned_hits_stay_in_place(front, monkeypatch):
    """OpenSearch has no `pinned` query, so this is a reply as Elasticsearch would write it."""
    front.read("d5")
    front.read("d31")
    organic = front.direct(f"/{front.index}/_search", {"query": LEAVE, "size": 8}).json()
    pinned = [{"_index": front.index, "_id": id, "_score": 1.7014122e38} for id in ("d30", "d31")]
    organic["hits"]["hits"][:0] = pinned
    expected = ids(front.search(size=4))
    written = Reply(200, {"content-type": "application/json"}, json.dumps(organic).encode())
    monkeypatch.setattr(front.worker.stores.engine.connection, "send", lambda *_: written)
    reply = front.search(size=6, query={"pinned": {"ids": ["d30", "d31"], "organic": LEAVE}})
    assert reply["hits"]["hits"][:2] == pinned
    assert ids(reply)[2:] == expected != MATCHING[:4]


def test_of_a_search_as_you_type_only_the_last_is_evidence(front):
    front.learn("d9", query="parental leave")

    def typed(text, user):
        query = {"multi_match": {"query": text, "type": "bool_prefix", "fields": "title"}}
        return front.search(size=10, query=query, user=user)

    replies = [typed(text, "bo") for text in ("p", "pa", "parental", "parental le")]
    assert ids(replies[-1]) == ids(typed("parental leave", "cy"))
    assert ids(replies[-1])[0] == "d9"
    finished, unfinished = (
        reply["hits"]["hits"][0]["_rerank_score"] for reply in (typed("parental leave", "di"), replies[-1])
    )
    assert unfinished == pytest.approx(finished)
    front.worker.report({"type": "visit", "user": "bo", "doc": "d6", "dwell": 60})
    [visit] = [visit for visit in front.history().visits if visit.user == "bo"]
    assert (visit.query, visit.search) == ("parental le", replies[-1]["reranker"]["search_id"])


def test_a_visit_with_no_search_id_joins_the_page_that_showed_it(front):
    first = front.search()
    front.search(4)
    front.worker.report({"type": "visit", "user": "ana", "doc": "d6", "dwell": 60})
    assert front.history().visits[0].search == first["reranker"]["search_id"]
    assert ids(front.search())[0] == "d6"


def test_evidence_follows_an_alias_swap_and_never_reaches_another_index(front, connection, index_name):
    alias, old, new, other = (f"{index_name}-{part}" for part in ("wiki", "monday", "tuesday", "other"))
    for index in old, new, other:
        corpus.create(connection, index)
    connection.call("PUT", f"/{old}/_alias/{alias}")
    for user in "ana", "bo", "cy":
        search = front.search(size=8, index=alias, user=user)["reranker"]["search_id"]
        front.worker.report({"type": "visit", "search": search, "doc": "d5", "dwell": 60})
    front.worker.train()
    first = front.search(index=alias)
    swap = [{"remove": {"index": old, "alias": alias}}, {"add": {"index": new, "alias": alias}}]
    connection.call("POST", "/_aliases", {"actions": swap})
    assert sorted(ids(first, front.search(4, 6, index=alias))) == MATCHING[:WINDOW]
    best = front.search(index=alias)["hits"]["hits"][0]
    assert (best["_index"], best["_id"]) == (new, "d5")
    assert ids(front.search(index=other)) == MATCHING[:4]
    front.sent.clear()
    assert front.search(index=other)["reranker"]["reason"] == "no_evidence"
    assert [body["size"] for body in front.bodies()] == [4]


def test_one_id_in_two_rolled_over_indices_comes_once_from_each(open_front, connection, index_name):
    for part in "000001", "000002":
        corpus.create(connection, f"{index_name}-{part}")
        connection.call("PUT", f"/{index_name}-{part}/_alias/{index_name}")
    front = open_front(index=index_name)
    front.read("d3")
    hits = [hit for start in (0, 3, 6, 9) for hit in front.search(start, 3, highlight=HIGHLIGHT)["hits"]["hits"]]
    assert [hit["_id"] for hit in hits[:3]] == ["d3", "d3", "d0"]
    assert len({(hit["_index"], hit["_id"]) for hit in hits}) == 12


def test_the_roll_out_reaches_only_those_it_is_for(front):
    front.read("d5")
    front.read("d5", user="bo")
    for state, reasons in [
        ({"mode": "shadow"}, ["mode_shadow", "mode_shadow"]),
        ({"mode": "on", "share": 0, "pilot": ["bo"]}, ["mode_shadow", None]),
        ({"mode": "off"}, ["mode_off", "mode_off"]),
    ]:
        front.switch(**state)
        replies = [front.search(user=user) for user in ("ana", "bo")]
        assert [reply["reranker"].get("reason") for reply in replies] == reasons
        assert [ids(reply)[0] for reply in replies] == ["d0" if reason else "d5" for reason in reasons]
        assert [body["size"] for body in front.bodies()] == [4 if reason else WINDOW for reason in reasons]
    assert len(front.logged()) == 4


def test_only_the_page_is_highlighted_or_fetched_whole_if_hits_are_heavy(front, monkeypatch):
    front.read("d5")
    monkeypatch.setattr(fetch_hints, "LARGE_HIT_BYTES", 50)
    assert all(hit["highlight"] for hit in front.search(highlight=HIGHLIGHT)["hits"]["hits"])
    assert [(body["size"], "highlight" in body) for body in front.bodies()] == [(WINDOW, False), (5, True)]
    assert all(hit["_source"] for hit in front.search()["hits"]["hits"])
    assert [body.get("_source") for body in front.bodies()] == [False, None]


@pytest.mark.parametrize(("id_field", "doc"), [("_id", "d5"), ("sku", "s5"), ("body", "leave " * 3 + "word " * 5)])
def test_hits_are_known_by_the_id_field_even_if_the_search_hides_it(open_front, id_field, doc):
    front = open_front(id_field=id_field)
    front.read(doc)
    assert ids(front.search(_source=False))[0] == "d5"
    assert ids(front.search())[0] == "d5"


def test_where_the_index_forbids_the_window_hits_move_within_their_pages(open_front, connection, index_name):
    corpus.create(connection, index_name)
    connection.call("PUT", f"/{index_name}/_settings", {"max_result_window": 8})
    front = open_front(index=index_name)
    front.read("d5")
    pages = [front.search(), front.search(4)]
    assert ids(*pages) == [*MATCHING[:4], "d5", "d4", "d6", "d7"]
    assert all(page["reranker"]["within_page"] and "pin" not in page["reranker"] for page in pages)


def test_partial_results_are_reranked_and_stay_marked(front, connection, index_name):
    connection.call("PUT", f"/{index_name}/_doc/1?refresh=true", {"body": "leave", "type": 5})
    front.read("d5")
    query = {"bool": {"must": LEAVE, "must_not": {"term": {"type": "news"}}}}
    reply = front.search(index=f"{front.index},{index_name}", query=query, highlight=HIGHLIGHT)
    assert (ids(reply)[0], reply["_shards"]["failed"]) == ("d5", 1)


def test_a_fault_of_ours_or_a_lost_redis_ends_in_the_clusters_answer(open_front, own_redis, monkeypatch):
    front = open_front(redis_url=own_redis.url, cache_timeout=2)
    front.read("d5")
    with monkeypatch.context() as broken:
        broken.setattr(fetching, "arrange", lambda *_: 1 / 0)
        response = front.proxied(f"/{front.index}/_search", {"query": LEAVE})
    assert ids(response.json) == MATCHING[:10]
    assert 'desc="proxy_fault"' in response.headers["Server-Timing"]
    assert ids(front.search(4)) == MATCHING[4:8]
    own_redis.stop()
    reply = front.search(4)
    assert ids(reply) == MATCHING[4:8]
    assert reply["reranker"].items() >= {"reason": "cache_unavailable", "pin": "unavailable"}.items()


def test_a_load_test_is_marked_and_leaves_a_persons_pin_alone(front):
    front.read("d5")
    first = front.search()
    front.search(headers={"X-Reranker-Synthetic": "true"})
    assert front.search(4)["reranker"]["search_id"] == first["reranker"]["search_id"]
    assert [search.synthetic for search in front.logged()] == [False, True]


def test_experts_are_named_and_filter_path_can_ask_for_our_member(front):
    front.read("d1", user="p0")
    front.learn("d5")
    unnamed = front.search()["reranker"]
    assert (unnamed["experts"], unnamed["experts_reason"]) == ([], "no_volunteers")
    front.worker.call("PUT", "/_rerank/users/p0/consent", {"volunteer": True})
    assert [expert["user"] for expert in front.search()["reranker"]["experts"]] == ["p0"]
    reply = front.proxied(f"/{front.index}/_search?filter_path=reranker.reranked,**.sku", {"query": LEAVE, "size": 1})
    assert reply.json == {"hits": {"hits": [{"_source": {"sku": "s5"}}]}, "reranker": {"reranked": True}}


def test_groups_and_an_anonymous_client_come_from_headers(front):
    front.search(user="", headers={"X-Reranker-Groups": "legal, hr", "X-Reranker-Client": "tab-7"})
    assert [(search.groups, search.client) for search in front.logged()] == [(["legal", "hr"], "tab-7")]


def test_a_search_id_returns_to_a_lists_first_page(front):
    front.read("d5")
    first = front.search()
    front.read("d8", minutes=1)
    assert "d8" in ids(front.search())
    again = front.search(headers={"X-Reranker-Search-Id": first["reranker"]["search_id"]})
    assert (ids(again), again["reranker"]["search_id"]) == (ids(first), first["reranker"]["search_id"])


def test_each_search_that_passes_through_is_counted_with_its_reason(front):
    front.read("d5")
    by_pages = {"query": LEAVE, "sort": "pages"}
    front.proxied(f"/{front.index}/_msearch", ndjson({}, {"query": LEAVE}, {}, FACET, {}, by_pages))
    front.proxied(f"/{front.index}/_msearch", ndjson({}, FACET, {}, by_pages))
    front.proxied(f"/{front.index}/_search", {"query": {"match_all": {}}})
    front.proxied(f"/{front.index}/_async_search", {"query": LEAVE, "size": -1})
    front.proxied("/test-absent/_search", {"query": LEAVE})
    metrics = front.worker.client.get("/_rerank/metrics").text
    counts = dict(re.findall(r'reranker_searches_total{outcome="(\w+)",synthetic="false"} (\d+)', metrics))
    once = dict.fromkeys(["no_query_text", "unsupported", "cluster_error"], "1")
    assert counts == {"reranked": "1", "no_page": "2", "sorted": "2"} | once
    assert counts.keys() - UNRANKED.keys() == {"reranked"}
