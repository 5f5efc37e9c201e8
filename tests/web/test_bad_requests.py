"""A bad request is refused with its cause, and changes nothing."""

import gzip
import json
import time
from base64 import urlsafe_b64encode
from io import BytesIO

import msgspec
import pytest

from reranker.web import api, limits

ASK = {"query": "leave", "hits": [{"_id": "d1"}]}
VISIT = {"type": "visit", "user": "ana", "query": "leave", "doc": "d1"}
GZIP = {"Content-Encoding": "gzip"}


def nested(depth):
    return '{"bool":' * depth + "{}" + "}" * depth


MALFORMED = [
    ("POST /_rerank", {"hits": []}, "query"),
    ("POST /_rerank", ASK | {"usr": "ana"}, "usr"),
    ("POST /_rerank", ASK | {"user": ["ana"]}, "user"),
    ("POST /_rerank/tokens", {"user": ""}, "user"),
    ("POST /_rerank", ASK | {"query": "x" * 4_097}, "4096 - at `$.query"),
    ("POST /_rerank", ASK | {"hits": [{"_id": "d"}] * 10_001}, "10000 - at `$.hits"),
    ("POST /_rerank", ASK | {"hits": [{"_id": "d1"}, {}]}, "`_id` - at `$[1]"),
    ("POST /_rerank", ASK | {"hits": [{"_id": "d1", "_score": "high"}]}, "_score"),
    ("POST /_rerank", ASK | {"method": "best"}, "method"),
    ("POST /_rerank", '{"query": "leave", "hits": [', "truncated"),
    ("POST /_rerank", f'{{"query": "a", "hits": [{nested(100_000)}]}}', "nested"),
    ("POST /_rerank/search", {"query": "a", "from": -1}, "from"),
    ("POST /_rerank/search", f'{{"query": "a", "filter": {nested(64)}}}', "`filter` is nested more than 64"),
    ("POST /_rerank/search", f'{{"query": "a", "params": {nested(64)}}}', "`params` is nested"),
    ("POST /_rerank/tokens", f'{{"user": "a", "filter": {nested(64)}}}', "`filter` is nested"),
    ("POST /_rerank/events", [VISIT, VISIT | {"rating": 11}], "rating"),
    ("POST /_rerank/events", [VISIT, VISIT | {"doc": None}], "doc"),
    ("POST /_rerank/events", [VISIT, {"type": "consent", "user": "ana"}], "type"),
    ("POST /_rerank/events", json.dumps(VISIT) + "\n{oops", "line 2"),
    ("POST /_rerank/events", "[" * 100_000, "nested"),
    ("GET /_rerank/experts", None, "`q`"),
    ("GET /_rerank/experts?q=a&size=many", None, "size"),
    ("GET /_rerank/related?doc=a&filter={", None, "filter"),
    ("GET /_rerank/experts?q=a&filter=", None, "filter"),
    ("PUT /_rerank/users/ana/consent", {"opted_out": "yes"}, "opted_out"),
    ("PUT /_rerank/users/ana/profiles/p", {"wanted": {"colour": "red"}}, "colour"),
    (f"PUT /_rerank/users/{'a' * 513}/consent", {}, "`user`"),
]


@pytest.fixture
def worker(start):
    return start()


def assert_nothing_stored(worker):
    worker.service.recorder.flush()
    assert list(worker.stores.journal.events()) == []


def test_a_malformed_request_is_told_its_fault(worker):
    untold = []
    for route, body, cause in MALFORMED:
        method, path = route.split()
        reply = worker.client.open(path, method=method, data=body if isinstance(body, str) else json.dumps(body))
        if reply.status_code != 400 or cause.lower() not in reply.json["error"]["reason"].lower():
            untold.append((cause, reply.text[:400]))
    assert untold == []
    assert_nothing_stored(worker)


def test_errors_have_the_shape_of_elasticsearchs(worker):
    for reply, code in (worker.client.get("/_rerank/nothing"), 404), (worker.client.get("/_rerank/events"), 405):
        cause = {key: reply.json["error"][key] for key in ("type", "reason")}
        assert (reply.status_code, reply.json) == (code, {"error": cause | {"root_cause": [cause]}, "status": code})
    assert "POST" in reply.allow


def test_a_gzipped_body_is_inflated(worker):
    packed = gzip.compress(json.dumps(VISIT).encode())
    for broken, encoding in (packed[:-9], "gzip"), (b"plain", "gzip"), (packed, "br"):
        reply = worker.client.post("/_rerank/events", data=broken, headers={"Content-Encoding": encoding})
        assert (reply.status_code, "Content-Encoding" in reply.text) == (400, True)
    assert_nothing_stored(worker)
    assert worker.client.post("/_rerank/events", data=packed, headers=GZIP).json["new"] == 1


@pytest.mark.parametrize(("excess", "status"), [(0, 200), (1, 413)])
def test_a_body_is_limited_as_sent_in_chunks_and_once_inflated(worker, excess, status):
    body = json.dumps(ASK).encode().ljust(limits.MAX_BODY + excess)
    chunked = {"CONTENT_LENGTH": "", "HTTP_TRANSFER_ENCODING": "chunked", "wsgi.input_terminated": True}
    replies = [
        worker.client.post("/_rerank", data=body),
        worker.client.post("/_rerank", input_stream=BytesIO(body), environ_overrides=chunked),
        worker.client.post("/_rerank", data=gzip.compress(body, 1), headers=GZIP),
    ]
    assert [reply.status_code for reply in replies] == [status] * 3


def test_too_many_events_at_once_are_refused(worker):
    reply = worker.client.post("/_rerank/events", json=[VISIT] * (limits.MAX_EVENTS + 1))
    assert (reply.status_code, "10,000 events" in reply.text) == (413, True)
    assert_nothing_stored(worker)


def test_a_browser_that_reports_too_fast_is_told_when_to_try_again(worker, monkeypatch):
    def report(user, count):
        token = worker.call("POST", "/_rerank/tokens", {"user": user})["token"]
        visits = [VISIT | {"user": user}] * count
        return worker.client.post("/_rerank/events", json=visits, headers={"X-Reranker-Token": token})

    most = limits.MAX_BROWSER_EVENTS
    assert [report("ana", count).status_code for count in (most + 1, most, 1)] == [413, 200, 429]
    assert report("bo", 1).status_code == 200
    wait, clock = int(report("ana", 1).headers["Retry-After"]), time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + wait)
    assert report("ana", 1).status_code == 200


@pytest.mark.parametrize("when", ["0001-01-01T00:00:00+23:00", "0001-01-01T00:00:00", "9999-12-31T23:59:59Z", 7])
def test_a_made_up_search_id_is_harmless(worker, when):
    id = "rr1." + urlsafe_b64encode(msgspec.msgpack.encode([b"", when, "ana", None, "q", "c", False])).decode()
    assert worker.report({"type": "search", "id": id, "query": "q"}, VISIT | {"search": id})["new"] == 2
    assert worker.train()


def test_a_person_has_only_so_many_profiles(worker):
    statuses = [worker.client.put(f"/_rerank/users/ana/profiles/p{n}", json={}).status_code for n in range(21)]
    assert statuses == [200] * 20 + [400]
    worker.call("DELETE", "/_rerank/users/ana/profiles/p0")
    worker.call("PUT", "/_rerank/users/ana/profiles/p20", {})
    assert worker.client.get("/_rerank/users/ana/profiles/p0").status_code == 404


def test_a_hit_of_any_depth_either_comes_back_or_is_refused(worker):
    bodies = (f'{{"query": "a", "hits": [{{"_id": "d", "_source": {nested(depth)}}}]}}' for depth in range(800, 1_000))
    assert {worker.client.post("/_rerank", data=body).status_code for body in bodies} <= {200, 400}


@pytest.mark.parametrize("path", ["ana/", "ana/consent", "ana/profiles", "ana/profiles/"])
def test_a_slip_in_a_path_erases_nobody(worker, path):
    assert worker.client.delete(f"/_rerank/users/{path}").status_code == 404
    assert_nothing_stored(worker)


def test_a_browsers_allowance_counts_bytes_too(worker):
    token = {"X-Reranker-Token": worker.call("POST", "/_rerank/tokens", {"user": "cy"})["token"]}
    bodies = ({"type": "search", "query": f"q{n}", "hits": ["d" * 500] * 1_800} for n in range(4))
    statuses = [worker.client.post("/_rerank/events", json=body, headers=token).status_code for body in bodies]
    assert statuses == [200, 200, 429, 429]


def test_a_browsers_searches_past_its_allowance_are_answered_but_not_logged(start, monkeypatch):
    monkeypatch.setattr(api, "MAX_BROWSER_SEARCHES", 2)
    worker = start()
    token = {"X-Reranker-Token": worker.call("POST", "/_rerank/tokens", {"user": "cy"})["token"]}
    replies = [worker.call("POST", "/_rerank/search", {"query": f"q{n}"}, headers=token) for n in range(3)]
    assert [bool(reply["search_id"]) for reply in replies] == [True, True, False]
