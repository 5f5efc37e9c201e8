from uuid import uuid4

import pytest

from tests.proxy import corpus


@pytest.fixture(scope="session")
def corpus_index(connection, distribution):
    """Shared between tests, which only read it."""
    name = f"test-{uuid4().hex[:12]}"
    corpus.create(connection, name, distribution=distribution)
    yield name
    connection.call("DELETE", f"/{name}")


@pytest.fixture
def any_credentials(distribution):
    if distribution.secured:
        pytest.skip("a secured cluster refuses made-up credentials")


@pytest.fixture
def normalising(connection, index_name):
    """The search pipeline that a hybrid query needs."""
    processors = [{"normalization-processor": {"normalization": {"technique": "l2"}}}]
    connection.call("PUT", f"/_search/pipeline/{index_name}", {"phase_results_processors": processors})
    yield index_name
    connection.call("DELETE", f"/_search/pipeline/{index_name}")


@pytest.fixture
def open_front(start, cluster_url, connection, corpus_index):
    usual = {"cluster_url": (cluster_url,), "index": corpus_index, "window": corpus.WINDOW}
    return lambda **settings: corpus.FrontEnd(start(**usual | settings), connection)


@pytest.fixture
def front(open_front):
    return open_front()
