import sqlite3
from collections import Counter
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from reranker.core.events import Feedback, Search, Visit
from reranker.demo.intranet import DOCUMENTS, HABITS, PEOPLE, SHOWCASE_PEOPLE, SHOWCASE_QUERY, TASKS
from reranker.demo.simulation import DAYS, SHOWN, Simulation

NOW = datetime(2026, 3, 4, 0, 5, tzinfo=UTC)
NEEDS = [*HABITS.everyday, *(need for needs in HABITS.needs.values() for need in needs)]


def simulate(search):
    in_the_engines_order = Simulation(search, lambda asked: {"shown": asked["hits"][:SHOWN]}, seed=DAYS)
    return list(in_the_engines_order.events(NOW, range(DAYS, 0, -1)))


@pytest.fixture(scope="module")
def search():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE docs USING fts5(id UNINDEXED, title, body, tokenize = porter)")
    database.executemany("INSERT INTO docs VALUES (:id, :title, :body)", DOCUMENTS)
    best_first = "SELECT id, -rank FROM docs(?) ORDER BY rank"
    yield lambda query: database.execute(best_first, [" OR ".join(query.split())]).fetchall()
    database.close()


@pytest.fixture(scope="module")
def events(search):
    return msgspec.convert(simulate(search), list[Feedback])


def test_the_data_files_agree_with_each_other():
    ids = [document["id"] for document in DOCUMENTS]
    assert len(set(ids)) == len(ids)
    assert {doc for need in NEEDS for doc in need.useful} <= set(ids)
    assert {document["author"] for document in DOCUMENTS} == set(PEOPLE) == set(HABITS.workload)
    assert set(TASKS) == set(HABITS.needs)


def test_every_wording_can_find_something_useful(search):
    assert [query for need in NEEDS for query in need.queries if not dict(search(query)).keys() & need.useful] == []


def test_the_history_is_the_same_every_time(search):
    assert simulate(search) == simulate(search)


def test_events_are_in_order_and_each_visit_follows_a_search_that_showed_it(events):
    times = [event.time for event in events]
    assert times == sorted(times)
    assert NOW - timedelta(days=DAYS) < times[0] < times[-1] < NOW
    assert len({event.id for event in events}) == len(events)
    searches = {}
    for event in events:
        if isinstance(event, Search):
            searches[event.id] = event
        else:
            assert event.doc in searches[event.search].shown
            assert event.user == searches[event.search].user


def test_the_showcase_query_leads_its_two_people_to_different_documents(events):
    asked = {event.id for event in events if event.query == SHOWCASE_QUERY}
    favourites = []
    for person in SHOWCASE_PEOPLE:
        dwell = Counter()
        for event in events:
            if isinstance(event, Visit) and event.user == person and event.search in asked:
                dwell[event.doc] += event.dwell
        favourites.append({doc for doc, _ in dwell.most_common(2)})
    assert favourites == [{"release-checklist", "release-train"}, {"payment-run", "payment-holds"}]
