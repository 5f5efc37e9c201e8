from uuid import uuid4

import pytest

from reranker.web.proxy import habits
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


@pytest.fixture
def large_index(monkeypatch):
    """Every index counts as too large for its ids to be read from memory."""
    monkeypatch.setattr(habits, "SMALL_INDEX", 0)
