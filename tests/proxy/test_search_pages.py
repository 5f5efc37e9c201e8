"""Paging and recall through /_rerank/search."""

import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from redis import Redis

import es_setup
from reranker.core.events import Search
from reranker.core.history import History
from reranker.ranking.paging import following, seen_through
from reranker.service.search import page_plan
from tests.worker import crowd, reading

MATCHING = [f"d{number}" for number in range(30)]
DOCUMENTS = [
    *(
        {"id": id, "title": "Parental leave", "body": "leave " + "word " * (40 + rank), "readers": "staff"}
        for rank, id in enumerate(MATCHING)
    ),
    {"id": "baby", "title": "New baby", "body": "Time off", "readers": "staff", "type": "guide"},
    {"id": "secret", "title": "Board pay", "body": "Time off", "readers": "board"},
]
STAFF = {"term": {"readers": "staff"}}


@pytest.fixture
def embedded(start):
    worker = start(window=10)
    worker.stores.engine.index(DOCUMENTS)
    return worker


@pytest.fixture
def on_cluster(start, cluster_url, connection, index_name):
    script = {"lang": "mustache", "source": es_setup.search_template()}
    connection.call("PUT", f"/_scripts/{index_name}", {"script": script})
    worker = start(window=10, cluster_url=(cluster_url,), index=index_name, template=index_name)
    worker.stores.engine.index(DOCUMENTS)
    yield worker
    connection.call("DELETE", f"/_scripts/{index_name}")


@pytest.fixture(params=["embedded", pytest.param("on_cluster", marks=pytest.mark.needs("templates"))])
def either(request):
    return request.getfixturevalue(request.param)


def page(worker, start=0, size=4, **members):
    asked = {"query": "parental leave", "user": "ana", "from": start, "size": size}
    return worker.call("POST", "/_rerank/search", asked | members)


def ids(*pages):
    return [hit["_id"] for each in pages for hit in each["hits"]]


def logged(worker):
    worker.service.recorder.flush()
    return [search for search in History.of(worker.stores.journal.events()).searches if search.id.startswith("rr")]


@given(st.lists(st.sampled_from("abcdef")), st.lists(st.sampled_from("abcdef")))
def test_following_a_pin_loses_and_repeats_nothing(pinned, docs):
    assert sorted(following(pinned, docs)) == list(range(len(docs)))
    assert [sorted(pinned)[place] for place in following(pinned, sorted(pinned))] == pinned


def test_what_was_seen_runs_to_the_end_of_the_page():
    assert seen_through("abcd", "bc") == list("abc")
    assert seen_through("abcd", "de") == list("abcde")
    assert seen_through("abcd", "") == []


@pytest.mark.parametrize("with_evidence", [False, True])
def test_each_hit_comes_once_across_a_visit_and_a_retrain(either, with_evidence):
    if with_evidence:
        either.report(*reading("ana", "d5"))
    pages = [page(either)]
    either.report(*reading("ana", "d8", 1))
    pages.append(page(either, 4))
    either.report(*crowd("d9"), *crowd("baby"))
    either.train()
    pages += [page(either, start) for start in range(8, 36, 4)]
    assert sorted(ids(*pages)) == sorted(MATCHING)
    assert ids(*pages)[0] == ("d5" if with_evidence else "d0")
    assert {(each["search_id"], each["total"], each.get("pin")) for each in pages} == {
        (pages[0]["search_id"], 30, None)
    }
    [search] = logged(either)
    assert search.shown == ids(*pages)


def test_every_page_is_whole_and_tells_the_engines_ranks(either):
    either.report(*reading("ana", "d5"))
    hits = [hit for start in (0, 4, 8, 12) for hit in page(either, start, explain=bool(start))["hits"]]
    assert [MATCHING[hit["_engine_rank"] - 1] for hit in hits] == [hit["_id"] for hit in hits]
    assert all(hit["highlight"]["title"] and hit["_source"]["body"] for hit in hits)
    assert [hit["_score"] for hit in hits] == sorted((hit["_score"] for hit in hits), reverse=True)
    assert [hit["_rerank_explanation"].get("engine_rank") for hit in hits[4:10]] == [4, 5, 7, 8, 9, 10]


def test_a_later_page_says_when_its_pin_has_gone(start, own_redis):
    worker = start(redis_url=own_redis.url, window=10, cache_timeout=2)
    worker.stores.engine.index(DOCUMENTS)
    worker.report(*reading("ana", "d5"))
    assert "pin" not in page(worker)
    keys = own_redis.client.keys("*pin:*")
    assert all(own_redis.client.ttl(key) > 0 for key in keys)
    stored = b"".join(key.encode() + zlib.decompress(Redis.from_url(own_redis.url).get(key)) for key in keys)
    assert b"d5" in stored
    assert not any(word in stored for word in (b"\xa3ana", b"parental"))
    own_redis.client.delete(*keys)
    assert (page(worker, 4)["pin"], page(worker, 8).get("pin")) == ("expired", None)
    own_redis.stop()
    lost = page(worker, 4)
    assert (lost["pin"], lost["reason"], ids(lost)) == ("unavailable", "cache_unavailable", MATCHING[4:8])


def test_a_pin_is_for_one_person_filter_and_kind_of_traffic(embedded):
    page(embedded)
    for other in {"user": "bo"}, {"task": "hiring"}, {"filter": STAFF}, {"synthetic": True}:
        assert page(embedded, 4, **other)["pin"] == "expired"
    assert "pin" not in page(embedded, 4, size=7)


def test_unlogged_pages_hold_their_order_and_leave_no_trace(embedded):
    embedded.report(*reading("ana", "d5"))
    first = page(embedded, log=False)
    embedded.report(*reading("ana", "d9", 1))
    assert sorted(ids(first, page(embedded, 4, size=6, log=False))) == MATCHING[:10]
    embedded.service.recorder.flush()
    assert sum(isinstance(event, Search) for event in embedded.stores.journal.events()) == 2  # Those reported above.


def test_what_colleagues_found_useful_is_recalled_through_the_filters(either, monkeypatch):
    monkeypatch.setattr(page_plan, "RECALL_CANDIDATES", 3)
    either.report(*crowd("baby"), *crowd("secret"))
    either.train()
    pages = [page(either, start, filter=STAFF) for start in range(0, 36, 4)]
    assert sorted(ids(*pages)) == sorted([*MATCHING, "baby"])
    assert {each["total"] for each in pages} == {31}
    [recalled] = [hit for hit in pages[0]["hits"] if hit["_engine_rank"] is None]
    assert recalled["_source"]["title"] == "New baby"
    assert ids(page(either, 20, user="bo", filter=STAFF)) == ids(pages[5])
    assert ids(page(either, type="guide")) == ["baby"]
    assert ids(page(either, type="form")) == []


def test_recall_adds_no_more_than_a_logged_search_can_hold(embedded, monkeypatch):
    embedded.report(*crowd("baby"))
    embedded.train()
    for most, total in (11, 31), (10, 30):
        monkeypatch.setattr(page_plan, "MAX_HITS", most)
        assert page(embedded)["total"] == total


def test_thin_evidence_and_shadow_mode_recall_nothing(embedded):
    embedded.report(*crowd("baby"), *(event for minute in range(9) for event in reading("bo", "secret", minute)))
    embedded.train()
    assert set(ids(page(embedded, size=40))) - set(MATCHING) == {"baby"}
    assert set(ids(page(embedded, size=40, query="annual leave"))) == set(MATCHING)
    for mode in "shadow", "off":
        embedded.stores.shared.update(lambda state, mode=mode: replace(state, mode=mode))
        embedded.stores.shared.sync_cache()
        assert ids(page(embedded, size=40)) == MATCHING


def test_a_retrain_while_the_engine_is_answering_costs_no_order(embedded, monkeypatch):
    embedded.report(*crowd("d5"))
    embedded.train()
    search = embedded.stores.engine.search

    def overtaken(*request):
        embedded.report(*crowd("d7", people=20))
        embedded.train()
        return search(*request)

    monkeypatch.setattr(embedded.stores.engine, "search", overtaken)
    assert ids(page(embedded))[0] == "d7"


def test_a_search_id_continues_its_list_from_any_page(either):
    first = page(either)
    same = {"search_id": first["search_id"]}
    either.report(*reading("ana", "d2"), *reading("ana", "d6", 1), *crowd("d9"))
    either.train()
    assert ids(page(either))[:2] != ids(first)[:2]
    pages = [page(either, start, **same) for start in (4, 0, 4, *range(8, 32, 4))]
    assert ids(*pages[1:]) == MATCHING
    assert {(each["search_id"], each.get("pin")) for each in pages} == {(first["search_id"], None)}
    assert len(logged(either)) == 2


def test_the_id_of_another_persons_list_or_a_lost_one_gets_a_new_list_and_is_told_so(embedded):
    embedded.report(*reading("ana", "d5"))
    hers = page(embedded)["search_id"]
    for id in hers, "lost":
        his = page(embedded, user="bo", search_id=id)
        assert (ids(his), his["pin"]) == (MATCHING[:4], "expired")
        assert his["search_id"] != id


@pytest.mark.parametrize("signals", [{"dwell": 60}, {"rating": 1}])
def test_without_an_id_coming_back_from_a_hit_moves_none_to_another_page(embedded, signals):
    first, second = page(embedded), page(embedded, 4)
    embedded.report(*reading("ana", "d2", **signals))
    again = page(embedded)
    assert ids(again).index("d2") == (0 if "dwell" in signals else 3)
    assert sorted(ids(again)) == sorted(ids(first))
    assert ids(page(embedded, 4)) == ids(second)


def test_a_repeated_search_is_new_after_a_visit_off_its_first_page_or_a_change_of_the_index(embedded):
    page(embedded)
    embedded.report(*reading("ana", "d2"), *reading("ana", "d7", 1))
    assert sorted(ids(page(embedded))[:2]) == ["d2", "d7"]
    embedded.stores.engine.index([{"id": "new", "title": "Parental leave", "body": "leave"}])
    assert "new" in ids(page(embedded))


def test_groups_reach_the_log(embedded):
    page(embedded, groups=["legal"])
    assert logged(embedded)[0].groups == ["legal"]
