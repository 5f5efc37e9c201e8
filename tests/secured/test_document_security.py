"""Two people under the cluster's document-level security. Each team's favourite is strong evidence for "leave"."""

import pytest

from tests.secured.conftest import DOCUMENTS, FAVOURITES, TEAMS

pytestmark = [pytest.mark.needs("security"), pytest.mark.parametrize(("person", "team"), TEAMS.items())]


def visible(team):
    return sorted(document["id"] for document in DOCUMENTS if document["team"] == team)


def test_paging_through_the_proxy_gives_each_their_own_documents_once(site, worker, person, team):
    """Both claim to be one user, so only their credentials keep their pinned orders apart."""
    pages, headers = [], site.headers(person) | {"X-Reranker-User": "shared"}
    for start in range(0, 12, 3):
        body = {"query": {"match": {"title": "leave"}}, "from": start, "size": 3}
        pages.append(worker.call("POST", f"/{site.index}/_search", body, headers=headers))
        for other in TEAMS.keys() - {person}:  # Starts a list of their own in between.
            worker.call("POST", f"/{site.index}/_search", body | {"from": 0}, headers=headers | site.headers(other))
    found = [hit["_id"] for page in pages for hit in page["hits"]["hits"]]
    assert (sorted(found), found[0]) == (visible(team), FAVOURITES[team])
    assert {page["hits"]["total"]["value"] for page in pages} == {10}
    assert {expert["user"] for page in pages for expert in page["reranker"]["experts"]} == {f"{team}-writer"}


@pytest.mark.needs("templates")
def test_searching_adds_no_document_of_the_other_team(site, worker, person, team):
    pages = [
        worker.call(
            "POST",
            "/_rerank/search",
            {"query": "leave", "user": person, "from": start, "size": 3},
            headers=site.headers(person),
        )
        for start in range(0, 12, 3)
    ]
    found = [hit["_id"] for page in pages for hit in page["hits"]]
    assert (sorted(found), found[0], pages[0]["total"]) == (visible(team), FAVOURITES[team], 10)


@pytest.mark.needs("templates")
def test_experts_come_from_the_documents_that_the_asker_can_see(site, worker, person, team):
    people = worker.call("GET", "/_rerank/experts?q=leave", headers=site.headers(person))
    assert [expert["user"] for expert in people["experts"]] == [f"{team}-writer"]


def test_related_documents_are_the_askers_own(site, worker, person, team):
    [other] = {*TEAMS.values()} - {team}
    related = worker.call("GET", f"/_rerank/related?doc={team}0&size=20", headers=site.headers(person))["hits"]
    assert {hit["_source"]["team"] for hit in related} == {team}
    assert worker.client.get(f"/_rerank/related?doc={other}0", headers=site.headers(person)).status_code == 404
