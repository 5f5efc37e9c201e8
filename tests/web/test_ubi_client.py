"""UBI's JavaScript collector, by the requests that its `trackQuery` and `trackEvent` make."""

from datetime import UTC, datetime

from reranker.core.history import History

ORIGIN = "https://shop.example.org"


def test_the_collector_needs_only_its_base_url_and_a_token(start):
    worker, key = start(api_key=("secret",), origins=(ORIGIN,)), {"X-Reranker-Key": "secret"}
    token = worker.call("POST", "/_rerank/tokens", {"user": "ana"}, headers=key)["token"]
    common = {"application": "shop", "client_id": "c1", "query_id": "q1", "message_type": "INFO", "message": ""}
    common["timestamp"] = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    query = common | {"user_query": "parental leave", "object_id_field": "_id", "query_attributes": {}}
    clicked = {"object": {"object_id": "d4", "object_id_field": "_id", "description": None}}
    click = common | {"action_name": "click", "session_id": "s1", "user_id": "", "event_attributes": clicked}

    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "content-type,x-reranker-token",
    }
    for path, record in ("/_rerank/ubi_queries", query), ("/_rerank/ubi_events", click):
        allowed = worker.client.options(path, headers={"Origin": ORIGIN, **asking}).headers
        assert allowed["Access-Control-Allow-Origin"] == ORIGIN
        assert worker.client.post(path, json=[record], headers={"Origin": ORIGIN}).status_code == 401
        worker.call("POST", path, [record], headers={"Origin": ORIGIN, "X-Reranker-Token": token})

    [visit] = History.of(worker.stores.journal.events()).visits
    assert (visit.user, visit.query, visit.doc) == ("ana", "parental leave", "d4")
