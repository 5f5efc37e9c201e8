import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reranker.ranking.methods import METHODS
from tests.worker import IDS, crowd, reading


def test_an_empty_store_gives_the_engines_order_and_says_why(worker):
    reply = worker.rerank(user="ana")
    assert reply["hits"] == [{"_id": id, "_score": 8 - rank / 10} for rank, id in enumerate(IDS)]
    assert (reply["reranked"], reply["reason"]) == (False, "no_evidence")


def test_a_minutes_reading_puts_the_fifth_hit_first_on_another_worker(start, each_cache):
    first, second = start(**each_cache), start(**each_cache)
    search = first.rerank(user="ana")["search_id"]
    first.report({"type": "visit", "search": search, "doc": "d4", "dwell": 60})
    assert second.order(user="ana") == ["d4", "d0", "d1", "d2", "d3", *IDS[5:]]
    assert second.order(user="bo") == IDS


def test_the_scores_that_are_dealt_out_again_are_the_very_ones_sent(worker):
    worker.report(*reading("ana", "d0", rating=1))
    sent = [2**53 + 3, 2**53 + 1]  # No float holds these.
    reply = worker.rerank(user="ana", hits=[{"_id": "d0", "_score": sent[0]}, {"_id": "d1", "_score": sent[1]}])
    assert [(hit["_id"], hit["_score"]) for hit in reply["hits"]] == [("d1", sent[0]), ("d0", sent[1])]


def test_a_poor_rating_lowers_a_hit_at_once(worker):
    worker.report(*reading("ana", "d0", rating=1))
    assert worker.order(user="ana")[0] == "d1"


def test_a_hit_never_seen_before_comes_back_with_the_others(worker):
    worker.report(*crowd("d2"))
    worker.train()
    first, *others = worker.order(ids=["d0", "new", "d2"])
    assert (first, sorted(others)) == ("d2", ["d0", "new"])


def test_people_with_different_histories_get_different_orders(worker):
    worker.report(*reading("ana", "d4"), *reading("bo", "d6"))
    assert [worker.order(user=user)[0] for user in ("ana", "bo")] == ["d4", "d6"]
    worker.train()
    assert [worker.order(user=user)[0] for user in ("ana", "bo")] == ["d4", "d6"]


def test_the_task_decides_between_meanings(worker):
    worker.report(*crowd("d5", task="payroll"), *crowd("d6", task="hiring"))
    worker.train()
    for method in "auto", "thesis":
        assert [worker.order(task=task, method=method)[0] for task in ("payroll", "hiring")] == ["d5", "d6"]


def test_the_task_is_inferred_when_none_is_sent(worker):
    worker.report(*crowd("d5", query="payslip", task="payroll"), *crowd("d6", query="interview", task="hiring"))
    worker.train()
    assert worker.rerank("interview questions")["task"] == "hiring"
    assert worker.rerank("interview questions", task="other")["task"] == "other"


def test_evidence_reaches_a_reworded_query(worker):
    worker.report(*crowd("d7", query="parental leave form"), *crowd("d8", query="expense claim"))
    worker.train()
    assert worker.order("forms for leaving parents")[0] == "d7"


def test_scores_are_dealt_out_again_and_other_members_are_untouched(worker):
    worker.report(*reading("ana", "b"))
    hits = [{"_id": "a", "_score": 2.0, "_source": {"n": 10**30, "t": "<b>"}}, {"_id": "b", "_score": 1.9, "x": None}]
    second, first = worker.call("POST", "/_rerank", {"query": "parental leave", "user": "ana", "hits": hits})["hits"]
    assert second.pop("_rerank_score") > first.pop("_rerank_score")
    assert [second, first] == [hits[1] | {"_score": 2.0}, hits[0] | {"_score": 1.9}]


def test_pinned_hits_keep_their_places_and_do_not_flatten_the_rest(worker):
    worker.report(*reading("ana", "d3"), *reading("ana", "pin2"))
    organic = [{"_id": id, "_score": 8 - rank / 10} for rank, id in enumerate(IDS)]
    pinned = [{"_id": "pin1", "_score": 1.7014124e38}, {"_id": "pin2", "_score": 1.7014122e38}]
    hits = worker.rerank(user="ana", hits=pinned + organic)["hits"]
    assert hits[:2] == pinned
    assert hits[2:] == worker.rerank(user="ana")["hits"]


def test_any_hits_come_back_as_a_permutation_by_every_method(worker):
    worker.report(*crowd("d2"), *reading("ana", "d4"))
    worker.train()
    scores = st.none() | st.floats(allow_nan=False, min_value=-1e308, max_value=1e36) | st.integers(0, 9)
    hit = st.fixed_dictionaries({"_id": st.sampled_from([*IDS, "new"])}, optional={"_score": scores})

    @settings(max_examples=150, suppress_health_check=list(HealthCheck))
    @given(
        st.lists(hit, max_size=30),
        st.sampled_from(["parental leave", "", "the"]) | st.text(),
        st.sampled_from(list(METHODS)),
    )
    def check(hits, query, method):
        sent = [each | {"place": place} for place, each in enumerate(hits)]
        reply = worker.rerank(query, hits=sent, method=method, user="ana", explain=True)
        assert reply.get("reason") == (None if hits else "no_hits")
        assert sorted((each["place"], each["_id"]) for each in reply["hits"]) == [(h["place"], h["_id"]) for h in sent]
        assert all(each.get("_rerank_score", 0) is not None for each in reply["hits"])

    check()


def test_an_explanation_adds_up_to_the_score_and_names_the_rules(worker):
    worker.report(*crowd("d5", task="onboarding"), *crowd("d1", query="holiday"))
    worker.train()
    hits = worker.rerank(user="p0", task="onboarding", explain=True)["hits"]
    for hit in hits:
        assert sum(part["score"] for part in hit["_rerank_explanation"]["signals"]) == pytest.approx(
            hit["_rerank_score"], abs=1e-5
        )
    best = hits[0]["_rerank_explanation"]
    assert best["engine_rank"] == 6
    assert list(best["weights"]) == ["text", "document", "user", "task"]
    assert any(firing["rule"].startswith("if document is high and user is") for firing in best["rules"])
    best = worker.rerank(user="p0", task="onboarding", explain=True, method="thesis")["hits"][0]["_rerank_explanation"]
    assert {firing["term"] for firing in best["rules"]} == {"parent", "leav"}
    assert best["rules"][0]["rule"].startswith("if task weight is")


def test_a_fault_in_ranking_gives_the_engines_order(worker, monkeypatch):
    worker.report(*reading("ana", "d4"))
    monkeypatch.setitem(METHODS, "auto", lambda evidence: 1 / 0)
    reply = worker.rerank(user="ana")
    assert ([hit["_id"] for hit in reply["hits"]], reply["reason"]) == (IDS, "ranking_fault")


def test_a_hung_or_stopped_redis_gives_the_engines_order(start, own_redis):
    worker = start(redis_url=own_redis.url)
    worker.report(*reading("ana", "d4"))
    with own_redis.hung():
        replies = [worker.rerank(user="ana")]
    own_redis.stop()
    replies.append(worker.rerank(user="ana"))
    for reply in replies:
        assert ([hit["_id"] for hit in reply["hits"]], reply["reason"]) == (IDS, "cache_unavailable")


def test_log_false_leaves_no_trace(worker):
    assert worker.rerank(user="ana", log=False)["search_id"] is None
    worker.service.recorder.flush()
    assert list(worker.stores.journal.events()) == []


def test_equal_ids_in_another_index_get_none_of_the_evidence(worker):
    worker.report(*crowd("d5"))
    worker.train()
    elsewhere = [{"_index": "other", "_id": id, "_score": 8 - rank / 10} for rank, id in enumerate(IDS)]
    assert worker.order()[0] == "d5"
    assert worker.order(hits=elsewhere) == IDS


def test_a_visit_finds_its_collection_among_hits_from_several(worker):
    hits = [{"_index": index, "_id": id, "_score": 1.0} for index, id in (("wiki", "a"), ("files", "b"))]
    search = worker.rerank(user="ana", hits=hits)["search_id"]
    worker.report({"type": "visit", "search": search, "doc": "b", "dwell": 60})
    assert worker.order(user="ana", hits=hits) == ["b", "a"]
