import json
from contextlib import closing

import pytest

import es_setup
from reranker.cluster.connection import Connection, Reply
from reranker.core.settings import Settings
from reranker.engines.cluster import ClusterEngine
from reranker.storage.cluster_journal import ClusterJournal

MANAGED = b"number_of_shards", b"auto_expand_replicas", b"translog"


@pytest.fixture
def settings(cluster_url, index_name, monkeypatch):
    """For a real cluster that refuses the settings which a serverless project does, in its words."""
    send = Connection.send

    def refusing(self, method, target, body=None, *rest):
        if method == "PUT" and any(name in body for name in MANAGED):
            reason = "Settings [index.auto_expand_replicas] are not available when running in serverless mode"
            return Reply(
                400, {}, json.dumps({"error": {"type": "illegal_argument_exception", "reason": reason}}).encode()
            )
        return send(self, method, target, body, *rest)

    monkeypatch.setattr(Connection, "send", refusing)
    return Settings(cluster_url=(cluster_url,), index=index_name, template=index_name)


def test_the_journal_and_the_index_of_documents_are_created(settings, connection, index_name):
    assert ClusterJournal(connection, f"{index_name}-journal").identity
    with closing(ClusterEngine(settings)) as engine:
        assert engine.index([{"id": "a", "title": "Leave"}]) == 1


@pytest.mark.needs("templates")
def test_the_templates_are_installed_once(settings, connection):
    es_setup.install(connection, settings)
    assert {change.action for change in es_setup.plan(connection, settings)} == {"unchanged"}
    es_setup.remove(connection, settings)
