import json
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from perf import servers
from reranker.cluster.connection import Connection, Reply
from reranker.core.errors import Conflict, Unavailable
from reranker.core.events import Search, Visit, decode_event, encode_event
from reranker.core.settings import Settings
from reranker.storage import cluster_index, cluster_journal, open_journal
from reranker.storage.cluster_journal import ClusterJournal

VISITS = [Visit(id=f"v{n}", time=datetime(2026, 3, 2, tzinfo=UTC), user="ana", doc="d") for n in range(3)]
LARGE = Search(id="s", time=VISITS[0].time, query="leave", hits=[f"{n:0100}" for n in range(500)])  # Over 32 KB.
FIXTURES = Path(__file__).with_name("fixtures")


class Tampering(Connection):
    """A real connection whose replies can be altered, for faults that one healthy node cannot be made to show."""

    path, alter = "", None

    def send(self, method, target, *rest):
        reply = super().send(method, target, *rest)
        if not (self.alter and self.path in target and method == "POST"):
            return reply
        body = json.loads(reply.body)
        self.alter(body)
        return Reply(body.get("status", reply.status), reply.headers, json.dumps(body).encode())


@pytest.fixture
def link(cluster_url):
    with closing(Tampering(Settings(cluster_url=(cluster_url,)))) as link:
        yield link


@pytest.fixture
def journal(link, index_name):
    return ClusterJournal(link, index_name)


def documents(connection, index):
    connection.call("POST", f"/{index}/_refresh")
    return connection.call("GET", f"/{index}/_search", params={"size": 100})["hits"]["hits"]


def test_it_opens_without_a_cluster():
    settings = Settings(journal="cluster", cluster_url=(f"http://127.0.0.1:{servers.free_port()}",))
    with closing(open_journal(settings)) as journal, pytest.raises(Unavailable):
        journal.append(VISITS)


@pytest.fixture
def default_named(cluster_url, index_name, monkeypatch):
    """A journal under the default name, which is the test's own for the while."""
    monkeypatch.setattr("reranker.core.settings.JOURNAL_INDEX", index_name)
    with closing(
        open_journal(Settings(journal="cluster", cluster_url=(cluster_url,), journal_index=index_name))
    ) as journal:
        yield journal


def indices(connection, name):
    return list(connection.call("GET", f"/{name}*,.{name}*/_settings", params={"expand_wildcards": "all"}))


def test_a_new_journal_has_no_dot_in_its_name_and_takes_a_large_event(default_named, connection, index_name):
    assert default_named.append([LARGE]) == 1
    assert list(default_named.events()) == [LARGE]
    assert indices(connection, index_name) == [f"{index_name}-1"]


def test_a_journal_that_release_0_1_made_opens_whole_under_its_old_name(default_named, connection, index_name):
    made = json.loads((FIXTURES / "format-1.index.json").read_text())
    hidden = {"settings": {"hidden": True}, "aliases": {f".{index_name}": {"is_hidden": True}}}
    connection.call("PUT", f"/.{index_name}-1", {"mappings": made["mappings"], **hidden})
    for id, source in made["documents"].items():
        connection.call("PUT", f"/.{index_name}/_doc/{id}", source)

    events = list(map(decode_event, (FIXTURES / "format-1.jsonl").read_bytes().splitlines()))
    assert default_named.identity == made["mappings"]["_meta"]["reranker"]["identity"]
    assert sorted(map(encode_event, default_named.events())) == sorted(map(encode_event, events))
    assert (default_named.get("example"), list(default_named.load_generation("g"))) == (b"value", [b"chunk"])
    assert default_named.append([*events, LARGE]) == 1
    assert indices(connection, index_name) == [f".{index_name}-1"]


def test_a_search_of_every_index_does_not_reach_it(journal, connection, index_name):
    journal.append(VISITS)
    assert len(documents(connection, index_name)) == 3
    assert documents(connection, f"{index_name}*") == []


@pytest.mark.parametrize(("meta", "message"), [({}, "not a reranker journal"), ({"reranker": {"format": 2}}, "newer")])
def test_an_index_that_we_cannot_read_is_refused_untouched(journal, connection, index_name, meta, message):
    connection.call("PUT", f"/{index_name}", {"mappings": {"_meta": meta}})
    with pytest.raises(Conflict, match=message):
        journal.append(VISITS)
    assert documents(connection, index_name) == []


def test_a_deleted_index_comes_back_as_a_new_journal(journal, connection, index_name):
    identity = journal.identity
    connection.call("DELETE", f"/{index_name}-1")
    with pytest.raises(Unavailable):
        journal.append(VISITS)
    assert journal.append(VISITS) == 3
    assert journal.identity != identity


def test_a_write_that_is_refused_is_not_acknowledged(journal, link, connection, index_name):
    def block(value):
        connection.call("PUT", f"/{index_name}/_settings", {"index.blocks.write": value})

    journal.append(VISITS[:1])
    block(True)
    with pytest.raises(Unavailable, match="cluster_block_exception"):
        journal.append(VISITS)
    block(False)
    assert journal.append(VISITS) == 2

    rejection = {"status": 429, "error": {"type": "rejected_execution_exception", "reason": "the queue is full"}}
    for alter in (lambda body: body.update(rejection), lambda body: body["items"][1]["create"].update(rejection)):
        link.path, link.alter = "/_bulk", alter
        with pytest.raises(Unavailable, match="429"):
            journal.append(VISITS)


def test_a_partial_result_is_an_error_and_not_a_short_log(journal, link, monkeypatch):
    monkeypatch.setattr(cluster_index, "PAGE", 2)
    journal.append(VISITS)
    for link.path, link.alter in [
        ("/_refresh", lambda body: body["_shards"].update(failed=1)),
        ("/_search?", lambda body: body.update(timed_out=True)),
        ("/_search?", lambda body: body["_shards"].update(successful=0)),
        ("/_search/scroll", lambda body: body["_shards"].update(failed=1)),
        ("/_search/scroll", lambda body: body["hits"].update(hits=[])),
    ]:
        with pytest.raises(Unavailable):
            list(journal.events())
    link.alter = None
    assert len(list(journal.events())) == 3


def test_an_erased_event_leaves_only_its_fingerprint(journal, connection, index_name):
    journal.append([Search(id="s", user="ana", query="leave"), Visit(search="s", doc="d")])
    journal.erase("ana")
    assert [hit["_source"] for hit in documents(connection, index_name)] == [{"kind": "x"}] * 2


def test_a_damaged_or_missing_chunk_is_noticed(journal, connection, index_name):
    journal.save_generation("g", [b"chunk"])
    [id] = [hit["_id"] for hit in documents(connection, index_name) if hit["_source"]["kind"] == "chunk"]
    for method, body in (("PUT", {"data": "AAAA"}), ("DELETE", None)):
        connection.call(method, f"/{index_name}/_doc/{id}", body)
        with pytest.raises(Unavailable, match="damaged"):
            list(journal.load_generation("g"))


def test_no_chunk_outlives_its_use(journal, connection, index_name, monkeypatch):
    with pytest.raises(ZeroDivisionError):
        journal.save_generation("died", (bytes(1 // n) for n in (1, 0)))
    for id in ("kept", "kept", "deleted"):
        journal.save_generation(id, [b"a", b"b"])
    monkeypatch.setattr(cluster_journal, "ABANDONED_AFTER", 0)
    journal.delete_generation("deleted")
    assert len(documents(connection, index_name)) == 3
    assert list(journal.load_generation("kept")) == [b"a", b"b"]
