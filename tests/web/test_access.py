"""Who may call which route."""

import re
import time

import pytest

from reranker.core.history import History
from tests.worker import IDS, crowd, reading

KEYS = {"api_key": ("api", "older-api"), "admin_key": ("admin",), "signon_key": ("signon",)}
API, ADMIN = {"X-Reranker-Key": "api"}, {"X-Reranker-Key": "admin"}
SIGNED_ON = {"X-Reranker-Key": "signon", "X-Forwarded-User": "ana"}
VISIT = {"type": "visit", "query": "leave", "doc": "d1"}
SITE = "https://intranet.example"

ANYONE = {"nobody", "token", "signed on", "api", "admin"}
ONE_PERSON, BACK_ENDS = ANYONE - {"nobody"}, {"api", "admin"}
ROUTES = {
    "POST /_rerank": BACK_ENDS,
    "POST /_rerank/tokens": BACK_ENDS,
    "POST /_rerank/search": ONE_PERSON,
    "POST /_rerank/events": ONE_PERSON,
    "GET /_rerank/experts": ONE_PERSON,
    "GET /_rerank/related": ONE_PERSON,
    "PUT /_rerank/users/ana/consent": ONE_PERSON,
    "GET /_rerank/users/ana/profiles": ONE_PERSON,
    "PUT /_rerank/users/bo/consent": BACK_ENDS,
    "GET /_rerank/users/bo/consent": BACK_ENDS,
    "GET /_rerank/users/bo/profiles": BACK_ENDS,
    "GET /_rerank/users/bo/profiles/x": BACK_ENDS,
    "PUT /_rerank/users/bo/profiles/x": BACK_ENDS,
    "DELETE /_rerank/users/bo/profiles/x": BACK_ENDS,
    "GET /_rerank/users/ana": {"signed on", "admin"},
    "DELETE /_rerank/users/ana": {"signed on", "admin"},
    "GET /_rerank/users/bo": {"admin"},
    "DELETE /_rerank/users/bo": {"admin"},
    "GET /_rerank/metrics": {"admin"},
    "GET /_rerank/health": ANYONE,
    "GET /_rerank/ready": ANYONE,
    "GET /_rerank/openapi.json": ANYONE,
}


@pytest.fixture
def keyed(start):
    return start(**KEYS, origins=(SITE,))


def token(worker, user="ana", key=API):
    return {"X-Reranker-Token": worker.call("POST", "/_rerank/tokens", {"user": user}, headers=key)["token"]}


def status(worker, route, headers=None, body=None, **options):
    method, path = route.split()
    return worker.client.open(path, method=method, headers=headers, json=body, **options).status_code


def test_each_route_admits_just_those_it_should(keyed):
    callers = {"nobody": {}, "token": token(keyed), "signed on": SIGNED_ON, "api": API, "admin": ADMIN}
    admitted = {
        route: {name for name, headers in callers.items() if status(keyed, route, headers) not in (401, 403)}
        for route in ROUTES
    }
    assert admitted == ROUTES


def test_only_routes_that_hold_no_data_are_open(keyed):
    rules = keyed.app.url_map.iter_rules()
    routes = {f"{method} {rule.rule}" for rule in rules for method in rule.methods - {"HEAD", "OPTIONS"}}
    without_key = {route for route in routes if status(keyed, re.sub("<.*?>", "data", route)) != 401}
    assert {route for route in without_key if not re.match("GET /(_rerank/ui/(?!api)|$)", route)} == {
        f"GET /_rerank/{name}" for name in ("health", "ready", "openapi.json", "tracker.js")
    }


def test_keys_can_be_rotated_without_ending_tokens(keyed, start):
    issued = token(keyed)
    rotated, retired = start(api_key=("newer", "api")), start(api_key=("newer",))
    assert [status(each, "GET /_rerank/experts?q=a", issued) for each in (rotated, retired)] == [200, 401]
    keys = ("api", "older-api", "ap", "apii", "àpi")
    assert [status(keyed, "GET /_rerank/experts?q=a", {"X-Reranker-Key": key}) for key in keys] == [200, 200] + [
        401
    ] * 3


def test_an_expired_or_altered_token_is_refused(keyed, monkeypatch):
    anas, bos = (token(keyed, user)["X-Reranker-Token"] for user in ("ana", "bo"))
    spliced = ".".join([bos.split(".")[0], *anas.split(".")[1:]])
    assert status(keyed, "GET /_rerank/experts?q=a", {"X-Reranker-Token": spliced}) == 401
    later = time.time() + keyed.settings.token_seconds + 2
    monkeypatch.setattr(time, "time", lambda: later)
    assert "expired" in keyed.client.get("/_rerank/experts?q=a", headers={"X-Reranker-Token": anas}).text


def test_a_token_from_the_admin_key_reads_no_history(keyed):
    assert status(keyed, "GET /_rerank/users/ana", token(keyed, key=ADMIN)) == 403


def test_a_token_cannot_act_as_someone_else_or_choose_what_is_searched(keyed):
    ana, bos_search = token(keyed), keyed.call("POST", "/_rerank/search", {"query": "a", "user": "bo"}, headers=API)
    refused = [
        ("POST /_rerank/search", {"query": "a", "user": "bo"}),
        ("POST /_rerank/search", {"query": "a", "index": "other"}),
        ("POST /_rerank/search", {"query": "a", "template": "other"}),
        ("POST /_rerank/search", {"query": "a", "params": {"filter": []}}),
        ("POST /_rerank/search", {"query": "a", "filter": {"match_all": {}}}),
        ("GET /_rerank/experts?q=a&user=bo", None),
        ("GET /_rerank/related?doc=a&user=bo", None),
        ("POST /_rerank/events", [VISIT, VISIT | {"user": "bo"}]),
        ("POST /_rerank/events", VISIT | {"search": bos_search["search_id"]}),
        ("POST /_rerank/events", {"type": "search", "id": bos_search["search_id"], "query": "b"}),
    ]
    assert [status(keyed, route, ana, body) for route, body in refused] == [403] * len(refused)
    assert keyed.stores.journal.of_user("ana") == []


def test_a_browsers_search_ids_are_its_own_but_its_visits_may_name_the_back_ends(keyed):
    searches = [{"type": "search", "id": user, "user": user, "query": f"{user}'s"} for user in ("ana", "bo")]
    keyed.call("POST", "/_rerank/events", searches, headers=API)
    for event in (
        {"type": "search", "id": "bo", "query": "made up"},
        {"type": "visit", "search": "bo", "doc": "d1"},
        {"type": "visit", "search": "ana", "doc": "d2"},
    ):
        keyed.call("POST", "/_rerank/events", event, headers=token(keyed))
    history = History.of(keyed.stores.journal.events())
    assert sorted((each.user, each.query) for each in history.searches) == [
        ("ana", "ana's"),
        ("ana", "made up"),
        ("bo", "bo's"),
    ]
    assert [(visit.user, visit.query) for visit in history.visits] == [("ana", "made up"), ("ana", "ana's")]


def test_a_sign_on_header_counts_only_beside_the_sign_on_key(keyed):
    keyed.call("POST", "/_rerank/events", reading("ana", "d1"), headers=API)
    assert len(keyed.call("GET", "/_rerank/users/ana", headers=SIGNED_ON)["visits"]) == 1
    assert status(keyed, "GET /_rerank/users/ana", {"X-Forwarded-User": "ana"}) == 401
    assert status(keyed, "GET /_rerank/users/ana", SIGNED_ON | API) == 403
    assert status(keyed, "GET /_rerank/users/ana", {"X-Reranker-Key": "signon"}) == 401
    assert status(keyed, "DELETE /_rerank/users/ana", SIGNED_ON | {"Sec-Fetch-Site": "cross-site"}) == 403


def test_without_a_key_only_local_unforwarded_requests_are_answered(start):
    worker, route = start(), "GET /_rerank/users/ana"
    cases = [
        ({}, 200),
        ({"Host": "[::1]:8700"}, 200),
        ({"Host": "localhost:8700", "Origin": "http://localhost:8700"}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"X-Forwarded-For": "127.0.0.1"}, 401),
        ({"Forwarded": "for=127.0.0.1"}, 401),
        ({"Host": "rebound.example"}, 401),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Origin": "http://localhost:3000"}, 403),
    ]
    assert [(headers, status(worker, route, headers)) for headers, _ in cases] == cases
    assert status(worker, route, environ_overrides={"REMOTE_ADDR": "192.0.2.7"}) == 401


def test_a_listed_origin_may_send_a_token_but_no_cookie_or_key(keyed):
    asking = {"Origin": SITE, "Access-Control-Request-Method": "POST"}
    asking["Access-Control-Request-Headers"] = "X-Reranker-Token, X-Reranker-Key"
    preflight = keyed.client.options("/_rerank/events", headers=asking).headers
    assert preflight["Access-Control-Allow-Origin"] == SITE
    assert "X-Reranker-Token" in preflight["Access-Control-Allow-Headers"]
    assert "X-Reranker-Key" not in preflight["Access-Control-Allow-Headers"]
    for headers in token(keyed), {}:  # A page must be able to read a refusal too.
        reply = keyed.client.post("/_rerank/events", json=VISIT, headers={"Origin": SITE} | headers).headers
        assert (reply["Access-Control-Allow-Origin"], reply["Vary"]) == (SITE, "Origin")
        assert "Access-Control-Allow-Credentials" not in (*preflight.keys(), *reply.keys())


def test_other_origins_and_other_paths_are_not_shared(keyed):
    for origin, path in ("https://elsewhere.example", "/_rerank/events"), (SITE, "/_rerank"), (SITE, "/docs/_search"):
        for method in "OPTIONS", "POST":
            reply = keyed.client.open(path, method=method, headers={"Origin": origin})
            assert "Access-Control-Allow-Origin" not in reply.headers


def test_an_explanation_itemises_a_history_only_for_those_who_may_read_it(start):
    worker = start(api_key=("api",), admin_key=("admin",), signon_key=("signon",))
    worker.stores.engine.index({"id": id, "title": "Parental leave"} for id in IDS)
    api, admin = {"X-Reranker-Key": "api"}, {"X-Reranker-Key": "admin"}
    worker.call("POST", "/_rerank/events", [*crowd("d2"), *reading("ana", "d4")], headers=api)
    worker.train()
    worker.call("POST", "/_rerank/events", reading("ana", "d5", minutes=9), headers=api)

    def personal(route, headers, **members):
        asked = {"query": "parental leave", "user": "ana", "explain": True} | members
        explanations = [
            hit["_rerank_explanation"] for hit in worker.call("POST", route, asked, headers=headers)["hits"]
        ]
        return {part["signal"] for each in explanations for part in each["signals"] if part["weight"] == "user"}

    hits, bearer = [{"_id": id} for id in IDS], worker.call("POST", "/_rerank/tokens", {"user": "ana"}, headers=api)
    assert personal("/_rerank", api, hits=hits) == personal("/_rerank/search", api) == {"personal"}
    assert personal("/_rerank/search", {"X-Reranker-Token": bearer["token"]}) == {"personal"}
    for headers in admin, {"X-Reranker-Key": "signon", "X-Forwarded-User": "ana"}:
        assert personal("/_rerank/search", headers) >= {"own_visits", "recent_visits"}
