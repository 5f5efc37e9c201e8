"""Two people with different permission filters see only their own documents, and experts drawn from them."""

import json
import re
from urllib.parse import urlencode

import pytest

import es_setup
from tests.worker import reading

TEAMS = "red", "blue"
API = {"X-Reranker-Key": "api"}
DOCS = [f"{team}-doc-{number}" for number in range(10) for team in TEAMS]


@pytest.fixture(params=["embedded", "cluster"])
def engine_settings(request):
    if request.param == "embedded":
        yield {}
        return
    url, connection, name = map(request.getfixturevalue, ("cluster_url", "connection", "index_name"))
    connection.call("PUT", f"/_scripts/{name}", {"script": {"lang": "mustache", "source": es_setup.search_template()}})
    properties = {"team": {"type": "keyword"}, "title": {"type": "text"}, "body": {"type": "text"}}
    connection.call("PUT", f"/{name}", {"mappings": {"properties": properties}})
    yield {"cluster_url": (url,), "index": name, "template": name, "search_auth": "browser:secret"}
    connection.call("DELETE", f"/_scripts/{name}")


@pytest.fixture
def worker(engine_settings, start):
    """Each team's documents are a subject, which its reader has read. The askers and a third have read both."""
    worker = start(api_key=("api",), signon_key=("signon",), experts="everyone", **engine_settings)
    worker.client.environ_base["HTTP_X_RERANKER_KEY"] = "api"
    documents = [(doc, doc.partition("-")[0]) for doc in DOCS]
    worker.stores.engine.index(
        {"id": doc, "title": "Parental leave", "body": f"Leave, in {team}", "team": team, "author": f"{team}-author"}
        for doc, team in documents
    )
    for minute, (doc, team) in enumerate(documents):
        for user in f"{team}-reader", "ana", "bo", "cy":
            for query in "parental leave", "time off":  # The second matches nothing, so documents are recalled for it.
                worker.report(*reading(user, doc, minute, query, hits=DOCS))
    worker.train()
    for user in "ana", "bo":
        worker.call("PUT", f"/_rerank/users/{user}/profiles/p", {"description": "leave", "default": True})
    return worker


def seen(reply):
    """The kinds of thing that a reply names, such as red-doc and blue-reader."""
    return set(re.findall(r"(?:red|blue)-(?:doc|reader|author)", json.dumps(reply)))


@pytest.mark.parametrize("caller", ["token", "sign-on", "back end"])
def test_each_person_sees_only_their_own_through_every_route(worker, caller):
    for user, team, other in ("ana", *TEAMS), ("bo", *reversed(TEAMS)):
        permitted = {"term": {"team": team}}
        token = worker.call("POST", "/_rerank/tokens", {"user": user, "filter": permitted})["token"]
        signed_on = {"X-Reranker-Key": "signon", "X-Forwarded-User": user, "X-Reranker-Filter": json.dumps(permitted)}
        headers = {"token": {"X-Reranker-Token": token}, "sign-on": signed_on, "back end": API}[caller]
        own = {"user": user, "filter": permitted} if caller == "back end" else {}
        walk_the_routes(worker, headers, own, team, other)


def walk_the_routes(worker, headers, own, team, other):
    def get(path, **parameters):
        parameters |= own and own | {"filter": json.dumps(own["filter"])}
        return worker.client.get(f"/_rerank/{path}?{urlencode(parameters)}", headers=headers)

    def search(**members):
        return worker.call("POST", "/_rerank/search", {"query": "leave"} | members | own, headers=headers)

    docs, people = {f"{team}-doc"}, {f"{team}-reader", f"{team}-author"}
    assert search()["total"] == 10
    for members in {}, {"explain": True}, {"size": 2}, {"size": 2, "from": 2}:
        assert seen(search(**members)) == docs | people
    for members in {"query": "time off"}, {"method": "thesis"}, {"method": "fusion"}, {"sort": "date"}:
        assert seen(search(**members)) <= docs | people
    assert seen(get("experts", q="leave").json) == people
    assert seen(get("experts", q="leave", method="thesis").json) == {f"{team}-reader"}
    assert seen(get("experts", q="time off").json) == set()
    assert seen(get("related", doc=f"{team}-doc-0").json) == docs | {f"{team}-author"}
    assert get("related", doc=f"{other}-doc-0").json == get("related", doc="missing").json
    if not own:
        assert seen(get("ui/api/engine-order", q="leave").json) == docs | {f"{team}-author"}
        assert [get("ui/api/document", doc=f"{each}-doc-0").status_code for each in (team, other)] == [200, 404]


@pytest.mark.parametrize("engine_settings", ["cluster"], indirect=True)
def test_the_proxy_shows_what_the_request_permits_and_admits_no_browser(worker):
    path = f"/{worker.settings.index}/_search"
    for user, team in zip(("ana", "bo"), TEAMS, strict=True):
        query = {"bool": {"must": {"match": {"title": "leave"}}, "filter": {"term": {"team": team}}}}
        for page in {"size": 2}, {"size": 2, "from": 2}:
            reply = worker.call("POST", path, {"query": query} | page, headers={"X-Reranker-User": user})
            assert seen(reply) == {f"{team}-{kind}" for kind in ("doc", "reader", "author")}
    token = worker.call("POST", "/_rerank/tokens", {"user": "ana", "filter": {"match_all": {}}})["token"]
    for headers in {"X-Reranker-Token": token}, {"X-Reranker-Key": "signon", "X-Forwarded-User": "ana"}:
        assert [worker.client.get(each, headers=headers).status_code for each in (path, "/")] == [403, 403]


def test_a_browser_is_refused_a_cluster_without_a_filter_and_a_search_credential(start, cluster_url):
    for settings, filter, cause in ({}, {"match_all": {}}, "SEARCH_AUTH"), ({"search_auth": "a:b"}, None, "filter"):
        worker = start(cluster_url=(cluster_url,), cluster_auth="service:secret", **settings)
        token = worker.call("POST", "/_rerank/tokens", {"user": "ana", "filter": filter})["token"]
        reply = worker.client.get("/_rerank/experts?q=a", headers={"X-Reranker-Token": token})
        assert (reply.status_code, cause in reply.text) == (403, True)
