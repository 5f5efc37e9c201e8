from contextlib import ExitStack, closing

import pytest

import es_setup
from reranker.core.settings import Settings
from reranker.engines import open_engine


@pytest.fixture
def open_embedded(tmp_path):
    with ExitStack() as opened:
        yield lambda **values: opened.enter_context(
            closing(open_engine(Settings(data_dir=tmp_path / "data", **values)))
        )


@pytest.fixture
def open_cluster(cluster_url, connection, index_name, distribution):
    """Opens engines on the test's index, with our search template stored under the same name."""
    script = {"lang": "mustache", "source": es_setup.search_template()}
    if "templates" in distribution.features:
        connection.call("PUT", f"/_scripts/{index_name}", {"script": script})
    usual = {"cluster_url": (cluster_url,), "index": index_name, "template": index_name}
    with ExitStack() as opened:
        yield lambda **values: opened.enter_context(closing(open_engine(Settings(**usual | values))))
    connection.send("DELETE", f"/_scripts/{index_name}")
