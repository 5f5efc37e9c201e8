"""The commands that an operator runs against a real cluster."""

import json
import subprocess
import sys

import pytest
from elasticsearch.helpers import bulk

from tests.deploy.sites import DOCUMENTS, saved
from tests.worker import IDS, at, crowd, reading

pytestmark = pytest.mark.needs("templates")


@pytest.fixture
def searchable(command, in_cluster, tmp_path):
    command("setup", **in_cluster)
    assert command("index", saved(tmp_path / "documents.jsonl", DOCUMENTS), **in_cluster) == "Indexed 10 documents.\n"
    return in_cluster


def hits(command, *flags, **settings):
    return json.loads(command("search", "parental leave", "--json", *flags, **settings))["hits"]


def test_setup_shows_makes_and_removes_its_changes(command, in_cluster):
    def actions(*flags):
        return [change["action"] for change in json.loads(command("setup", "--json", *flags, **in_cluster))["changes"]]

    assert f"search template {in_cluster['template']}: create" in command("setup", "--dry-run", **in_cluster)
    assert actions() == ["create", "create"]
    assert actions("--remove", "--dry-run") == ["delete", "delete"]
    assert actions() == ["unchanged", "unchanged"]
    assert actions("--remove") == ["delete", "delete"]
    assert actions("--dry-run") == ["create", "create"]


def test_a_role_is_printed_without_a_cluster_but_setup_needs_one(command):
    role = json.loads(command("setup", "--role", "elasticsearch", "--for", "search", index="wiki"))
    assert role == {"cluster": [], "indices": [{"names": ["wiki"], "privileges": ["read"]}]}
    assert "cluster_url" in command("setup", status=1)
    assert "--role" in command("setup", "--for", "search", status=2)


def test_help_loads_no_heavy_library():
    code = "import sys, reranker.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"click", "numpy", "elasticsearch", "redis", "flask"} & set(loaded) == {"click"}


def test_indexed_documents_are_found(command, searchable):
    assert sorted(hit["_id"] for hit in hits(command, **searchable)) == IDS
    assert "Parental leave d3" in command("search", "d3", **searchable)


def test_a_site_with_ubi_indices_starts_trained(command, searchable, connection):
    queries, events = (f"{searchable['index']}-{name}" for name in ("queries", "events"))
    # As aliases, so that nothing is written to, or deleted from, a cluster's real UBI indices.
    connection.call("PUT", f"/{queries}", {"aliases": {"ubi_queries": {}}})
    connection.call("PUT", f"/{events}", {"aliases": {"ubi_events": {}}})
    records = []
    for number in range(6):
        shared = {"query_id": f"q{number}", "client_id": f"c{number}", "timestamp": at(number)}
        click = {"object": {"object_id": "d7"}, "position": {"ordinal": 8}, "dwell_ms": 60_000}
        records += [
            {"_index": queries, "user_query": "parental leave", "query_response_hit_ids": IDS, **shared},
            {"_index": events, "action_name": "click", "user_id": f"p{number}", "event_attributes": click, **shared},
        ]
    bulk(connection.client, records, refresh=True)

    assert hits(command, **searchable)[0]["_id"] != "d7"
    imported = json.loads(command("import", "--ubi-indices", "--json", **searchable))
    assert (imported["read"], imported["new"]) == (12, 12)
    assert json.loads(command("import", "--ubi-indices", "--json", **searchable))["new"] == 0
    command("train", **searchable)
    assert hits(command, **searchable)[0]["_id"] == "d7"


def test_export_into_import_moves_a_site_to_the_cluster_journal_and_back(command, searchable, tmp_path):
    opt_out = {"type": "consent", "user": "cy", "time": at(50), "opted_out": True}
    history = [*crowd("d7"), *reading("ana", "d4", 20), *reading("bo", "d2", 30, task="hiring", rating=9), opt_out]
    file, rankings, exports = saved(tmp_path / "history.jsonl", history), [], []
    for step, journal in enumerate(["local", "cluster", "local"]):
        settings = searchable | {"journal": journal, "data_dir": f"host{step}"}
        command("import", file, **settings)
        command("train", **settings)
        pages = [hits(command, "--user", user, **settings) for user in ("ana", "bo", "new")]
        rankings.append([[(hit["_id"], hit["_rerank_score"]) for hit in page] for page in pages])
        command("export", "-o", file := tmp_path / f"export{step}.jsonl", **settings)
        exports.append(file.read_text().splitlines())
    assert rankings[0] == rankings[1] == rankings[2]
    assert rankings[0][0] != rankings[0][2]
    assert exports[0] == exports[1] == exports[2]
    assert len(exports[0]) == len(history)
