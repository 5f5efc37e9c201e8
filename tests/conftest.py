"""Fixtures for the whole suite. A server starts when a test first asks for it."""

import os
import ssl
import threading
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from uuid import uuid4
from xmlrpc.client import ServerProxy
from xmlrpc.server import SimpleXMLRPCServer

import hypothesis
import pytest

from perf import servers
from perf.servers.distributions import DISTRIBUTIONS
from perf.servers.packages import QUICK_JVM
from perf.servers.security import certificate_authority
from reranker.core.settings import Settings

hypothesis.settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("repeatable")

# A developer's own settings must not point the tests at a real installation.
for variable in list(os.environ):
    if variable.startswith("RERANKER_") and not variable.startswith("RERANKER_TEST_"):
        del os.environ[variable]

CLUSTER_KEEPER = pytest.StashKey[str]()


def pytest_addoption(parser):
    parser.addoption("--cluster", choices=list(DISTRIBUTIONS), default="opensearch", help="The server to run on.")
    parser.addoption("--recipes", action="store_true", help="Also run docs/recipes.md, installing what it uses.")


def pytest_collection_modifyitems(config, items):
    """Leaves out the tests that need something that the chosen server lacks."""
    features = DISTRIBUTIONS[config.option.cluster].features | ({"recipes"} if config.option.recipes else set())
    unfit = {item for item in items for mark in item.iter_markers("needs") if not features.issuperset(mark.args)}
    config.hook.pytest_deselected(items=list(unfit))
    items[:] = [item for item in items if item not in unfit]


def pytest_configure(config):
    """The main process keeps the one cluster, since it outlives every xdist worker. They ask it for the URL."""
    config.addinivalue_line("markers", "needs(*features): runs only on a server that has these features")
    if hasattr(config, "workerinput"):
        config.stash[CLUSTER_KEEPER] = config.workerinput["cluster_keeper"]
        return
    running = ExitStack()
    config.add_cleanup(running.close)
    keeper = running.enter_context(SimpleXMLRPCServer(("127.0.0.1", 0), logRequests=False))
    cluster = servers.cluster(config.option.cluster, java_options=QUICK_JVM)
    keeper.register_function(cache(lambda: running.enter_context(cluster)), "url")
    threading.Thread(target=keeper.serve_forever, args=[0.05], daemon=True).start()
    running.callback(keeper.shutdown)
    config.stash[CLUSTER_KEEPER] = f"http://127.0.0.1:{keeper.server_address[1]}"


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["cluster_keeper"] = node.config.stash[CLUSTER_KEEPER]


@pytest.fixture(scope="session")
def distribution(pytestconfig):
    """The server that `--cluster` chose, with its `product`, `version` and `features`."""
    return DISTRIBUTIONS[pytestconfig.option.cluster]


@pytest.fixture(scope="session")
def cluster_url(pytestconfig, distribution, tmp_path_factory):
    with ServerProxy(pytestconfig.stash[CLUSTER_KEEPER]) as keeper, pytest.MonkeyPatch.context() as patch:
        url = keeper.url()
        if distribution.secured:  # Trusted as a system's CA is, so that no test need set `cluster_ca`.
            authorities = filter(None, [ssl.get_default_verify_paths().cafile, certificate_authority()])
            bundle = tmp_path_factory.mktemp("tls") / "authorities.pem"
            bundle.write_bytes(b"\n".join(Path(file).read_bytes() for file in authorities))
            patch.setenv("SSL_CERT_FILE", str(bundle))
        if "analysis" not in distribution.features:  # The server would refuse our index for its analysers.
            bare = {"normalizer": {"folded": {"type": "custom", "filter": ["lowercase"]}}}
            patch.setattr("reranker.engines.document_index.analysis", lambda language: bare)
        yield url


@pytest.fixture(scope="session")
def connection(cluster_url):
    from reranker.cluster.connection import Connection

    with closing(Connection(Settings(cluster_url=(cluster_url,)))) as connection:
        yield connection


@pytest.fixture
def index_name(connection):
    """Unique to the test. Indices whose names start with it, or with a dot and it, are deleted afterwards."""
    name = f"test-{uuid4().hex[:12]}"
    yield name
    # By name, since Elasticsearch refuses to delete by wildcard.
    for index in connection.call("GET", f"/{name}*,.{name}*/_settings", params={"expand_wildcards": "all"}):
        connection.call("DELETE", f"/{index}")


@pytest.fixture(scope="session")
def redis_url():
    """Shared between tests, which keep apart by `redis_prefix`."""
    with servers.redis_server() as server:
        yield server.url


@pytest.fixture
def redis_prefix():
    return f"test-{uuid4().hex[:12]}"


@pytest.fixture
def own_redis():
    """A Redis for this test alone, with `url`, `client`, `stop()`, `restart()` and `hung()`."""
    with servers.redis_server() as server:
        yield server


@pytest.fixture(params=["embedded", "redis"])
def each_cache(request, redis_prefix):
    """The settings for each kind of cache in turn."""
    if request.param == "embedded":
        return {}
    # A timeout that a busy test machine will not reach.
    return {"redis_url": request.getfixturevalue("redis_url"), "redis_prefix": redis_prefix, "cache_timeout": 2.0}


@pytest.fixture
def start(tmp_path):
    """Starts workers, with these settings. They share the test's data folder unless given another."""
    from tests.worker import Worker

    with ExitStack() as running:

        def start(**settings):
            worker = Worker(Settings(**{"data_dir": tmp_path / "data"} | settings))
            running.callback(worker.service.close)
            return worker

        yield start


@pytest.fixture
def worker(start, each_cache):
    return start(**each_cache)
