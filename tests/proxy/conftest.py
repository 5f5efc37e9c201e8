from uuid import uuid4

import pytest

from tests.proxy import corpus


@pytest.fixture(scope="session")
def corpus_index(connection):
    """Shared between tests, which only read it."""
    name = f"test-{uuid4().hex[:12]}"
    corpus.create(connection, name)
    yield name
    connection.call("DELETE", f"/{name}")


@pytest.fixture
def open_front(start, cluster_url, connection, corpus_index):
    usual = {"cluster_url": (cluster_url,), "index": corpus_index, "window": corpus.WINDOW, "exploration": 0}
    return lambda **settings: corpus.FrontEnd(start(**usual | settings), connection)


@pytest.fixture
def front(open_front):
    return open_front()
