"""What clients send without a thought means the same in a request as in an event, and can be read back."""

import pytest

from reranker.core.events import Search
from tests.worker import IDS


def logged(worker):
    worker.service.recorder.flush()
    return list(worker.stores.journal.events(kind=Search))


def test_numbers_serve_as_ids(start):
    worker = start()
    search_id = worker.rerank(ids=range(10), user=42, task=0)["search_id"]
    token = worker.call("POST", "/_rerank/tokens", {"user": 42})["token"]
    visit = {"type": "visit", "search": search_id, "doc": 4, "dwell": 60}
    worker.call("POST", "/_rerank/events", visit, headers={"X-Reranker-Token": token})
    assert worker.order(ids=range(10), user="42", log=False)[0] == 4
    assert [(search.user, search.task, search.hits[4]) for search in logged(worker)] == [("42", "0", "4")]


def test_an_empty_field_counts_as_left_out(start):
    worker = start()
    worker.stores.engine.index({"id": id, "title": "Parental leave"} for id in IDS)
    assert worker.call("POST", "/_rerank/search", {"query": "", "user": "", "task": "", "type": ""})["total"] == 10
    assert [(search.user, search.task) for search in logged(worker)] == [(None, None)]
    assert worker.call("GET", "/_rerank/experts?q=&user=&task=")["experts"] == []
    assert worker.call("GET", "/_rerank/related?doc=d1&user=&profile=&size=")["hits"]


@pytest.mark.parametrize("index", ["x" * 256, "/", "/wiki", "sites/wiki"])
def test_any_index_name_is_a_collection_of_its_own(start, index):
    worker = start()
    worker.call("POST", "/_rerank", {"query": "leave", "hits": [{"_index": index, "_id": "d1"}]})
    [search] = logged(worker)
    assert search.hits == ["d1"]
    assert search.collection not in (None, "sites", worker.settings.index)


def test_a_stable_id_too_long_for_an_event_gives_way_to_the_hits_own(start):
    worker = start(id_field="url")
    hits = [{"_id": "d1", "_source": {"url": "x" * 513}}, {"_id": "d2", "_source": {"url": "x" * 512}}]
    worker.call("POST", "/_rerank", {"query": "leave", "hits": hits})
    assert [search.hits for search in logged(worker)] == [["d1", "x" * 512]]
