"""What both engines promise."""

import pytest

from reranker.core.errors import InvalidInput, RerankerError
from reranker.engines.engine import Access
from tests.engines.library import AWKWARD, DOCUMENTS, STAFF, ids, keys, search


@pytest.fixture(params=["embedded", pytest.param("cluster", marks=pytest.mark.needs("templates"))])
def open_any(request):
    return request.getfixturevalue(f"open_{request.param}")


@pytest.fixture
def engine(open_any):
    engine = open_any()
    assert engine.index(DOCUMENTS) == len(DOCUMENTS)
    return engine


def test_any_term_matches_and_a_title_counts_most(engine):
    matches = search(engine, "parental leave")
    assert (matches.total, ids(matches.hits)) == (3, ["leave", "pay", "form"])
    assert matches.hits[0]["_score"] > matches.hits[1]["_score"] > 0
    assert engine.document(matches.hits[0]) == DOCUMENTS[0]


@pytest.mark.needs("analysis")
def test_stems_accents_and_chinese_are_matched_and_marked(engine):
    for query, id, field, fragment in [
        ("salaries", "pay", "title", "<em>Salary</em> bands"),
        ("CAFE", "cafe", "title", "<em>Café</em> menus"),
        ("育儿", "zh", "body", "关于<em>育儿</em>假期的规定"),
    ]:
        [hit] = search(engine, query).hits
        assert (hit["_id"], hit["highlight"][field]) == (id, [fragment])


def test_a_query_is_plain_text_and_highlights_are_escaped(engine):
    [hit] = search(engine, AWKWARD).hits
    marked = " ".join(hit["highlight"]["title"] + hit["highlight"]["body"])
    assert "<em>limits</em>" in marked
    assert "&lt;script&gt;" in marked
    assert "<" not in marked.replace("<em>", "").replace("</em>", "")
    for query in ["the", '"', "\\", "*", "title:", "NEAR(", "\0"]:
        assert search(engine, query).total == 0


def test_pages_and_sorts(engine):
    page = search(engine, "parental leave", start=1, size=1)
    assert (page.total, ids(page.hits)) == (3, ["pay"])
    assert search(engine, "leave", size=0).total == 3
    assert ids(search(engine, "leave", sort="date").hits) == ["pay", "form", "leave"]
    assert ids(search(engine, "leave", sort="title").hits) == ["form", "leave", "pay"]
    with pytest.raises(InvalidInput, match="10,000"):
        search(engine, "leave", start=10_000)


def test_filters_choose_the_same_documents(engine):
    policy, staff = {"term": {"type": "policy"}}, STAFF.filter
    for filter, expected in [
        ({"match_all": {}}, "cafe form io leave pay zh"),
        ({"match_none": {}}, ""),
        ({"term": {"type": {"value": "form"}}}, "form"),
        ({"term": {"type": "Form"}}, ""),
        ({"term": {"pages": "12"}}, "pay"),
        ({"terms": {"readers": ["board", "x"]}}, "form pay"),
        ({"terms": {"readers": []}}, ""),
        ({"ids": {"values": ["io", "gone"]}}, "io"),
        ({"bool": {"must_not": {"exists": {"field": "readers"}}}}, "zh"),
        ({"range": {"pages": {"gt": 3, "lte": 12}}}, "pay zh"),
        ({"range": {"date": {"gte": "2026-01-10", "lte": "2026-02-01"}}}, "form leave"),
        ({"range": {"date": {"gt": "2026-02-01"}}}, "pay"),
        ({"bool": {"should": [policy, {"term": {"type": "news"}}]}}, "cafe leave pay"),
        ({"bool": {"should": [policy, staff], "minimum_should_match": 2}}, "leave"),
        ({"bool": {"filter": policy, "should": staff}}, "leave pay"),
        ({"bool": {"must_not": policy, "should": staff}}, "cafe form io"),
    ]:
        assert sorted(ids(search(engine, "", filters=[filter]).hits)) == expected.split(), filter


def test_the_permission_filter_holds_everywhere(engine):
    matches = search(engine, "leave", STAFF, filters=[{"term": {"type": "policy"}}])
    assert (matches.total, ids(matches.hits)) == (1, ["leave"])
    assert ids(engine.fetch(keys(engine, "io", "pay", "gone", "cafe"), STAFF)) == ["io", "cafe"]
    [leave] = engine.fetch(keys(engine, "leave"), STAFF)
    assert sorted(ids(engine.similar(leave, 5, Access()))) == ["form", "pay"]
    assert ids(engine.similar(leave, 5, STAFF)) == ["form"]
    with pytest.raises(RerankerError):
        search(engine, "leave", Access(filter={}))


def test_also_brings_what_passes_the_filters_and_misses_the_text(engine):
    also = [*keys(engine, "io", "zh", "leave", "cafe", "form"), "elsewhere/io"]
    not_news = {"bool": {"must_not": {"term": {"type": "news"}}}}
    matches = search(engine, "leave", STAFF, size=1, also=also, filters=[not_news])
    assert (matches.total, ids(matches.also)) == (2, ["io"])
    assert search(engine, "leave", also=["elsewhere/io"]).also == []


@pytest.mark.needs("analysis")
def test_indexing_again_replaces(engine):
    engine.index([{"id": "pay", "title": "Pensions", "readers": ["staff"]}])
    assert search(engine, "salary").total == 0
    assert ids(search(engine, "pension", STAFF).hits) == ["pay"]
    assert search(engine, "", Access(filter={"term": {"readers": "board"}})).total == 0


def test_the_corpus_is_the_wanted_documents_and_so_many_others(engine):
    wanted = [*keys(engine, "zh", "gone"), "no-such-collection/zh", "*/io", "Bad Name/x"]
    assert [document["title"] for _, document in engine.corpus(wanted, 0)] == ["员工手册"]
    assert len(dict(engine.corpus(wanted, 2))) == 3
    assert sorted(key for key, _ in engine.corpus(wanted, 99)) == sorted(keys(engine, *(d["id"] for d in DOCUMENTS)))


@pytest.mark.needs("analysis")
def test_a_sites_own_field_names_and_stable_ids(open_any):
    engine = open_any(title_field="page.name", body_field="text", id_field="sku")
    engine.index([{"id": "1", "sku": "A/7", "title": "Lamp", "body": "Bright"}, {"id": "2", "title": "Desk"}])
    [hit] = search(engine, "lamps").hits
    [key] = engine.keys([hit])
    assert key.endswith("/A/7")
    assert engine.document(hit).items() >= {"id": "A/7", "title": "Lamp", "body": "Bright"}.items()
    assert ids(engine.fetch([key], Access())) == ids(search(engine, "desk", also=[key]).also) == ["1"]
    assert engine.fetch(keys(engine, "1"), Access()) == []
