import threading
from unittest.mock import Mock

import pytest

from perf.servers import wait_until
from reranker.core.errors import Unavailable
from reranker.core.settings import Settings
from reranker.engines import collections
from reranker.engines.collections import Collections

ALIASES = {"wiki-2": ["all", "wiki"], "hr": ["all"], "d-1": ["documents"], "d-2": ["a", "documents"], "x": ["press"]}


def key(resolver, index):
    return resolver.keys([{"_index": index, "_id": "1"}])[0]


@pytest.mark.parametrize(
    ("index", "collection"),
    [
        (None, "documents"),
        ("wiki-2", "wiki"),
        ("hr", "hr"),
        ("d-1", "documents"),
        ("d-2", "documents"),
        ("news-000007", "news"),
        ("x", "news"),
        (".ds-chat-2026.03.02-000004", "chat"),
        (".ds-news-eu-000001", "news"),
    ],
)
def test_an_index_belongs_to_its_collection(index, collection):
    resolver = Collections(Settings(collections={"news-*": "news", "press": "news"}), None, lambda _: ALIASES)
    assert key(resolver, index) == f"{collection}/1"


def test_a_stable_id_is_taken_from_the_source_or_the_fields():
    hits = [{"_id": "1", "_source": {"a": {"b": 7}}}, {"_id": "2", "fields": {"a.b": ["x"]}}, {"_id": "3"}]
    assert Collections(Settings(index="d", id_field="a.b"), None).keys(hits) == ["d/7", "d/x", "d/3"]


def test_aliases_are_read_once_for_each_new_index():
    read = Mock(return_value=ALIASES)
    resolver = Collections(Settings(), None, read)
    assert [key(resolver, index) for index in ("wiki-2", "wiki-2", None)] == ["wiki/1", "wiki/1", "documents/1"]
    assert read.call_count == 1


def test_a_failed_look_up_is_not_waited_for_again():
    read = Mock(side_effect=Unavailable("down"))
    resolver = Collections(Settings(), None, read)
    assert [key(resolver, index) for index in ("wiki-2", "hr")] == ["wiki-2/1", "hr/1"]
    assert read.call_count == 1


def test_a_refresh_does_not_hold_up_searches(monkeypatch):
    monkeypatch.setattr(collections, "REFRESH_SECONDS", 0.0)
    read, released = Mock(return_value={}), threading.Event()
    resolver = Collections(Settings(), None, read)
    assert key(resolver, "wiki-2") == "wiki-2/1"
    read.side_effect = lambda _: released.wait(10) and ALIASES
    assert key(resolver, "wiki-2") == "wiki-2/1"
    released.set()
    wait_until(lambda: key(resolver, "wiki-2") == "wiki/1")


def test_a_collection_name_is_never_taken_for_a_pattern_or_the_journal():
    resolver, names = (
        Collections(Settings(), None),
        ("*", "a,b", "_all", "..", ".reranker-journal", "reranker-journal-1"),
    )
    assert [resolver.naming().indices(name) for name in names] == [[]] * 6


def test_an_unlearned_index_stays_out_of_the_default_collection_and_its_alias_covers_every_index():
    aliases = {"wiki-2": ["all"], "hr": ["all"], "cases-1": ["cases"], "cases-2": ["cases"]}
    naming = Collections(Settings(index="all", unlearned_collections=("hr", "cases")), None, lambda _: aliases).naming()
    assert [naming.of_index(index) in naming.unlearned for index in aliases] == [False, True, True, True]
