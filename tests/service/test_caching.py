"""Redis is safe to lose, and never grows without bound."""

import pytest

from perf.servers import free_port, wait_until
from reranker.core.errors import Conflict
from reranker.ranking.ranker import RankRequest
from tests.worker import IDS, crowd, reading


@pytest.fixture
def worker(start, own_redis):
    return start(redis_url=own_redis.url, cache_timeout=0.5)


def test_a_flushed_redis_refills_with_the_generation_visits_and_profiles(worker, own_redis):
    worker.report(*crowd("d2"))
    worker.train()
    worker.report(*reading("ana", "d4", minutes=30))
    worker.call("PUT", "/_rerank/users/ana/profiles/hiring", {"description": "interviews"})
    before = worker.scores(user="ana")
    own_redis.client.flushall()
    wait_until(lambda: own_redis.client.exists("reranker:value:filled"))
    assert worker.scores(user="ana") == before != worker.scores(user="bo")
    assert len(profiles_in_force(worker, "ana")) == 1


def test_what_redis_missed_acts_when_it_is_back_even_if_that_worker_has_gone(worker, start, own_redis):
    worker.service.jobs.stop()
    with own_redis.hung():
        worker.report(*reading("ana", "d4"))
        worker.call("PUT", "/_rerank/users/ana/profiles/hiring", {})
        assert worker.rerank(user="ana")["reason"] == "cache_unavailable"
    other = start(redis_url=own_redis.url, cache_timeout=0.5)
    wait_until(lambda: other.order(user="ana")[0] == "d4" and profiles_in_force(other, "ana"))


def test_a_worker_starts_without_redis(start):
    worker = start(redis_url=f"redis://127.0.0.1:{free_port()}")
    assert (worker.order(), worker.rerank()["reason"]) == (IDS, "cache_unavailable")
    assert worker.call("GET", "/_rerank/ready") == {"status": "ok"}


def test_a_redis_that_serves_another_journal_is_refused(worker, start, own_redis, tmp_path):
    with pytest.raises(Conflict, match="another journal"):
        start(redis_url=own_redis.url, data_dir=tmp_path / "other")


def test_fresh_users_add_only_keys_that_expire(worker, own_redis):
    def lasting():
        return {key for key in own_redis.client.scan_iter() if own_redis.client.ttl(key) == -1}

    worker.stores.engine.index({"id": id, "title": "Parental leave"} for id in IDS)
    worker.report(*crowd("d2"))
    worker.train()
    before = lasting()
    for number in range(30):
        asked = {"query": "leave", "user": f"u{number}", "size": 4, "synthetic": number % 2 == 0}
        worker.report(
            {"type": "visit", "search": worker.call("POST", "/_rerank/search", asked)["search_id"], "doc": "d1"}
        )
    worker.train()
    assert len(lasting()) == len(before) == 4  # The state, a mark, the generation, and the list of generations.
    assert own_redis.client.dbsize() >= 4 + 30


def profiles_in_force(worker, user):
    return worker.service.reader.view(RankRequest("", [], user=user)).context.activity.profiles
