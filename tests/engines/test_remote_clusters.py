"""Cross-cluster search. The test server is its own remote cluster, and a closed port is one that is down."""

import pytest

from perf.servers import free_port, wait_until
from reranker.cluster.results import shortfall
from reranker.engines.engine import Access
from tests.engines.library import ids


@pytest.fixture
def remote(connection, index_name):
    """Connects a remote cluster at an address, and gives its name."""
    prefix = f"cluster.remote.{index_name}"

    def connect(address):
        settings = {f"{prefix}.seeds": [address], f"{prefix}.skip_unavailable": True}
        connection.call("PUT", "/_cluster/settings", {"persistent": settings})
        return index_name

    yield connect
    connection.call("PUT", "/_cluster/settings", {"persistent": {f"{prefix}.*": None}})


@pytest.mark.needs("self as remote")
def test_a_remote_index_is_known_by_its_alias(remote, open_cluster, connection, index_name):
    [node] = connection.call("GET", "/_nodes/transport")["nodes"].values()
    cluster = remote(node["transport"]["publish_address"])
    wait_until(lambda: connection.call("GET", "/_remote/info")[cluster]["connected"])
    connection.call("PUT", f"/{index_name}-monday/_doc/1?refresh=true", {"title": "leave"})
    connection.call("PUT", f"/{index_name}-monday/_alias/{index_name}-wiki")

    engine, key = open_cluster(), f"{cluster}:{index_name}-wiki/1"
    assert engine.keys(connection.call("GET", f"/{cluster}:{index_name}-wiki/_search")["hits"]["hits"]) == [key]
    assert ids(engine.fetch([key], Access())) == ["1"]


def test_a_remote_cluster_that_is_skipped_makes_a_reply_partial(remote, connection, index_name):
    cluster = remote(f"127.0.0.1:{free_port()}")
    connection.call("PUT", f"/{index_name}/_doc/1?refresh=true", {"title": "leave"})
    reply = connection.call("GET", f"/{index_name},{cluster}:wiki/_search")
    assert (ids(reply["hits"]["hits"]), shortfall(reply)) == (["1"], "1 of 2 clusters did not answer in full")
