"""Faults in Redis, the disk and training, under load. One server lives through them all, with no restart."""

import os
import resource
import signal
import subprocess
from statistics import median

import pytest

from perf import servers
from perf.installation import Installation
from perf.servers import wait_until
from reranker.service.models.training import retrain
from tests.faults.load import ASK, Load, train_on_a_crowd

CACHE_TIMEOUT = 1.0  # Long enough to tell from a busy machine.


@pytest.fixture(scope="module")
def redis():
    with servers.redis_server() as server:
        yield server


@pytest.fixture(scope="module")
def installation(tmp_path_factory, redis):
    return Installation(tmp_path_factory.mktemp("faults"), redis_url=redis.url, cache_timeout=CACHE_TIMEOUT)


@pytest.fixture(scope="module")
def stores(installation):
    with installation.stores() as stores:
        train_on_a_crowd(stores)
        yield stores


@pytest.fixture(scope="module")
def served(installation, stores):
    with installation.serving(workers=2) as served:
        wait_until(lambda: served.output().count("Started worker") == 2, seconds=120)
        yield served


@pytest.fixture
def load(served, stores):
    with Load(served) as load:
        load.wait_for("reranked")
        yield load
        load.wait_for("reranked")
        load.wait_until_stored()
    load.assert_nothing_lost(stores)


def test_a_hung_redis_fails_no_search_and_is_not_waited_on_again_and_again(load, redis, served):
    with redis.hung():
        searches = load.next_searches(100)
        assert {search.outcome for search in searches} == {"cache_unavailable"}
        assert median(search.seconds for search in searches) < CACHE_TIMEOUT / 2
        assert b'reranker_searches_total{outcome="cache_unavailable"' in served.request("GET", "/_rerank/metrics").data
    load.assert_no_search_failed()
    assert {report.status for report in load.reports} == {200}


def test_a_visit_made_while_redis_is_stopped_acts_once_it_is_back(load, redis, served):
    redis.stop()
    try:
        load.wait_for("cache_unavailable")
        search = served.call("POST", "/_rerank", ASK | {"user": "ana"})["search_id"]
        served.call("POST", "/_rerank/events", {"type": "visit", "search": search, "doc": "d1", "rating": 10})
    finally:
        redis.start()

    def score(user):
        hits = served.call("POST", "/_rerank", ASK | {"user": user})["hits"]
        return next(hit.get("_rerank_score") for hit in hits if hit["_id"] == "d1")

    wait_until(lambda: (theirs := score("stranger")) is not None and (score("ana") or theirs) > theirs)
    load.assert_no_search_failed()


def test_a_flushed_redis_is_refilled(load, redis, stores):
    redis.client.flushall()
    wait_until(lambda: stores.cache.generations() == [stores.shared.read().generation])
    load.wait_for("reranked")
    load.assert_no_search_failed()


def test_a_disk_that_takes_no_writes_gets_retryable_errors_and_no_acknowledgement(load, served):
    """A limit on file size fails writes as a full disk does, and takes no privileges."""
    workers = served.workers()[-2:]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        for pid in workers:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        assert {(report.status, report.retry_after) for report in load.next_reports()} == {(503, "1")}
        assert {search.outcome for search in load.next_searches()} == {"reranked"}
    finally:
        for pid in workers:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    load.assert_no_search_failed()


def test_two_trainings_at_once_and_a_third_that_is_killed_leave_the_latest_serving(load, installation, stores):
    before = stores.journal.generations()
    trainings = [installation.start("train", stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [training.wait(180) for training in trainings] == [0, 0]
    *_, earlier, later = stores.journal.generations()
    assert before[-1] < earlier < later == stores.shared.read().generation

    endless = installation.start("train", "--every", "0.01s", stdout=subprocess.DEVNULL)
    try:  # Killed with a generation stored and, as a rule, not yet served.
        wait_until(lambda: stores.journal.generations()[-1] > later, seconds=180)
    finally:
        endless.kill()
        endless.wait()
    load.wait_for("reranked")
    assert [retrain(stores).id] == stores.cache.generations()
    load.assert_no_search_failed()


def test_a_damaged_generation_is_replaced(load, served, stores):
    good, damaged = retrain(stores).id, retrain(stores).id
    file = stores.settings.data_dir / "generations" / f"{damaged}.generation"
    file.write_bytes(file.read_bytes()[:-100] + bytes(100))
    stores.cache.unload(damaged)
    wait_until(lambda: f"is damaged. Serving {good}" in served.output())
    wait_until(lambda: stores.shared.read().generation > damaged, seconds=180)
    load.assert_no_search_failed()


def test_a_killed_worker_is_replaced(load, served):
    os.kill(served.workers()[0], signal.SIGKILL)
    wait_until(lambda: served.output().count("Started worker") == 3, seconds=120)
    assert {search.status for search in load.next_searches()} == {200}
    assert ASK["query"] not in served.output()
