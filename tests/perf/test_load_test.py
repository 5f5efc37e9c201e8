"""The locustfile, run as its users run it. Locust patches the standard library, so it is never imported here."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from flask import request

from tests.proxy import corpus
from tests.worker import IDS, crowd

LOCUSTFILE = Path(__file__).parents[2] / "perf" / "locustfile.py"
KEY = "the-key-of-the-load-test"
QUERY = "parental leave"
HITS = [{"_id": id, "_score": 8 - rank / 10} for rank, id in enumerate(IDS)]
# An id from the journal, one that is not ASCII, and none.
TRAFFIC = [{"query": QUERY, "user": "p0"}, {"query": QUERY, "user": "Zoë 李", "hits": HITS}, {"query": QUERY}]

LIMIT = """
import gevent, locust

@locust.events.test_start.add_listener
def limit(environment, **_):
    def watch():
        while environment.stats.num_requests < {}:
            gevent.sleep(0.02)
        environment.runner.quit()

    gevent.spawn(watch)
"""


@pytest.fixture
def service(start):
    return prepared(start(api_key=(KEY,), experts="everyone"))


def prepared(worker):
    worker.client.environ_base["HTTP_X_RERANKER_KEY"] = KEY
    worker.stores.engine.index({"id": f"d{n}", "title": QUERY, "body": "policy " * (n + 1)} for n in range(30))
    worker.report(*(event for n in range(3) for event in crowd(f"d{n + 3}", minutes=100 * n)))
    worker.train()
    return worker


def learned(worker):
    """What a person sees now, and what a new training makes of the journal."""
    live = worker.rerank(user="p0", log=False)["hits"]
    report = worker.train().report
    trained = worker.rerank(user="p0", log=False)
    return live, report.visits, report.people, trained["hits"], trained["experts"]


@pytest.fixture
def load_test(tmp_path, listen):
    """Runs for a number of requests and not for a time, so that a slow machine does the same work."""

    def run(app, lines, *options, requests=200):
        (tmp_path / "traffic.jsonl").write_text("\n".join(map(json.dumps, lines)))
        (tmp_path / "limit.py").write_text(LIMIT.format(requests))
        url = f"http://127.0.0.1:{listen(app)}"
        command = [sys.executable, "-m", "locust", "-f", f"{LOCUSTFILE},limit.py", "--host", url, "--api-key", KEY]
        load = ["--headless", "--only-summary", "-u3", "-r100", "--think=0", "--max-p99=0"]
        return subprocess.run(
            [*command, *load, *(["--traffic=traffic.jsonl"] if lines else []), *options],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


def test_a_healthy_service_passes_and_learns_nothing(service, load_test, tmp_path):
    before = learned(service)
    assert before[-1], "there are experts, whom the load test might have displaced"

    result = load_test(service.app, TRAFFIC, requests=500)

    assert result.returncode == 0, result.stderr
    assert all(f" {name} " in result.stderr for name in ("rerank", "search, next page", "read", "rate", "related"))
    report = (tmp_path / "load-test.html").read_text()
    assert "search, next page" in report
    assert KEY not in report
    assert learned(service) == before
    stored = [event for event in service.stores.journal.events() if event.synthetic]
    assert {type(event).__name__ for event in stored} == {"Search", "Visit"}
    assert {tuple(event.groups) for event in stored if getattr(event, "hits", None)} == {
        ("engineering",),
        ("sales",),
        ("support",),
    }


def test_the_proxy_is_compared_with_the_cluster_and_learns_nothing(start, load_test, cluster_url, index_name):
    service = prepared(start(api_key=(KEY,), cluster_url=(cluster_url,), index=index_name))
    before = learned(service)
    line = {"path": f"/{index_name}/_search", "body": {"query": {"match": {"title": QUERY}}}}
    comparing = f"--cluster-url={cluster_url}", "--rate=4", "--max-overhead=0.001"

    result = load_test(service.app, [line, line | {"user": "p0"}], *comparing, requests=160)

    assert result.returncode == 1
    assert re.findall("Failed: (.*)", result.stderr) == ["the proxy's overhead is over 0.001."], result.stderr
    assert " proxy, next page " in result.stderr
    assert learned(service) == before


@pytest.mark.needs("knn")
def test_hybrid_searches_are_made_from_an_indexs_own_vector_field(
    start, load_test, cluster_url, connection, distribution, index_name
):
    corpus.create(connection, index_name, distribution=distribution)
    service = start(api_key=(KEY,), cluster_url=(cluster_url,), index=index_name)
    service.client.environ_base["HTTP_X_RERANKER_KEY"] = KEY
    service.report(*crowd("d3"))
    service.train()

    # Failures are allowed, since not every server can run the template of /_rerank/search.
    result = load_test(service.app, [], f"--index={index_name}", "--max-failures=1", requests=400)

    assert re.search(r"POST +proxy, hybrid +[1-9]\d* +0\(0.00%\)", result.stderr), result.stderr
    assert re.search(r"POST +proxy, hybrid, next page +[1-9]\d* +0\(0.00%\)", result.stderr), result.stderr


def test_fallbacks_fail(start, load_test):
    untrained = start(api_key=(KEY,))
    result = load_test(untrained.app, [TRAFFIC[1]], requests=5)
    assert result.returncode == 1
    assert "Fallback: no_evidence" in result.stderr


def test_wrong_replies_fail(service, load_test):
    def faulty(environ, start_response):
        with service.app.request_context(environ):
            body = request.get_json(silent=True)
            path = request.full_path
        if body and "from" in body:
            body["from"] -= 1
        if body and "hits" in body:
            body["hits"].pop()
        return service.client.open(path, method=environ["REQUEST_METHOD"], json=body)(environ, start_response)

    result = load_test(faulty, [TRAFFIC[2], TRAFFIC[1]])
    assert result.returncode == 1
    assert "Wrong reply: the hits are not those sent" in result.stderr
    assert "Wrong reply: a hit is on two pages" in result.stderr


def test_a_missed_threshold_and_finding_nothing_fail(service, load_test):
    result = load_test(service.app, [{"query": "zeppelin"}], "--max-p99=0.001", requests=5)
    assert result.returncode == 1
    assert "the p99 of 'search, no hits' is" in result.stderr
    assert "no search found anything" in result.stderr


def test_a_bad_line_of_traffic_is_named(service, load_test):
    result = load_test(service.app, [TRAFFIC[0], {"path": "_search"}])
    assert result.returncode == 2
    assert "traffic.jsonl: line 2" in result.stderr
