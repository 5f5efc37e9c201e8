import pytest

from perf import servers


@pytest.fixture(scope="session")
def redis_nodes():
    with servers.redis_cluster() as nodes:
        yield nodes


@pytest.fixture(scope="session")
def redis_cluster_url(redis_nodes):
    """The first address is dead, as one may be in a list that was written down long ago."""
    ports = [servers.free_port(), *(node.port for node in redis_nodes)]
    return "redis+cluster://" + ",".join(f"127.0.0.1:{port}" for port in ports)
