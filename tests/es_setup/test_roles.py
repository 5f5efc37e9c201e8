import pytest

from es_setup import role
from reranker.core.settings import Settings

SETTINGS = Settings(cluster_url=("http://localhost:9200",), journal="cluster", collections={"wiki-*": "wiki"})
JOURNAL = [".reranker-journal", ".reranker-journal-*", "reranker-journal", "reranker-journal-*"]


def indices_with(privileges, product, purpose, settings=SETTINGS):
    _, grants = role(settings, product, purpose).values()
    return [name for names, granted in map(dict.values, grants) if privileges & set(granted) for name in names]


@pytest.mark.parametrize("product", ["elasticsearch", "opensearch"])
def test_each_role_reads_and_writes_only_what_its_purpose_needs(product):
    reads, writes = {"read"}, {"write", "index", "manage", "create_index"}
    assert indices_with(reads, product, "search") == ["documents", "wiki-*"]
    assert indices_with(reads, product, "service") == ["documents", "wiki-*", *JOURNAL]
    assert indices_with(writes, product, "search") == indices_with(writes, product, "service", Settings()) == []
    assert indices_with(writes, product, "service") == JOURNAL
    assert indices_with(writes, product, "setup") == [*JOURNAL, "documents"]


def test_only_setup_manages_an_elasticsearch_cluster():
    purposes = "search", "service", "setup"
    assert [role(SETTINGS, "elasticsearch", purpose)["cluster"] for purpose in purposes] == [[], [], ["manage"]]


def test_opensearch_callers_may_render_templates_at_the_level_of_the_cluster():
    assert "indices:data/read/search/template/render" in role(SETTINGS, "opensearch", "search")["cluster_permissions"]
