import json

import pytest

from reranker.cluster.connection import ClusterError
from reranker.core.errors import InvalidInput, NotFound
from reranker.engines.engine import Access
from tests.engines.library import AWKWARD, DOCUMENTS, STAFF, ids, keys, search

pytestmark = pytest.mark.needs("templates")

TEXT = {"multi_match": {"query": "{{query}}", "fields": ["title", "body"]}}
NOT_NEWS = {"bool": {"must_not": {"term": {"type": "news"}}}}


@pytest.fixture
def engine(open_cluster):
    engine = open_cluster()
    engine.index(DOCUMENTS)
    return engine


@pytest.fixture
def with_template(engine, open_cluster, connection, index_name):
    def store(source):
        script = {"lang": "mustache", "source": source if isinstance(source, str) else json.dumps(source)}
        connection.call("PUT", f"/_scripts/{index_name}", {"script": script})
        return open_cluster()

    return store


def test_our_template_takes_paging_filters_sort_and_fields(engine, connection, index_name):
    def run(**params):
        reply = connection.call("POST", f"/{index_name}/_search/template", {"id": index_name, "params": params})
        return ids(reply["hits"]["hits"])

    assert len(run()) == len(run(query="", filters=[], sort=[], fields=[])) == len(DOCUMENTS)
    assert run(query=AWKWARD) == ["io"]
    assert run(query="leave", fields=["title"]) == ["leave"]
    assert run(query="leave", filters=[STAFF.filter], sort=[{"date": "desc"}], size=1, **{"from": 1}) == ["leave"]


def test_paging_permissions_and_also_hold_for_a_sites_template(with_template):
    scored = {"function_score": {"query": {"bool": {"must": TEXT, "filter": NOT_NEWS}}, "weight": 2}}
    engine = with_template({"size": 1, "query": scored, "post_filter": {"range": {"pages": {"lt": 20}}}})
    overrides = {"query": "salary", "size": 9, "from": 0, "filters": []}
    matches = search(engine, "parental leave", STAFF, start=1, size=5, params=overrides)
    assert (matches.total, ids(matches.hits)) == (2, ["form"])
    also = keys(engine, "cafe", "io", "pay", "form", "leave")
    assert ids(search(engine, "child", STAFF, also=also).also) == ["form"]


def test_a_filter_whose_value_is_the_query_stays_a_filter(with_template):
    engine = with_template({"query": {"bool": {"must": [TEXT, {"match": {"readers": "staff"}}]}}})
    assert ids(search(engine, "staff", also=keys(engine, "pay", "io")).also) == ["io"]


def test_nothing_is_added_where_text_and_filter_are_one_clause(with_template):
    engine = with_template({"query": {"query_string": {"query": "({{query}}) AND readers:staff"}}})
    matches = search(engine, "salary) OR (salary", also=keys(engine, "pay", "io"))
    assert (matches.hits, matches.also) == ([], [])


def test_the_query_is_plain_text_in_a_careless_template(with_template):
    for kind in ("query_string", "simple_query_string", "multi_match"):
        query = {kind: {"query": "{{{query}}}", "fields": ["title", "body"]}}
        engine = with_template(
            {"query": query, "highlight": {"fields": {"title": {"pre_tags": ["<i>"], "post_tags": ["</i>"]}}}}
        )
        [hit] = search(engine, AWKWARD).hits
        assert "&lt;script&gt;<em>limits</em>" in hit["highlight"]["title"][0]


def test_a_parameter_cannot_smuggle_in_json(engine):
    assert ids(search(engine, "leave", params={"filters": [{"term": {"type": "form"}}]}).hits) == ["form"]
    for smuggled in ('{"match_all": {}}', ['{"match_all": {}}']):
        with pytest.raises((InvalidInput, ClusterError)):  # Elasticsearch may be the first to refuse it.
            search(engine, "leave", STAFF, params={"filters": smuggled})


def test_a_template_that_could_get_round_a_filter_is_refused(with_template):
    engine = with_template({"query": TEXT, "runtime_mappings": {"readers": {"type": "keyword"}}})
    with pytest.raises(InvalidInput, match="runtime_mappings"):
        search(engine, "leave", STAFF)


def test_a_missing_template_or_index_is_named(engine, index_name):
    with pytest.raises(NotFound, match="reranker setup"):
        search(engine, "leave", template=f"{index_name}-none")
    for also in ([], ["a/b"]):
        with pytest.raises(ClusterError, match="no such index") as caught:
            search(engine, "leave", index=f"{index_name}-none", also=also)
        assert caught.value.status == 404


def test_partial_results_are_not_passed_off_as_whole(engine, connection, index_name):
    connection.call("PUT", f"/{index_name}-b/_doc/1?refresh=true", {"title": "leave", "type": 5})
    matches = search(engine, "leave", index=f"{index_name}*", filters=[{"term": {"type": "policy"}}])
    assert (ids(matches.hits), matches.partial) == (["leave", "pay"], True)
    assert not search(engine, "leave").partial


def test_rejected_documents_are_reported_and_the_rest_kept(engine):
    with pytest.raises(InvalidInput, match=r"stored 1 documents and rejected 1\. bad: .*date"):
        engine.index([{"id": "bad", "date": "soon"}, {"id": "good", "title": "Pensions"}])
    assert search(engine, "pensions").total == 1


def test_the_corpus_holds_only_the_fields_in_use(engine):
    assert {frozenset(document) for _, document in engine.corpus(keys(engine, "io"), 9)} == {
        frozenset({"id", "title", "body", "type", "date"})
    }


def test_evidence_follows_an_alias_swap_and_stays_off_other_indices(open_cluster, connection, index_name):
    alias, old, new, other = (f"{index_name}-{part}" for part in ("wiki", "monday", "tuesday", "other"))
    for index in (old, new, other):
        connection.call("PUT", f"/{index}/_doc/1?refresh=true", {"title": "leave"})
    connection.call("PUT", f"/{old}/_alias/{alias}")
    engine = open_cluster()
    assert engine.keys(search(engine, "leave", index=alias).hits) == [f"{alias}/1"]
    swap = [{"remove": {"index": old, "alias": alias}}, {"add": {"index": new, "alias": alias}}]
    connection.call("POST", "/_aliases", {"actions": swap})
    assert engine.keys(search(engine, "leave", index=alias).hits) == [f"{alias}/1"]
    assert engine.keys(search(engine, "leave", index=other).hits) == [f"{other}/1"]
    assert [hit["_index"] for hit in engine.fetch([f"{other}/1", f"{alias}/1"], Access())] == [other, new]


def test_after_a_rollover_the_latest_copy_is_fetched(open_cluster, connection, index_name):
    for part in ("000001", "000002"):
        connection.call("PUT", f"/{index_name}-{part}/_doc/{part}?refresh=true", {"title": part, "number": 7})
    engine = open_cluster(collections={f"{index_name}-0*": "news"}, id_field="number")
    assert ids(engine.fetch(["news/7", "news/not-a-number"], Access())) == ["000002"]
    assert [key for key, _ in engine.corpus(["news/7"], 5)] == ["news/7"]
