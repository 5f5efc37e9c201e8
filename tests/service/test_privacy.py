"""Erasure, opting out, and the settings that limit what is kept and who is named."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from perf.servers import wait_until
from reranker.core.events import Erasure, Visit, pseudonym
from reranker.ranking.methods import METHODS
from reranker.service import background_jobs
from reranker.service.feedback.activity import activity_key, decode_activity
from reranker.service.feedback.exporting import exported_events
from reranker.service.feedback.importing import import_events
from reranker.service.models import generations
from reranker.service.models.training import learnable
from reranker.service.privacy import people
from reranker.training.jobs import Jobs
from tests.worker import IDS, START, crowd, reading

ZOE = "zoe-quill"  # Unlike anything else in a file's bytes.
HER_READING = [*reading(ZOE, "d4", 10), *reading(ZOE, "d5", 11), *reading(ZOE, "d6", 12, query="xylophone")]


@pytest.fixture(autouse=True)
def no_training_unasked(request, monkeypatch):
    if "unasked" not in request.node.name:
        monkeypatch.setattr(background_jobs.BackgroundJobs, "_train_if_due", lambda self: None)


@pytest.fixture
def start(start):
    """Readers are named unless a test says otherwise."""
    return lambda **settings: start(**{"experts": "everyone"} | settings)


def trained(worker):
    worker.stores.engine.index({"id": id, "title": "Parental leave"} for id in IDS)
    worker.report(*crowd("d2"), *HER_READING, *reading("bo", "d7", 13), *reading("bo", "d8", 14))
    worker.train()
    return worker


def named(worker):
    return {expert["user"] for expert in worker.rerank(user="asker")["experts"]}


def activity(worker, user=ZOE):
    (stored,), _ = worker.stores.cache.read([activity_key(user)])
    return stored and decode_activity(stored)


def erase(worker, user=ZOE):
    return worker.call("DELETE", f"/_rerank/users/{user}")["erased"]


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat()


def test_a_person_sees_their_own_data_and_nobody_elses(start):
    worker = trained(start())
    data = worker.call("GET", f"/_rerank/users/{ZOE}")
    assert [visit["doc"] for visit in data["visits"]] == ["d6", "d5", "d4"]
    assert [search["user"] for search in data["searches"]] == [ZOE] * 3


def test_erasure_acts_at_once_on_every_worker(worker, start, each_cache):
    other = start(**each_cache)
    trained(worker)
    assert named(other) == {ZOE, "bo"}
    assert other.scores(user=ZOE) != other.scores(user="stranger")
    assert erase(worker) == 6
    assert named(other) == {"bo"}
    assert activity(other) is None
    for method in METHODS:
        assert other.scores(user=ZOE, method=method) == other.scores(user="stranger", method=method), method


def test_workers_train_unasked_until_no_file_knows_of_the_erased(start):
    worker = trained(start())
    worker.train()
    assert len(worker.files_with(ZOE)) > 2
    erase(worker)
    wait_until(lambda: not worker.stores.shared.read().needs_purge, seconds=180)
    wait_until(lambda: len(worker.stores.journal.generations()) == len(worker.stores.cache.generations()) == 1)
    assert worker.files_with(ZOE) == worker.files_with("xylophon") == []
    assert named(worker) == {"bo"}


def learnable_history(stores):
    [part] = learnable(stores, stores.shared.policy(), Jobs())
    return part()


def test_a_training_under_way_publishes_nothing_of_the_erased(worker, monkeypatch):
    trained(worker)
    publish = generations.publish

    def too_late(*arguments):
        monkeypatch.setattr(generations, "publish", publish)
        erase(worker)
        return publish(*arguments)

    monkeypatch.setattr(generations, "publish", too_late)
    id = worker.train().id
    assert worker.stores.journal.generations() == worker.stores.cache.generations() == [id]
    assert ZOE.encode() not in b"".join(worker.stores.journal.load_generation(id))
    assert not worker.stores.shared.read().needs_purge


def test_no_rollback_reaches_a_generation_that_knows_of_the_erased(start):
    worker = trained(start())
    worker.train()
    erase(worker)
    with pytest.raises(generations.Outdated):
        generations.roll_back(worker.stores)


def test_no_late_event_retry_or_import_brings_a_history_back(worker):
    timeless = {"type": "visit", "user": ZOE, "query": "leave", "doc": "d1"}
    worker.report(*HER_READING, timeless)
    served, exported = worker.rerank(user=ZOE)["search_id"], list(exported_events(worker.stores))
    erase(worker)
    worker.report(*HER_READING, *reading(ZOE, "d9", 20), timeless, {"type": "visit", "search": served, "doc": "d3"})
    import_events(worker.stores, exported)
    worker.service.recorder.flush()
    assert [type(event) for event in worker.stores.journal.events()] == [Erasure]
    assert activity(worker) is None


def test_a_visit_in_flight_during_an_erasure_is_erased_too(worker, monkeypatch):
    append = worker.stores.journal.append

    def overtaken(events):
        monkeypatch.setattr(worker.stores.journal, "append", append)
        people.forget(worker.stores, ZOE)
        return append(events)

    monkeypatch.setattr(worker.stores.journal, "append", overtaken)
    worker.report(*HER_READING)
    assert [type(event) for event in worker.stores.journal.events()] == [Erasure]
    assert activity(worker) is None


def test_someone_erased_and_active_again_starts_afresh(worker):
    trained(worker).call("PUT", f"/_rerank/users/{ZOE}/profiles/old", {"description": "xylophone", "default": True})
    erase(worker)
    for user in ZOE, "newcomer":
        worker.report({"type": "visit", "user": user, "query": "parental leave", "doc": "d9", "dwell": 60})
    assert worker.scores(user=ZOE) == worker.scores(user="newcomer") != worker.scores(user="stranger")
    assert activity(worker).profiles == []
    worker.train()
    assert worker.scores(user=ZOE) == pytest.approx(worker.scores(user="newcomer"), abs=1e-3)


def test_erasure_finishes_while_redis_is_down_and_holds_once_it_is_back(start, own_redis):
    worker = trained(start(redis_url=own_redis.url, cache_timeout=0.5))
    worker.service.jobs.stop()  # So that the first search after the outage finds the cache as it was.
    with own_redis.hung():
        assert erase(worker) == 6
    wait_until(lambda: worker.rerank()["reranked"])
    assert named(worker) == {"bo"}
    assert activity(worker) is None


def test_a_cache_that_goes_back_to_a_snapshot_forgets_again(worker):
    keys = ["state", activity_key(ZOE)]
    snapshot = dict(zip(keys, trained(worker).stores.cache.read(keys)[0], strict=True))
    erase(worker)
    worker.stores.cache.put(snapshot)
    assert named(worker) == {"bo"}
    assert activity(worker) is None


@pytest.mark.parametrize("journal", ["local", "cluster"])
def test_erasure_takes_the_nameless_searches_that_only_this_person_visited_from(start, request, journal):
    settings = {}
    if journal == "cluster":
        url, index = request.getfixturevalue("cluster_url"), request.getfixturevalue("index_name")
        settings = {"journal": journal, "cluster_url": (url,), "journal_index": index}
    worker = start(**settings)
    click = {"action_name": "click", "event_attributes": {"object": {"object_id": "d1"}}}
    worker.report(
        *({"query_id": id, "user_query": f"{id} words"} for id in ("hers", "shared", "other")),
        *(click | {"query_id": id, "user_id": user} for id, user in [("hers", ZOE), ("shared", ZOE), ("shared", "bo")]),
    )
    assert erase(worker) == 3
    left = [event for event in exported_events(worker.stores) if not isinstance(event, Erasure)]
    assert sorted((event.query, event.user or "") for event in left) == [
        ("other words", ""),
        ("shared words", ""),
        ("shared words", "bo"),
    ]
    worker.service.close()  # Before its index is deleted.


def test_an_imported_erasure_takes_what_came_before_it_and_no_more(worker):
    trained(worker).report(*reading(ZOE, "d9", minutes=100))
    erasure = Erasure(time=START + timedelta(minutes=50), pseudonym=pseudonym(ZOE))
    assert import_events(worker.stores, [erasure]) == (1, 1)
    data = people.personal_data(worker.stores, ZOE)
    assert ([visit.doc for visit in data.visits], len(data.searches)) == (["d9"], 1)
    assert named(worker) == {"bo"}
    assert activity(worker) is None
    worker.train()
    assert import_events(worker.stores, [erasure]) == (1, 0)
    assert not worker.stores.shared.read().needs_purge


def test_opting_out_acts_at_once_and_can_be_undone(worker, start, each_cache):
    other = start(**each_cache)
    before = trained(worker).scores(user=ZOE)
    stored = len(list(exported_events(worker.stores)))
    worker.call("PUT", f"/_rerank/users/{ZOE}/consent", {"opted_out": True})
    served = other.rerank(user=ZOE)["search_id"]
    other.report(*reading(ZOE, "d9", 30), {"type": "visit", "search": served, "doc": "d3"})
    other.report({"type": "visit", "search": HER_READING[0]["id"], "doc": "d3"})
    other.service.recorder.flush()
    assert len(list(exported_events(worker.stores))) == stored + 1  # The choice itself.
    assert named(other) == {"bo"}
    assert other.scores(user=ZOE) == other.scores(user="stranger")
    assert ZOE not in {visit.user for visit in learnable_history(worker.stores).visits}
    worker.call("PUT", f"/_rerank/users/{ZOE}/consent", {"opted_out": False})
    assert other.scores(user=ZOE) == before


def test_nobody_is_named_while_opt_outs_cannot_be_read(start, own_redis):
    worker = start(redis_url=own_redis.url, cache_timeout=0.5)
    assert trained(worker).call("GET", "/_rerank/experts?q=leave")["experts"]
    own_redis.stop()
    assert named(worker) == set()
    assert worker.call("GET", "/_rerank/experts?q=leave") == {"experts": [], "tasks": []}


def test_the_operator_decides_who_may_be_named(start):
    worker = trained(start())
    worker.stores.engine.index({"id": id, "title": "Parental leave", "author": "writer"} for id in IDS[:2])
    worker.train()
    worker.call("PUT", "/_rerank/users/bo/consent", {"volunteer": True})
    # The crowd, who each read one document, are never named.
    expected = {"everyone": {ZOE, "bo", "writer"}, "volunteers": {"bo", "writer"}, "authors": {"writer"}, "off": set()}
    assert {setting: named(start(experts=setting)) for setting in expected} == expected


def test_unstored_signals_never_reach_the_journal(start):
    worker = start(unstored_signals=("dwell", "rating"))
    worker.report(*reading("ana", "d4", dwell=60, rating=9, copies=2))
    import_events(worker.stores, [Visit(time=START, user="bo", query="leave", doc="d1", dwell=9, copies=2)])
    visits = [event for event in worker.stores.journal.events() if isinstance(event, Visit)]
    assert [(visit.dwell, visit.rating, visit.copies) for visit in visits] == [(None, None, 2)] * 2


def test_nothing_is_learned_from_an_unlearned_collection(start):
    worker = start(unlearned_collections=("cases",))
    worker.report({"type": "search", "id": "s", "user": "ana", "query": "xylophone", "collection": "cases"})
    worker.report({"type": "visit", "search": "s", "user": "ana", "doc": "d4"})
    mixed = [{"_index": "cases", "_id": "d4"}, {"_index": "wiki", "_id": "d5"}]
    for query, hits in ("xylophone", mixed[:1]), ("leave", mixed):
        served = worker.call("POST", "/_rerank", {"query": query, "user": "ana", "hits": hits})["search_id"]
        worker.report(*({"type": "visit", "search": served, "doc": hit["_id"]} for hit in hits))
    history = learnable_history(worker.stores)
    assert [(visit.collection, visit.doc) for visit in history.visits] == [("wiki", "d5")]
    assert [search.hits for search in history.searches] == [[("wiki", "d5")]]
    assert [visit.doc for visit in activity(worker, "ana").visits] == ["d5"]
    assert worker.files_with("xylophone") == []


def test_retention_reaches_the_journal_and_the_cache_without_training(start, each_cache):
    worker = start(**each_cache)
    visit = {"type": "visit", "user": ZOE, "query": "leave"}
    worker.report(visit | {"doc": "old", "time": days_ago(40)}, visit | {"doc": "new", "time": days_ago(1)})
    worker.call("PUT", f"/_rerank/users/{ZOE}/profiles/kept", {})
    assert len(activity(worker).visits) == 2  # Nothing is deleted unless the operator says so.
    limited = start(retention_days=30, **each_cache)
    wait_until(lambda: [visit.doc for visit in activity(worker).visits] == ["new"])
    limited.report(visit | {"doc": "late", "time": days_ago(35)})
    data = people.personal_data(worker.stores, ZOE)
    assert ([visit.doc for visit in data.visits], len(data.profiles)) == (["new"], 1)


def test_cached_visits_expire_within_the_retention_period(start, own_redis):
    worker = start(redis_url=own_redis.url, cache_timeout=2.0, retention_days=2)
    worker.report({"type": "visit", "user": ZOE, "query": "leave", "doc": "d1", "time": days_ago(0.9)})
    expires = own_redis.client.expiretime(f"reranker:value:{activity_key(ZOE)}")
    assert time.time() < expires < activity(worker).visits[0].timestamp + 2 * 86_400


def test_the_data_folder_is_private_to_its_owner(start):
    worker = trained(start())
    worker.rerank()
    worker.client.get("/_rerank/metrics")
    folder = worker.settings.data_dir
    assert {
        path.name: path.stat().st_mode & 0o077 for path in [folder, *folder.rglob("*")] if path.stat().st_mode & 0o077
    } == {}
