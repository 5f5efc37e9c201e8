"""Several hosts, each a real process with a data folder of its own."""

from contextlib import ExitStack
from typing import NamedTuple

import pytest

from perf import servers
from perf.installation import Installation
from perf.servers import wait_until
from reranker.service.feedback.activity import activity_key
from tests.deploy.sites import first, own_names, refusal, rerank, visit

STEADY = {"cache_timeout": 2}  # A timeout that a busy test machine will not reach.


class Fleet(NamedTuple):
    hosts: list
    operator: Installation  # A third folder, where commands are run.
    nodes: list


@pytest.fixture(scope="module")
def fleet(connection, cluster_url, tmp_path_factory):
    """Two hosts on one cluster journal and one Redis Cluster. Its tests keep apart by user and query."""
    with ExitStack() as running:
        nodes = running.enter_context(servers.redis_cluster())
        settings = running.enter_context(own_names(connection, cluster_url)) | STEADY
        settings |= {"journal": "cluster", "redis_url": f"redis+cluster://127.0.0.1:{nodes[0].port}"}
        operator, *others = (Installation(tmp_path_factory.mktemp("host"), **settings) for _ in range(3))
        yield Fleet([running.enter_context(other.serving()) for other in others], operator, nodes)
        assert not [node for node in nodes if "errorstat_CROSSSLOT" in node.client.info("errorstats")]


def teach(fleet, query, doc):
    for person in range(6):
        visit(fleet.hosts[person % 2], f"{query}{person}", doc, query)
    fleet.operator.run("train")


def test_a_visit_to_one_host_shapes_the_next_search_on_the_other(fleet):
    for number in range(20):
        one, other = fleet.hosts[:: 1 if number % 2 else -1]
        doc, query = f"d{number % 4 + 1}", f"topic{number}"
        visit(one, f"user{number}", doc, query)
        assert first(other, query, user=f"user{number}") == doc
    assert all(node.client.dbsize() for node in fleet.nodes)


def test_training_on_a_third_host_reaches_both(fleet):
    assert "d7" not in [first(host, "payslip") for host in fleet.hosts]
    teach(fleet, "payslip", "d7")
    assert [first(host, "payslip") for host in fleet.hosts] == ["d7", "d7"]


def test_the_mode_reaches_both(fleet):
    visit(fleet.hosts[0], "ana", "d4")
    for mode, expected in ("shadow", "d0"), ("on", "d4"):
        fleet.operator.run("mode", mode)
        assert [first(host, user="ana") for host in fleet.hosts] == [expected, expected]


def test_a_flushed_redis_gets_back_the_generation_and_the_visits_since(fleet):
    teach(fleet, "pension", "d8")
    visit(fleet.hosts[0], "bo", "d3", "canteen")
    for node in fleet.nodes:
        node.client.flushall()

    def refilled():
        return all((first(host, "pension"), first(host, "canteen", user="bo")) == ("d8", "d3") for host in fleet.hosts)

    assert wait_until(refilled)


def test_a_serving_host_follows_a_sentinel_failover(tmp_path):
    with servers.redis_sentinel() as group:
        sentinels = ",".join(f"{host}:{port}" for host, port in group.addresses)
        with Installation(tmp_path, redis_url=f"redis+sentinel://{sentinels}/{group.name}", **STEADY).serving() as host:
            visit(host, "ana", "d4")
            wait_until(lambda: group.replica.client.keys(f"*{activity_key('ana')}"))
            group.master.stop()
            during = rerank(host, user="ana")
            assert (during["reranked"], during["hits"][0]["_id"]) == (False, "d0")
            wait_until(lambda: first(host, user="ana") == "d4", seconds=60)
            visit(host, "bo", "d6")
            assert first(host, user="bo") == "d6"
            assert group.replica.client.keys(f"*{activity_key('bo')}")


def test_a_host_that_shares_the_cache_but_not_the_journal_is_refused(fleet, tmp_path):
    visit(fleet.hosts[0], "cy", "d3", "parking")
    stranger = Installation(tmp_path, redis_url=fleet.operator.environment["RERANKER_REDIS_URL"], **STEADY)
    reason = refusal(stranger, "serve", "--port", servers.free_port())
    assert "another journal" in reason
    assert "RERANKER_JOURNAL=cluster" in reason
    assert first(fleet.hosts[1], "parking", user="cy") == "d3"
