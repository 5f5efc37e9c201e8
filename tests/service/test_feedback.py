"""Feedback is never lost, and counts once."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from datetime import timedelta

import apsw
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perf.servers import wait_until
from reranker.core.events import Search, Visit
from reranker.core.history import History
from reranker.service.feedback import recording
from reranker.service.feedback.activity import activity_key, decode_activity
from reranker.service.feedback.exporting import exported_events
from reranker.service.models import generations
from tests.worker import START, at, crowd, reading


def journalled(worker):
    worker.service.recorder.flush()
    return History.of(worker.stores.journal.events())


def cached(worker, user):
    (stored,), _ = worker.stores.cache.read([activity_key(user)])
    return decode_activity(stored).visits if stored else []


def test_repeats_count_once_and_a_stale_report_leaves_the_rating(worker):
    search, visit = reading("ana", "d4", dwell=60, rating=9)
    assert worker.report(search, visit) == {"accepted": 2, "new": 2}
    scores = worker.scores(user="ana")
    assert worker.report(search, visit) == {"accepted": 2, "new": 0}
    worker.report(visit | {"dwell": 5, "rating": None})
    for visits in journalled(worker).visits, cached(worker, "ana"):
        assert [(each.dwell, each.rating) for each in visits] == [(60, 9)]
    assert len(journalled(worker).searches) == 1
    assert worker.scores(user="ana") == scores


def test_a_retry_beside_a_new_event_does_not_bring_back_an_earlier_rating(worker):
    visit = {"type": "visit", "id": "v", "user": "ana", "query": "leave", "doc": "d4"}
    worker.report(visit | {"rating": 9})
    worker.report(visit | {"rating": 2})
    worker.report(visit | {"rating": 9}, visit | {"id": "other", "doc": "d5"})
    for visits in journalled(worker).visits, cached(worker, "ana"):
        assert {each.doc: each.rating for each in visits} == {"d4": 2, "d5": None}


def test_a_retry_reaches_the_cache_if_the_first_attempt_died_before_it(worker):
    visit = Visit(id="v", user="ana", query="parental leave", doc="d4", dwell=60.0)
    worker.stores.journal.append([visit])
    retry = {"type": "visit", "id": "v", "user": "ana", "query": "parental leave", "doc": "d4", "dwell": 60}
    assert worker.report(retry)["new"] == 0
    assert worker.order(user="ana")[0] == "d4"


def test_visits_inherit_the_task_of_their_search(worker):
    served = worker.rerank(user="ana", task="onboarding")["search_id"]
    worker.report({"type": "visit", "search": served, "doc": "d1"}, *reading("bo", "d2", task="payroll"))
    tasks = {visit.user: visit.task for visit in journalled(worker).visits}
    assert tasks == {"ana": "onboarding", "bo": "payroll"}


def test_a_visit_keeps_its_context_when_its_search_is_lost(worker, start, each_cache, monkeypatch):
    killed = start(**each_cache)
    monkeypatch.setattr(killed.service.recorder, "log", lambda search: None)
    served = killed.rerank(user="ana", task="onboarding")["search_id"]
    worker.report({"type": "visit", "search": served, "doc": "d4", "dwell": 60})
    (visit,) = exported_events(worker.stores)
    assert (visit.user, visit.query, visit.task) == ("ana", "parental leave", "onboarding")
    assert worker.order(user="ana")[0] == "d4"


def test_a_visit_that_comes_before_its_search_acts_once_that_arrives(worker):
    search, visit = reading("ana", "d4")
    worker.report(visit)
    worker.report(search)
    assert worker.order(user="ana")[0] == "d4"


def test_a_visit_that_names_no_search_joins_the_one_that_another_worker_served(start, each_cache):
    first, second = start(**each_cache), start(**each_cache)
    first.rerank(user="ana")
    first.service.recorder.flush()
    second.report({"type": "visit", "user": "ana", "doc": "d4", "dwell": 60})
    assert [visit.query for visit in cached(first, "ana")] == ["parental leave"]


def test_such_a_visit_waits_for_nothing_and_joins_its_search_once_that_is_written(start, monkeypatch):
    first, second = start(), start()
    first.service.jobs.stop()
    first.call("POST", "/_rerank", {"query": "leave", "user": "ana", "hits": [{"_index": "wiki", "_id": "d4"}]})
    second.service.jobs.stop()
    with monkeypatch.context() as hurried:
        hurried.setattr(recording.time, "sleep", pytest.fail)
        second.report({"type": "visit", "user": "ana", "doc": "d4", "dwell": 60})
    assert [visit.query for visit in cached(first, "ana")] == [None]
    first.service.recorder.flush()
    wait_until(lambda: second.service.recorder.flush() or cached(first, "ana")[0].query)
    assert [(visit.query, visit.collection) for visit in cached(first, "ana")] == [("leave", "wiki")]


times = st.integers(0, 3).map(lambda seconds: START + timedelta(seconds=seconds))
reports = st.builds(
    Visit,
    id=st.sampled_from(["v1", "v2"]),
    time=times,
    user=st.sampled_from(["ana", "bo", None]),
    search=st.sampled_from(["s1", None]),
    doc=st.sampled_from(["d1", "d2"]),
    dwell=st.none() | st.floats(0, 99),
    rating=st.none() | st.floats(1, 10),
    rated_at=st.none() | times,
    printed=st.none() | st.booleans(),
) | st.builds(
    Search,
    id=st.just("s1"),
    time=times,
    user=st.sampled_from(["ana", None]),
    query=st.sampled_from(["", "leave"]),
    shown=st.lists(st.sampled_from(["d1", "d2"]), max_size=2),
)


@given(st.lists(reports, max_size=8), st.randoms(use_true_random=False))
def test_reports_merge_alike_in_any_order_and_however_often(events, random):
    again = events + events[: random.randint(0, len(events))]
    random.shuffle(again)
    once, repeated = History.of(events), History.of(again)
    assert once.searches == repeated.searches
    assert list(map(told, once.visits)) == list(map(told, repeated.visits))


def told(visit):
    return visit.user, visit.id, visit.time, visit.doc, visit.query, visit.dwell, visit.rating, visit.printed


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0, 1)])
def test_the_cache_merges_reports_as_the_journal_does(worker, order):
    visit = {"type": "visit", "id": "v", "user": "ana", "query": "leave", "doc": "d4"}
    reports = [{"dwell": 5, "rating": 9, "copies": 2}, {"dwell": 70, "printed": True}, {"dwell": 30, "rating": 3}]
    for number in order:
        worker.report(visit | reports[number] | {"time": at(number)})
    for (merged,) in journalled(worker).visits, cached(worker, "ana"):
        assert (merged.time, merged.dwell, merged.copies, merged.printed, merged.rating) == (START, 70, 2, True, 3)


def test_nothing_counts_twice_across_a_retrain_or_a_rollback(worker):
    worker.report(*crowd("d2"))
    worker.train()
    unread = worker.scores(user="ana")
    worker.report(*reading("ana", "d4", minutes=30))
    live = worker.scores(user="ana")
    assert live["d4"] > unread["d4"]

    worker.train()
    trained, ((activity,), _) = worker.scores(user="ana"), worker.stores.cache.read([activity_key("ana")])
    worker.stores.cache.delete([activity_key("ana")])
    assert worker.scores(user="ana") == trained  # The cached visit added nothing to what was learned from it.

    worker.stores.cache.put({activity_key("ana"): activity})
    generations.roll_back(worker.stores)
    assert worker.scores(user="ana") == live


def test_one_persons_endless_visits_leave_the_cache_level(worker):
    sizes = []
    for thousand in range(0, 10_000, 1_000):
        visit = {"type": "visit", "user": "ana", "query": "leave", "doc": "d4", "dwell": 60}
        worker.report(*(visit | {"id": f"v{n:05}", "time": at(n)} for n in range(thousand, thousand + 1_000)))
        sizes.append(len(worker.stores.cache.read([activity_key("ana")])[0][0]))
    assert max(sizes) < 1.2 * sizes[0]


def test_synthetic_visits_never_act_on_real_searches(worker):
    served = worker.rerank(user="ana", synthetic=True)["search_id"]
    worker.report({"type": "visit", "search": served, "doc": "d4", "dwell": 60})
    assert worker.order(user="ana", synthetic=True)[0] == "d4"
    assert worker.order(user="ana")[0] == "d0"
    assert worker.train() is None


def test_a_journal_that_is_held_up_ties_down_only_so_many_threads(start, monkeypatch):
    monkeypatch.setattr(recording, "MOST_WRITERS", 2)
    worker = start()
    with (
        closing(apsw.Connection(str(worker.settings.data_dir / "journal.sqlite"))) as importer,
        ThreadPoolExecutor(3) as pool,
    ):
        importer.execute("BEGIN IMMEDIATE")
        clients = (worker.app.test_client() for _ in range(3))
        posts = [pool.submit(each.post, "/_rerank/events", json=reading("ana", "d4")) for each in clients]
        assert next(as_completed(posts)).result().headers["Retry-After"] == "1"
        assert worker.rerank()["reason"] == "no_evidence"
        importer.execute("ROLLBACK")
    assert sorted(post.result().status_code for post in posts) == [200, 200, 503]
