import pytest

from tests.worker import at

DOCUMENTS = [
    {"id": "leave", "title": "Parental leave policy", "body": "leave for new parents", "type": "policy", "team": "all"},
    {"id": "form", "title": "Parental leave form", "body": "apply for leave", "type": "form", "team": "all"},
    {"id": "secret", "title": "Parental leave disputes", "body": "leave cases", "type": "policy", "team": "legal"},
    {"id": "payroll", "title": "Payroll calendar", "body": "salary dates", "type": "policy", "team": "all"},
    {"id": "claim", "title": "Salary advance", "body": "salary dates", "type": "form", "team": "all"},
]


def read_in_turn(worker, users, *docs):
    visits = [{"type": "visit", "time": at(step), "doc": doc} for step, doc in enumerate(docs)]
    worker.report(*(visit | {"user": user} for user in users for visit in visits))


@pytest.fixture
def trained(worker):
    worker.stores.engine.index(DOCUMENTS)
    for after in "payroll", "form", "secret":
        read_in_turn(worker, [f"{after}{n}" for n in range(3)], "leave", after)
    worker.train()
    return worker


def related(worker, **parameters):
    hits = worker.call("GET", "/_rerank/related", query_string={"doc": "leave"} | parameters)["hits"]
    return {hit["_id"]: hit["_engines"] for hit in hits}


def test_each_document_says_which_engines_proposed_it(trained):
    found = related(trained, filter='{"term": {"team": "all"}}')
    assert list(found.items()) == [("form", ["content", "clickstream"]), ("payroll", ["clickstream"])]


def test_suggesting_a_document_by_reading_it_takes_three_people(trained):
    for users in ["max"], ["mo"], ["mel"]:
        assert "claim" not in related(trained)
        read_in_turn(trained, users, "leave", "claim")
        trained.train()
    assert "clickstream" in related(trained)["claim"]


def test_a_document_added_a_moment_ago_has_neighbours(trained):
    trained.stores.engine.index([{"id": "new", "title": "Salary dates", "body": "payroll"}])
    assert set(related(trained, doc="new")) == {"payroll", "claim"}


def test_a_saved_profile_brings_in_the_knowledge_engine_and_shapes_searches(trained):
    profile = {"description": "salary dates", "wanted": {"type": "form"}, "default": True}
    trained.call("PUT", "/_rerank/users/ana/profiles/pay", profile)
    found = related(trained, user="ana")
    assert (found["claim"], found["payroll"]) == (["knowledge"], ["clickstream", "knowledge"])
    for method in "auto", "knowledge":
        assert trained.order("anything", ["payroll", "claim"], user="ana", method=method) == ["claim", "payroll"]
    assert trained.order("anything", ["payroll", "claim"], user="eve") == ["payroll", "claim"]


def test_clickstream_and_fusion_follow_the_persons_sitting(trained):
    trained.report({"type": "visit", "user": "ana", "doc": "leave"})
    assert trained.order("x", ["claim", "payroll"], user="ana", method="clickstream") == ["payroll", "claim"]
    assert trained.order("x", ["claim", "payroll", "form"], user="ana", method="fusion") == ["form", "payroll", "claim"]
