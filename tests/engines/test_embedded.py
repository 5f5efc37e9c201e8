from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reranker.core.errors import InvalidInput, NotFound
from reranker.core.text import Analyser
from reranker.engines.engine import Access
from reranker.engines.highlights import Highlighter
from reranker.engines.sql_filters import MAX_CLAUSES, MAX_DEPTH
from tests.engines.library import DOCUMENTS, STAFF, ids, search


def nested(depth):
    return reduce(
        lambda inner, _: {"bool": {"must": STAFF.filter, "should": [STAFF.filter, inner]}}, range(depth), STAFF.filter
    )


def test_a_failed_index_changes_nothing(open_embedded):
    engine = open_embedded()
    engine.index(DOCUMENTS)
    with pytest.raises(InvalidInput, match="`id`"):
        engine.index([{"id": "pay", "title": "Pensions"}, {"title": "No id"}])
    assert (search(engine, "pensions").total, search(engine, "salary").total) == (0, 1)


def test_each_engine_searches_in_its_own_language(open_embedded):
    english, german = open_embedded(), open_embedded(language="german")
    english.index([{"id": "a", "title": "Kinder running"}])
    assert [search(german, query).total for query in ("Kindern", "runs")] == [1, 0]
    assert [search(english, query).total for query in ("Kindern", "runs")] == [0, 1]


def test_the_folder_is_private(open_embedded, tmp_path):
    open_embedded().index(DOCUMENTS)
    folder = tmp_path / "data"
    assert {path.stat().st_mode & 0o077 for path in [folder, *folder.iterdir()]} == {0}


def test_readers_see_whole_batches_while_others_write(open_embedded):
    def write_and_count(batch):
        engine = open_embedded()
        engine.index({"id": f"{batch}-{i}", "title": "note"} for i in range(10))
        return search(engine, "note").total

    with ThreadPoolExecutor(8) as threads:
        totals = list(threads.map(write_and_count, range(16)))
    assert ({total % 10 for total in totals}, max(totals)) == ({0}, 160)


def test_indices_are_kept_apart(open_embedded):
    open_embedded(index="wiki").index(DOCUMENTS)
    engine = open_embedded()
    assert search(engine, "salary").total == 0
    assert engine.keys(search(engine, "salary", index="wiki").hits) == ["wiki/pay"]
    with pytest.raises(NotFound):
        search(engine, "salary", index="other")


@pytest.mark.parametrize(
    "filter",
    [
        {"match": {"readers": "staff"}},
        {"term": {"readers": {"value": "staff", "case_insensitive": True}}},
        {"term": {"body": "pay"}},
        {"term": {"readers": None}},
        {"terms": {"readers": {"index": "people", "id": "ana", "path": "groups"}}},
        {"term": {"a": 1}, "terms": {"b": [1]}},
        {"range": {"date": {"gte": "now-1d"}}},
        {"range": {"date": {"gte": "2026-01-01", "time_zone": "+01:00"}}},
        {"exists": {"field": "read*"}},
        {"bool": {"must_nto": []}},
        {"bool": {"should": [], "minimum_should_match": "50%"}},
        {"bool": {"filter": [{"match_all": {}}] * MAX_CLAUSES}},
        nested(MAX_DEPTH + 1),
    ],
)
def test_a_filter_that_cannot_be_applied_is_refused(open_embedded, filter):
    with pytest.raises(InvalidInput):
        search(open_embedded(), "leave", Access(filter=filter))


def test_filters_work_up_to_their_limits(open_embedded):
    engine = open_embedded()
    engine.index(DOCUMENTS)
    for filter in [nested(MAX_DEPTH), {"bool": {"should": [STAFF.filter] * (MAX_CLAUSES - 1)}}]:
        assert ids(search(engine, "parental", Access(filter=filter), also=["documents/io"]).hits) == ["leave"]


def test_a_fragment_shows_the_first_match():
    fragment = Highlighter(Analyser()).fragment("filler " * 100 + "needles " + "filler " * 100, {"needl"}, 200)
    assert " <em>needles</em> " in fragment
    assert set(fragment.split()) == {"filler", "<em>needles</em>"}
    assert len(fragment) < 220


@given(st.text("ab <>&\"'é育儿+#", max_size=300), st.text("ab é育儿", max_size=6))
def test_a_fragment_is_a_piece_of_the_text_with_no_markup_but_ours(text, query):
    analyser = Analyser()
    bare = Highlighter(analyser).fragment(text, set(analyser(query)), 100).replace("<em>", "").replace("</em>", "")
    assert "<" not in bare
    assert unescape(bare) in text
