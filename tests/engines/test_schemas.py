"""Indices that call their fields by different names, under one installation."""

import pytest

from reranker.core.settings import Settings
from reranker.engines.engine import Access
from reranker.engines.fields import of_type
from tests.engines.library import ids, search

pytestmark = pytest.mark.needs("templates")

WIKI = {
    "w1": {"page": {"name": "Travel policy"}, "summary": "Rules on insurance", "edited": "2026-01-03", "owner": "ana"},
    "w2": {"page": {"name": "Allowances for travel"}, "summary": "Daily rates", "edited": "2026-01-01", "owner": "bo"},
}
TICKETS = {
    "t1": {"summary": "Lost travel card", "text": "Insurance", "opened": "2026-01-02", "kind": "bug", "by": "cy"}
}
LISTS = {
    "title_field": ["page.name", "summary"],
    "body_field": ["text", "summary"],
    "date_field": ["edited", "opened"],
    "author_field": ["owner", "by"],
    "type_field": ["type", "kind"],
}


@pytest.fixture
def both(connection, index_name):
    """Under one alias, the default collection."""
    for part, documents in ("wiki", WIKI), ("tickets", TICKETS):
        for id, source in documents.items():
            connection.call("PUT", f"/{index_name}-{part}/_doc/{id}?refresh=true", source)
        connection.call("PUT", f"/{index_name}-{part}/_alias/{index_name}")


def test_lists_of_fields_find_and_read_the_documents_of_both(both, open_cluster):
    engine = open_cluster(**LISTS)
    hits = sorted(search(engine, "travel").hits, key=lambda hit: hit["_id"])
    assert [(found["title"], found["author"]) for found in map(engine.document, hits)] == [
        ("Lost travel card", "cy"),
        ("Travel policy", "ana"),
        ("Allowances for travel", "bo"),
    ]
    assert hits[0]["highlight"]["summary"] == ["Lost <em>travel</em> card"]
    assert {document["title"] for _, document in engine.corpus([], 9)} == {
        engine.document(hit)["title"] for hit in hits
    }
    assert ids(search(engine, "travel", filters=of_type(Settings(**LISTS), "bug")).hits) == ["t1"]


@pytest.mark.needs("scripts")
def test_sorting_mixes_the_schemas(both, open_cluster):
    engine = open_cluster(**LISTS)
    assert ids(search(engine, "travel", sort="date").hits) == ["w1", "t1", "w2"]
    assert ids(search(engine, "travel", sort="title").hits) == ["w2", "t1", "w1"]


def test_a_table_gives_one_field_another_meaning_in_each_index(both, open_cluster, index_name):
    wiki, tickets = f"{index_name}-wiki", f"{index_name}-tickets"
    titles, bodies = {wiki: "page.name", "*": "summary"}, {wiki: "summary", tickets: "text"}
    engine = open_cluster(title_field=titles, body_field=bodies, id_field={tickets: "by"})
    hits = engine.fetch([f"{index_name}/w1", f"{index_name}/cy"], Access())
    assert [(found["title"], found["body"]) for found in map(engine.document, hits)] == [
        ("Travel policy", "Rules on insurance"),
        ("Lost travel card", "Insurance"),
    ]
    assert [hit["_fields"]["title"] for hit in hits] == [("page.name",), ("summary",)]


def test_the_authors_of_both_are_named_as_experts(both, open_cluster, start, cluster_url, index_name):
    worker = start(cluster_url=(cluster_url,), index=index_name, template=index_name, **LISTS)
    worker.report({"type": "visit", "user": "dee", "query": "travel", "doc": "w1", "dwell": 60})
    worker.train()
    experts = worker.call("GET", "/_rerank/experts?q=travel")["experts"]
    assert {expert["user"] for expert in experts} == {"ana", "bo", "cy"}


def test_an_index_can_be_created_when_the_id_field_is_the_clusters_own(open_cluster):
    engine = open_cluster(id_field="_id")
    assert engine.index([{"id": "a", "title": "Travel"}]) == 1
    assert ids(search(engine, "travel").hits) == ["a"]
