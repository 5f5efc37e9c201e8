"""Words in every script are found alike by the embedded engine and on an index that we created."""

import sqlite3
from contextlib import closing

import pytest

from tests.engines.library import ids, search
from tests.languages import DOCUMENTS, QUERIES


@pytest.mark.parametrize("kind", ["embedded", pytest.param("cluster", marks=pytest.mark.needs("analysis"))])
def test_each_query_finds_and_marks_its_own_document_alone(request, kind):
    engine = request.getfixturevalue(f"open_{kind}")()
    engine.index(DOCUMENTS)
    found = {query: search(engine, query).hits for query in QUERIES}
    assert {query: ids(hits) for query, hits in found.items()} == {query: [id] for query, id in QUERIES.items()}
    assert [query for query, [hit] in found.items() if "<em>" not in hit["highlight"]["title"][0]] == []
    assert ids(search(engine, "who is to be the helper").hits) == [QUERIES["willing"]]
    assert search(engine, "will on").total == 0  # These are the stems of "willing" and "one".
    assert search(engine, "of " * 1000 + "salary").total == 1


def test_an_embedded_index_from_an_earlier_analyser_is_analysed_again(open_embedded, tmp_path):
    open_embedded().index([{"id": "a", "title": "Reise\u00adkosten"}])
    with closing(sqlite3.connect(tmp_path / "data" / "documents.sqlite3")) as db, db:
        db.execute("UPDATE terms SET title = 'reis kosten'")
        db.execute("UPDATE built SET settings = json_replace(settings, '$[0]', 1)")
    assert [search(open_embedded(), query).total for query in ("Reisekosten", "kosten")] == [1, 0]
