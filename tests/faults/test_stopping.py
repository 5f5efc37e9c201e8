"""A server that is killed, or asked to stop, under load."""

import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from perf.installation import Installation
from perf.servers import wait_until
from reranker.core.events import Search
from tests.faults.load import ASK, Load


def kill_again_and_again(installation, seeds, lose_cache):
    loads = []
    for seed in seeds:
        with installation.serving() as served:
            for user in set(loads[-1].acknowledged.values()) if loads else ():
                wait_until(lambda user=user: first_hit(served, user) == "d4")
            with Load(served) as load:
                wait_until(lambda: load.acknowledged)
                time.sleep(Random(seed).uniform(0, 0.3))
                served.kill()
                lose_cache()
        loads.append(load)
    with installation.stores() as stores:
        for load in loads:
            load.assert_nothing_lost(stores)


def first_hit(served, user):
    return served.call("POST", "/_rerank", ASK | {"user": user})["hits"][0]["_id"]


def test_every_acknowledged_visit_outlives_a_kill_at_twenty_moments(tmp_path, own_redis):
    on_redis = Installation(tmp_path / "redis", redis_url=own_redis.url)
    with ThreadPoolExecutor() as side_by_side:
        runs = [
            side_by_side.submit(kill_again_and_again, on_redis, range(10), own_redis.client.flushall),
            side_by_side.submit(kill_again_and_again, Installation(tmp_path / "embedded"), range(10, 20), lambda: None),
        ]
    for run in runs:
        run.result()


def test_stopping_under_load_writes_every_search_that_was_answered(tmp_path):
    installation = Installation(tmp_path)
    with installation.serving() as served, Load(served) as load:
        load.next_searches()
        served.process.terminate()
        assert served.process.wait(25) == 0
    assert {answer.status for answer in load.searches + load.reports} <= {200, None}
    with installation.stores() as stores:
        load.assert_nothing_lost(stores)
        assert len(list(stores.journal.events(kind=Search))) >= sum(search.status == 200 for search in load.searches)
