"""The official clients, through a proxy that is really served. Those that are not our dependencies are installed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import urllib3

from perf.installation import Installation
from perf.servers.packages import installed
from tests.proxy.corpus import ndjson

FRONT_ENDS = Path(__file__).parent / "clients"


@pytest.fixture
def expected(distribution, monkeypatch):
    """What a front end finds. It runs two more searches where the server has templates."""
    has_templates = "templates" in distribution.features
    monkeypatch.setenv("WITH_TEMPLATES", "yes" if has_templates else "")
    searches = [["d5", "d0"]] * (5 if has_templates else 3)
    return {"searches": searches, "id": "a/b é", "exists": [True, False], "missing": 404}


@pytest.fixture(scope="module")
def proxy_url(tmp_path_factory, cluster_url, corpus_index):
    site = Installation(tmp_path_factory.mktemp("site"), cluster_url=cluster_url, index=corpus_index, api_key="secret")
    with site.serving() as served:
        visit = {"type": "visit", "user": "ana", "query": "leave", "doc": "d5", "dwell": 60}
        served.call("POST", "/_rerank/events", visit, {"X-Reranker-Key": "secret"})
        yield served.url


def run(*command, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(("package", "major"), [("elasticsearch", "9"), ("elasticsearch", "8"), ("opensearchpy", "3")])
def test_a_python_client_works(proxy_url, corpus_index, index_name, tmp_path, expected, package, major):
    if major == "8":
        run(sys.executable, "-m", "pip", "install", "--no-compile", "--target", tmp_path, "elasticsearch==8.*")
    script = FRONT_ENDS / "front_end.py"
    found = json.loads(run(sys.executable, script, package, proxy_url, corpus_index, index_name, PYTHONPATH=tmp_path))
    assert found.pop("version").startswith(f"{major}.")
    assert found == expected


def test_the_javascript_client_works(proxy_url, corpus_index, index_name, tmp_path, expected):
    programs = installed("nodejs", "22") / "bin"
    paths = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "NODE_PATH": tmp_path / "node_modules"}
    quickly = ["--prefer-offline", "--no-audit", "--ignore-scripts"]
    run("npm", "install", *quickly, "--prefix", tmp_path, "@elastic/elasticsearch@9", **paths)
    found = run("node", FRONT_ENDS / "front_end.cjs", proxy_url, corpus_index, index_name, **paths)
    assert json.loads(found) == expected


@pytest.mark.needs("templates")
def test_the_real_server_forwards_the_path_that_was_sent(proxy_url, connection, index_name):
    def call(method, path, body=None):
        return urllib3.request(method, proxy_url + path, json=body, headers={"X-Reranker-Key": "secret"})

    connection.call("PUT", f"/{index_name}/_doc/d2", {"n": 1})
    assert call("DELETE", f"/{index_name}%2F").status == 404
    assert call("PUT", f"/{index_name}/_doc/d2/", {"n": 2}).json()["result"] == "updated"
    assert call("PUT", f"/_scripts/{index_name}%2Fq", {"script": {"lang": "mustache", "source": "{}"}}).status == 200
    assert connection.call("DELETE", f"/_scripts/{index_name}%2Fq") == {"acknowledged": True}


@pytest.mark.parametrize("chunked", [False, True])
def test_large_bodies_stream_both_ways_on_the_real_server(proxy_url, index_name, chunked):
    def call(path, body):
        headers = {"X-Reranker-Key": "secret", "Content-Type": "application/json"}
        return urllib3.request(
            "POST", f"{proxy_url}/{index_name}/{path}", body=body, headers=headers, timeout=60
        ).json()

    sources = [{"text": " " * 100_000, "number": number} for number in range(30)]
    parts = [ndjson({"index": {}}, source) for source in sources]
    assert not call("_bulk?refresh=true", iter(parts) if chunked else b"".join(parts))["errors"]
    found = call("_search", json.dumps({"size": 30, "sort": "number"}))
    assert [hit["_source"] for hit in found["hits"]["hits"]] == sources
