"""Evidence through changes of aliases and of `index`, as an installation on a real cluster meets them."""

import json
import random

import pytest

from reranker.core.settings import Settings
from reranker.engines.collections import Collections
from reranker.service.feedback.exporting import exported_events
from tests.worker import IDS, crowd


class Site:
    """Indices that all hold the same ids. Every name is within the test's own."""

    def __init__(self, connection, prefix, start):
        self._connection, self._prefix, self._start = connection, prefix, start

    def name(self, short):
        return f"{self._prefix}-{short}"

    def create(self, index, *aliases):
        lines = [line for id in IDS for line in ({"index": {"_id": id}}, {"title": f"Parental leave {id}"})]
        body = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
        self._connection.send("POST", f"/{self.name(index)}/_bulk?refresh=true", body).json()
        for alias in aliases:
            self.alias(add=(index, alias))

    def alias(self, **actions):
        actions = [{verb: {"index": self.name(i), "alias": self.name(a)}} for verb, (i, a) in actions.items()]
        self._connection.call("POST", "/_aliases", {"actions": actions})

    def worker(self, index="unused", **settings):
        """A new one, which knows only what the journal and the cluster tell it."""
        return self._start(index=self.name(index), **settings)

    def first(self, worker, index):
        hits = [{"_index": self.name(index), "_id": id, "_score": 8 - rank / 10} for rank, id in enumerate(IDS)]
        return worker.rerank(hits=hits, log=False)["hits"][0]["_id"]

    def learn(self, worker, doc, collection=None, minutes=0):
        named = {"collection": self.name(collection)} if collection else {}
        worker.report(*(event | named for event in crowd(doc, minutes=minutes)))
        worker.train()


@pytest.fixture
def site(start, connection, cluster_url, index_name):
    return Site(connection, index_name, lambda **settings: start(cluster_url=(cluster_url,), **settings))


def test_evidence_outlasts_every_change_of_aliases_and_reaches_no_other_index(site):
    site.create("monday", "tickets")
    site.create("other")
    site.learn(site.worker(), "d7", "tickets")

    site.alias(add=("monday", "archive"))
    assert site.first(site.worker(), "monday") == "d7"

    site.alias(remove=("monday", "archive"), add=("other", "archive"))
    assert [site.first(site.worker(), index) for index in ("monday", "other")] == ["d7", "d0"]

    site.alias(remove=("monday", "tickets"), add=("monday", "issues"))
    assert site.first(site.worker(), "monday") == "d7"

    site.create("friday")
    site.alias(remove=("monday", "issues"), add=("friday", "issues"))
    worker = site.worker()
    assert site.first(worker, "friday") == "d7"
    worker.train()
    assert [site.first(worker, index) for index in ("friday", "other")] == ["d7", "d0"]
    assert worker.stores.engine.indices(site.name("tickets")) == [site.name("friday")]


def test_events_that_name_no_collection_stay_with_the_index_that_they_were_about(site):
    site.create("wiki-1")
    site.create("tickets")
    site.learn(site.worker("wiki-1"), "d7")

    site.alias(add=("wiki-1", "wiki"))
    by_alias = site.worker("wiki")
    assert site.first(by_alias, "wiki-1") == by_alias.order(log=False)[0] == "d7"

    elsewhere = site.worker("tickets")
    site.learn(elsewhere, "d4", minutes=60)
    assert [site.first(elsewhere, index) for index in ("wiki-1", "tickets")] == ["d7", "d4"]
    exported = {(event.doc, event.collection) for event in exported_events(elsewhere.stores) if hasattr(event, "doc")}
    assert exported == {("d7", site.name("wiki-1")), ("d4", site.name("tickets"))}


def test_a_history_that_was_trained_before_index_was_set_follows_it(site):
    site.create("wiki")
    site.learn(site.worker(), "d7")
    worker = site.worker("wiki")
    worker.train()
    assert site.first(worker, "wiki") == "d7"


def test_without_a_cluster_hits_that_name_no_index_keep_their_evidence_when_index_changes(start):
    before = start()
    before.report(*(event | {"collection": "documents"} for event in crowd("d7")))
    before.train()
    after = start(index="intranet")
    after.train()
    assert after.order(log=False)[0] == "d7"


def test_evidence_that_release_0_1_stored_under_another_name_of_the_index_matches(site):
    site.create("monday", "archive", "tickets")
    worker = site.worker()
    site.learn(worker, "d7", "tickets")
    assert site.first(worker, "monday") == "d7"


def test_an_unlearned_collection_stays_unlearned_under_a_new_name(site):
    site.create("cases-1")
    site.learn(site.worker(), "d7", "cases-1")
    site.alias(add=("cases-1", "cases"))
    worker = site.worker(unlearned_collections=(site.name("cases"),))
    assert worker.train() is None


@pytest.mark.needs("data streams")
def test_a_data_stream_is_found_behind_its_alias(open_cluster, connection, index_name):
    stream, alias = f"stream-{index_name}", f"chat-{index_name}"
    template = {"index_patterns": [stream], "data_stream": {}, "template": {"aliases": {alias: {}}}}
    connection.call("PUT", f"/_index_template/{stream}", template)
    try:
        index = connection.call("PUT", f"/{stream}/_create/1", {"@timestamp": "2026-03-02"})["_index"]
        assert open_cluster(index=alias).keys([{"_index": index, "_id": "1"}]) == [f"{alias}/1"]
        engine = open_cluster()
        assert engine.keys([{"_index": index, "_id": "1"}]) == [f"{alias}/1"]
        assert engine.collections(alias) == {engine.catalogue.naming().resolve(stream)} == {alias}
    finally:
        connection.send("DELETE", f"/_data_stream/{stream}")
        connection.send("DELETE", f"/_index_template/{stream}")


class Values(dict):
    def swap(self, name, old, new):
        self[name] = new
        return True


@pytest.mark.parametrize("seed", range(30))
def test_no_run_of_alias_changes_and_reindexing_changes_a_collection(seed):
    """Two lines of indices, each with aliases of its own. Every step is seen by a worker that has just started."""
    chance, values, names = random.Random(seed), Values(), (f"n{number}" for number in range(999))
    live = {line: (f"{line}-0", [next(names) for _ in range(chance.randrange(3))]) for line in ("a", "b")}

    def look():
        aliases = {index: sorted(its) for index, its in live.values() if its}
        index = chance.choice([name for index, its in live.values() for name in (index, *its)])
        collections = Collections(Settings(index=index), values, lambda _: aliases)
        return collections, collections.keys([{"_index": index, "_id": "1"} for index, _ in live.values()])

    collections, keys = look()
    collections.settle({key.partition("/")[0] for key in keys})
    assert len(set(keys)) == 2
    for step in range(1, 15):
        index, aliases = live[line := chance.choice("ab")]
        added, fewer = [*aliases, next(names)], chance.sample(aliases, max(len(aliases) - 1, 0))
        live[line] = chance.choice([(index, added), (index, fewer), (f"{line}-{step}" if aliases else index, aliases)])
        assert look()[1] == keys
