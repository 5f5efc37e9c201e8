"""The printed roles allow all that their holders do, and no more."""

import json
from contextlib import closing

import pytest

from perf.servers.security import account
from reranker.cluster.connection import Connection, authorization
from reranker.core.settings import Settings
from reranker.engines.cluster import read_aliases
from tests.secured.conftest import DOCUMENTS
from tests.worker import reading

pytestmark = pytest.mark.needs("security")


def test_the_service_keeps_its_journal_and_reads_every_document(site, worker):
    assert len(list(worker.stores.engine.corpus([], 100))) == len(DOCUMENTS)
    worker.report(*reading("cy", "law1", query="leave"))
    assert '"user":"cy"' in site.run("export", auth=site.service)
    site.run("forget", "cy", auth=site.service)
    assert '"user":"cy"' not in site.run("export", auth=site.service)
    assert json.loads(site.run("collections", "--json", auth=site.service)) == {
        "collections": {site.index: [site.index]}
    }


@pytest.mark.needs("templates")
def test_doctor_finds_nothing_wrong(site):
    keys = {"api_key": "a" * 16, "admin_key": "b" * 16}
    report = json.loads(site.run("doctor", "--json", auth=site.service, search_auth=site.people["ana"], **keys))
    assert {finding["check"] for finding in report["findings"] if finding["status"] != "ok"} <= {"cache", "searches"}


def test_doctor_names_the_role_when_the_service_has_a_searchers(site):
    report = json.loads(site.run("doctor", "--json", auth=site.people["ana"], status=1))
    assert any("setup --role" in (finding["fix"] or "") for finding in report["findings"])


def test_only_setup_writes_documents_and_no_searcher_reads_the_journal(site, worker, connection):
    def status(auth, method, path, body=None):
        return connection.send(method, path, body, {"content-type": "application/json"} | authorization(auth)).status

    journal, ana = f"/{worker.settings.journal_index}/_search", site.people["ana"]
    assert [status(auth, "GET", journal) for auth in (site.service, ana)] == [200, 403]
    assert [status(auth, "PUT", f"/{site.index}/_doc/x", b"{}") for auth in (site.service, ana)] == [403, 403]
    assert [status(auth, "DELETE", f"/{site.index}") for auth in (site.setup, site.service, ana)] == [403] * 3


def test_the_proxy_lends_a_caller_none_of_the_services_rights(site, worker):
    response = worker.client.put(f"/{site.index}/_doc/x", json={}, headers=site.headers("ana"))
    assert (response.status_code, response.json["error"]["type"]) == (403, "security_exception")


@pytest.mark.needs("opensearch")
def test_aliases_can_be_read_beside_a_system_index_that_needs_a_permission_of_its_own(site, connection, cluster_url):
    system = ".opensearch-knn-models"
    grant = {"index_patterns": [system], "allowed_actions": ["indices_all", "system:admin/system_index"]}
    owner = authorization(account(cluster_url, "opensearch", f"{site.index}-system", {"index_permissions": [grant]}))
    connection.call("PUT", f"/{system}", credentials=owner)
    try:
        assert connection.send("PUT", f"/{system}/_doc/1", b"{}").status == 403
        connection.call("PUT", f"/{site.index}/_alias/{site.index}-alias")
        with closing(Connection(Settings(cluster_url=(cluster_url,), cluster_auth=site.service))) as service:
            assert read_aliases(service, with_remote=False)[site.index] == [f"{site.index}-alias"]
    finally:
        connection.call("DELETE", f"/{system}", credentials=owner)
