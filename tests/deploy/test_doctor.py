import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import pytest

from perf import servers
from reranker.cluster.connection import ClusterError
from reranker.core.settings import Settings
from reranker.doctor import cluster, configuration, stores
from tests.deploy.sites import DOCUMENTS, saved
from tests.worker import crowd

pytestmark = pytest.mark.needs("templates")

KEYS = {"api_key": "a" * 16, "admin_key": "b" * 16}


@pytest.fixture
def doctor(command):
    """What is not in order, as "status check" to its detail and fix. The exit status must agree."""

    def run(faulty, **settings):
        report = json.loads(command("doctor", "--json", status=int(faulty), **KEYS | settings))
        troubles = {}
        for finding in report["findings"]:
            if finding["status"] != "ok":
                name = f"{finding['status']} {finding['check']}"
                troubles[name] = troubles.get(name, "") + finding["detail"] + finding["fix"]
        assert report["healthy"] is not faulty
        return troubles

    return run


@pytest.fixture
def documents(tmp_path):
    return saved(tmp_path / "documents.jsonl", DOCUMENTS)


@pytest.fixture
def embedded(command, documents):
    command("index", documents)


@pytest.fixture
def site(command, in_cluster, documents):
    command("setup", **in_cluster)
    command("index", documents, **in_cluster)
    return in_cluster


@contextmanager
def guarded(connection, status, *refused):
    """The cluster, refusing some paths. The default test server has no security plugin to do that."""

    class Guard(BaseHTTPRequestHandler):
        def answer(self):
            body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
            try:
                if any(part in f"{self.path}$" for part in refused):
                    raise ClusterError(status, b'{"error": {"type": "security_exception", "reason": "no"}}')
                code, reply = 200, json.dumps(connection.call(self.command, self.path, body)).encode()
            except ClusterError as error:
                code, reply = error.status, error.body
            self.send_response(code)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST = do_DELETE = answer

    with HTTPServer(("127.0.0.1", 0), Guard) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_an_empty_folder_has_only_warnings_and_stays_empty(command, tmp_path):
    output = command("doctor")
    assert "Fix: Set RERANKER_API_KEY" in output
    assert output.endswith("Faults: 0. Warnings: 3.\n")
    assert not list(tmp_path.iterdir())


def test_a_short_key_is_a_fault_and_is_not_shown(doctor, embedded):
    assert doctor(False) == {}
    assert "hunter2" not in doctor(True, api_key=f"{'a' * 16},hunter2")["fault keys"]
    assert doctor(False, admin_key="").keys() == {"warning keys"}


@pytest.mark.parametrize("setting", ["term_rules", "people_file"])
def test_a_missing_file_is_a_fault(doctor, setting):
    assert f"RERANKER_{setting.upper()}" in doctor(True, **{setting: "gone.toml"})["fault files"]


def test_a_damaged_journal_and_a_folder_that_is_a_file_are_faults(doctor, documents, tmp_path):
    (tmp_path / "journal.sqlite").write_text("Not a database. " * 100)
    assert "fault journal" in doctor(True, data_dir=tmp_path)
    assert "fault folder" in doctor(True, data_dir=documents)


def test_it_says_when_nobody_has_volunteered_to_be_named(command, embedded, tmp_path):
    assert "Nobody has volunteered" in command("doctor")
    command("import", saved(tmp_path / "consent.jsonl", [{"type": "consent", "user": "ana", "volunteer": True}]))
    assert "Nobody has volunteered" not in command("doctor")


def test_a_model_is_too_old_only_when_there_are_newer_visits(doctor, command, embedded, tmp_path, monkeypatch):
    command("import", saved(tmp_path / "old.jsonl", crowd("d7")))
    assert doctor(False).keys() == {"warning model"}
    command("train")
    with monkeypatch.context() as later:
        later.setattr(stores, "STALE", timedelta(0))
        assert doctor(False) == {}
        visit = {"type": "visit", "user": "ana", "query": "leave", "doc": "d1"}
        command("import", saved(tmp_path / "new.jsonl", [visit | {"time": datetime.now(UTC).isoformat()}]))
        assert "reranker train" in doctor(True)["fault model"]
    assert doctor(False) == {}

    for file in tmp_path.glob("reranker-data/generations/*"):
        file.write_bytes(file.read_bytes()[:-20])
    assert doctor(True).keys() == {"fault model"}


@pytest.mark.needs("analysis")
def test_a_cluster_is_in_order_once_set_up(doctor, command, in_cluster, documents, redis_url, redis_prefix):
    settings = in_cluster | {"journal": "cluster", "redis_url": redis_url, "redis_prefix": redis_prefix}
    assert doctor(True, **settings).keys() == {"warning templates", "fault collections", "warning journal"}
    command("index", documents, **settings)
    assert "reranker setup" in doctor(True, **settings)["fault search"]
    command("setup", **settings)
    command("mode", "on", **settings)
    assert doctor(False, **settings) == {}
    assert doctor(False, **settings | {"language": "german"}).keys() == {"warning templates"}
    assert doctor(False, **settings | {"redis_url": ""}).keys() == {"warning cache"}


def test_a_cluster_that_is_down_is_one_fault(doctor):
    troubles = doctor(True, cluster_url=f"http://ana:hunter2@127.0.0.1:{servers.free_port()}", journal="cluster")
    assert troubles.keys() == {"fault cluster"}
    assert "hunter2" not in troubles["fault cluster"]


def test_a_wrong_field_is_named_with_those_that_there_are(doctor, site):
    fault = doctor(True, **site, body_field="content")["fault fields"]
    assert all(word in fault for word in ("`content`", "RERANKER_BODY_FIELD", "body"))
    assert "fault fields" in doctor(True, **site, id_field="uuid")
    assert "region" in doctor(False, **site, metadata='{"region": "category"}')["warning fields"]


def test_each_index_is_checked_for_its_own_fields(doctor, command, in_cluster, connection):
    name, analysed = (
        in_cluster["index"],
        {"type": "text", "fields": {"std": {"type": "text"}, "keyword": {"type": "keyword"}}},
    )
    connection.call("PUT", f"/{name}-wiki", {"mappings": {"properties": {"page.name": analysed}}})
    for index, source in ("wiki", {"page": {"name": "Leave"}}), ("tickets", {"summary": "Leave"}):
        connection.call("PUT", f"/{name}-{index}/_doc/1?refresh=true", source)
        connection.call("PUT", f"/{name}-{index}/_alias/{name}")
    command("setup", **in_cluster)

    fault = doctor(True, **in_cluster, title_field="page.name")["fault fields"]
    assert all(words in fault for words in (f"{name}-tickets has `page.name`", "takes a list", "There are: summary."))
    assert f"{name}-wiki" not in fault
    assert "fault fields" not in doctor(False, **in_cluster, title_field="page.name,summary")
    for multi_field in "page.name.std", "page.name.keyword":
        fault = doctor(True, **in_cluster, title_field=f"{multi_field},summary")["fault fields"]
        assert "Set RERANKER_TITLE_FIELD to `page.name`." in fault


def test_evidence_that_matches_no_index_is_named_and_can_be_moved(doctor, command, site, connection, tmp_path):
    name = site["index"]
    history = [event | {"collection": f"{name}-gone"} for event in crowd("d7")]
    command("import", saved(tmp_path / "history.jsonl", history), **site)
    command("train", **site)
    assert f"{name}-gone matches no index" in doctor(False, **site)["warning evidence"]
    assert "no index or alias" in command("collections", "--move", f"{name}-gone", f"{name}-typo", status=1, **site)
    assert "no collection" in command("collections", "--move", f"{name}-typo", name, status=1, **site)

    moved = command("collections", "--move", f"{name}-gone", name, "--json", **site)
    assert json.loads(moved) == {"collections": {name: [name]}}
    assert doctor(False, **site) == {}
    assert json.loads(command("search", "parental leave", "--json", **site))["hits"][0]["_id"] == "d7"

    undone = command("collections", "--move", f"{name}-gone", f"{name}-gone", "--json", **site)
    assert json.loads(undone) == {"collections": {f"{name}-gone": []}}


def test_the_share_of_searches_that_passed_through_is_given_with_advice(doctor, command, site, start, tmp_path):
    worker = start(data_dir=tmp_path / "reranker-data", cluster_url=(site["cluster_url"],), index=site["index"])
    for body in {"query": {"match_all": {}}}, {"size": 0}, {"size": 0}, {"query": {"match": {"title": "leave"}}}:
        worker.call("POST", f"/{site['index']}/_search", body)
    output = command("doctor", **site | KEYS)
    assert "Of 4 searches" in output
    assert "75% passed through" in output
    assert "ok       searches     50.0% (2) `no_page`" in output
    assert "X-Reranker-Query" in doctor(False, **site)["warning searches"]


def test_a_redis_address_that_is_not_valid_is_one_fault(doctor, embedded):
    assert doctor(True, redis_url="localhost:6379").keys() == {"fault cache"}


def test_a_misspelt_variable_is_named(doctor, embedded):
    assert "RERANKER_TITLE_FIELD?" in doctor(False, title_feild="name")["warning settings"]


@pytest.mark.parametrize(("number", "status"), [("1.3.9", "fault"), ("2.11.1", "warning"), ("2.12.0", "ok")])
def test_opensearch_needs_a_release_that_can_allow_rendering(number, status):
    connection = Mock(**{"call.return_value": {"version": {"distribution": "opensearch", "number": number}}})
    assert cluster.reach(connection).status == status


def test_indices_are_listed_by_collection_and_an_idle_pattern_is_named(doctor, command, site, connection):
    name = site["index"]
    connection.call("PUT", f"/{name}-wiki-1")
    collections = json.dumps({f"{name}-wiki-*": "wiki", f"{name}-typo-*": "files"})
    assert f"wiki is made of {name}-wiki-1." in command("doctor", **site, collections=collections)
    assert f"{name}-typo-*" in doctor(False, **site, collections=collections)["warning collections"]


def test_an_alias_is_shown_with_the_index_behind_it(command, site, connection):
    name = site["index"]
    connection.call("PUT", f"/{name}/_alias/{name}-alias")
    assert f"{name}-alias is made of {name}." in command("doctor", **site | {"index": f"{name}-alias"})


def test_credentials_that_are_shared_or_sent_in_the_clear_are_warned_of():
    def warned(url, search_auth):
        settings = Settings(cluster_url=(url,), cluster_auth="service:secret", search_auth=search_auth)
        return [finding.check for finding in configuration.credentials(settings)]

    assert warned("http://search.example:9200", "service:secret") == ["permissions", "cluster"]
    assert warned("https://search.example:9200", "reader:secret") == warned("http://localhost:9200", None) == []


def test_a_template_that_does_not_run_is_a_fault(doctor, site, connection):
    script = {"lang": "mustache", "source": '{"query": {"no_such_query": {}}}'}
    connection.call("PUT", f"/_scripts/{site['template']}", {"script": script})
    assert "no_such_query" in doctor(True, **site)["fault search"]


def test_a_journal_that_is_read_only_or_not_ours_is_a_fault(doctor, command, site, connection):
    command("mode", "on", **site, journal="cluster")
    connection.call("PUT", f"/{site['journal_index']}/_settings", {"blocks.write": True})
    assert "read-only" in doctor(True, **site, journal="cluster")["fault journal"]
    other = site | {"journal": "cluster", "journal_index": site["index"]}
    assert "not a reranker journal" in doctor(True, **other)["fault journal"]


@pytest.mark.parametrize(
    ("status", "path", "fix"),
    [
        (401, "/", 'RERANKER_CLUSTER_AUTH to "name'),
        (403, "_alias", "RERANKER_CLUSTER_AUTH the role"),
        (403, "_search/scroll", "RERANKER_CLUSTER_AUTH the role"),
        (403, "_mapping", "RERANKER_CLUSTER_AUTH the role"),
        (403, "_render", "RERANKER_SEARCH_AUTH the role"),
    ],
)
def test_a_refusal_names_the_credentials_to_mend(doctor, site, connection, status, path, fix):
    with guarded(connection, status, path) as url:
        troubles = doctor(True, **site | {"cluster_url": url}, journal="cluster", search_auth="reader:secret")
    assert fix in troubles["fault permissions"]


def test_what_the_services_role_leaves_out_is_no_fault(doctor, site, connection):
    with guarded(connection, 403, "/$", "_scripts", "_index_template") as url:
        assert doctor(False, **site | {"cluster_url": url}) == {}


def test_redis_is_checked_for_its_owner_its_memory_and_its_answer(doctor, command, embedded, own_redis):
    url, configure = {"redis_url": own_redis.url}, own_redis.client.config_set
    command("mode", "on", **url)
    assert doctor(False, **url) == {}
    assert "another journal" in doctor(True, **url, data_dir="other")["fault cache"]
    command("mode", data_dir="other")
    assert "another journal" in doctor(True, **url, data_dir="other")["fault cache"]

    configure("maxmemory", int(own_redis.client.info()["used_memory"] * 1.7))
    assert "half full" in doctor(False, **url)["warning memory"]
    configure("maxmemory", 1)
    assert doctor(True, **url).keys() == {"fault cache"}
    own_redis.stop()
    assert "RERANKER_REDIS_URL" in doctor(True, **url)["fault cache"]


def test_every_node_of_a_redis_cluster_has_its_eviction_policy_checked(doctor, embedded):
    with servers.redis_cluster() as nodes:
        for node, policy in zip(nodes, ["volatile-lru", "noeviction", "allkeys-lru"], strict=True):
            node.client.config_set("maxmemory", "100mb", "maxmemory-policy", policy)
        troubles = doctor(True, redis_url=f"redis+cluster://127.0.0.1:{nodes[0].port}")
    assert troubles.keys() == {"fault memory"}
    assert [str(node.port) in troubles["fault memory"] for node in nodes] == [False, False, True]
