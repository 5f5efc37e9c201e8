"""Metrics and the log."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from perf.servers import wait_until
from reranker.ranking.methods import METHODS
from reranker.web.logs import JsonLines
from reranker.web.metrics import Metrics
from tests.worker import IDS, crowd, reading

SECRETS = "xylophone", "zoe-quill", "the-admin-key"
ADMIN = {"X-Reranker-Key": "the-admin-key"}


def sample(worker, name, **labels):
    families = text_string_to_metric_families(worker.client.get("/_rerank/metrics").text)
    samples = (each for family in families for each in family.samples)
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def test_metrics_are_summed_over_workers_even_those_that_have_ended(start):
    first, second = start(), start()
    first.rerank()
    second.report(*reading("ana", "d4"))
    second.rerank()
    second.rerank(user="ana")
    second.client.post("/_rerank", json={})
    wait_until(lambda: sample(first, "reranker_request_seconds_count", route="/_rerank") == 4)
    second.rerank(user="ana")
    second.service.close()
    assert sample(first, "reranker_requests_total", route="/_rerank", status="200") == 4
    assert [sample(first, "reranker_searches_total", outcome=each) for each in ("no_evidence", "reranked")] == [2, 2]


def test_no_count_is_lost_between_threads(tmp_path):
    metrics = Metrics(tmp_path)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: [metrics.count("r", 200, (), False, 0.001) for _ in range(5_000)], range(8)))
    assert metrics.traffic().routes[0].requests == 40_000


def test_quantiles_lie_in_the_right_buckets(tmp_path):
    metrics = Metrics(tmp_path)
    for status, seconds, count in (200, 0.0007, 90), (404, 0.03, 8), (503, 2.0, 2):
        for _ in range(count):
            metrics.count("r", status, (), False, seconds)
    (route,) = metrics.traffic().routes
    assert (route.requests, route.refused, route.failed) == (100, 8, 2)
    assert 0.5 < route.p50_ms <= 1 < 25 < route.p95_ms <= 50 < 1_000 < route.p99_ms <= 2_500


def test_the_operators_report_leaves_out_synthetic_traffic(start):
    worker = start()
    worker.rerank()
    worker.report({"type": "visit", "search": worker.rerank(synthetic=True)["search_id"], "doc": "d1"})
    worker.call("GET", "/_rerank/experts?q=a", headers={"X-Reranker-Synthetic": "true"})
    report = worker.call("GET", "/_rerank/ui/api/traffic")
    assert [(route["route"], route["requests"]) for route in report["routes"]] == [("/_rerank", 1)]
    assert report["outcomes"] == {"no_evidence": 1}
    assert sample(worker, "reranker_requests_total", synthetic="true") == 3


def test_gauges_tell_of_the_stores_and_the_generation(start, own_redis):
    worker = start(redis_url=own_redis.url, cache_timeout=2.0)
    worker.report(*crowd("d2"))
    trained_at = worker.train().trained_at.timestamp()
    assert sample(worker, "reranker_trained_timestamp_seconds") == pytest.approx(trained_at, abs=1)
    assert sample(worker, "reranker_store_up") == 3
    own_redis.stop()
    assert [sample(worker, "reranker_store_up", store=store) for store in ("cache", "journal")] == [0, 1]


def test_a_request_keeps_its_id_if_that_is_plain(start):
    client = start().client
    given = ["trace-7", "two words", "", ""]
    ids = [client.get("/_rerank/health", headers={"X-Request-Id": id}).headers["X-Request-Id"] for id in given]
    assert (ids[0], len({*ids, *given})) == ("trace-7", 6)


def test_a_search_that_succeeds_is_not_logged(start, caplog):
    caplog.set_level(logging.INFO, "reranker")
    start().rerank()
    assert caplog.records == []


def test_faults_are_logged_by_request_without_what_the_caller_sent(start, caplog, monkeypatch):
    def fail(*arguments):
        raise KeyError(" ".join(SECRETS))

    worker = start(admin_key=("the-admin-key",))
    caplog.set_level(logging.DEBUG, "reranker")
    caplog.handler.setFormatter(JsonLines())
    worker.call("POST", "/_rerank/events", reading("zoe-quill", "d4"), headers=ADMIN)
    monkeypatch.setitem(METHODS, "auto", fail)
    monkeypatch.setattr(worker.service.searching, "experts", fail)
    asked = {"query": "xylophone", "user": "zoe-quill", "hits": [{"_id": id} for id in IDS]}
    ranked = worker.client.post("/_rerank", json=asked, headers=ADMIN)
    failed = worker.client.get("/_rerank/experts?q=xylophone", headers=ADMIN)
    worker.client.get("/_rerank/users/zoe-quill/profiles/xylophone", headers=ADMIN)
    worker.client.get("/xylophone")

    assert (ranked.json["hits"], ranked.json["reason"], failed.status_code) == (asked["hits"], "ranking_fault", 500)
    faults = {line["request_id"]: line for line in map(json.loads, caplog.text.splitlines()) if "exception" in line}
    for reply in ranked, failed:
        line = faults[reply.headers["X-Request-Id"]]
        assert (line["exception"], line["stack"][-1].split()[-1]) == ("KeyError", "fail")
    metrics = worker.client.get("/_rerank/metrics", headers=ADMIN).text
    assert 'outcome="ranking_fault"' in metrics
    assert [secret for secret in SECRETS if secret in caplog.text + metrics + failed.text] == []
