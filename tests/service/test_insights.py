from datetime import UTC, datetime, timedelta

import pytest

from reranker.ranking.relevance import RelevanceModel
from reranker.service.feedback import insights
from reranker.service.feedback.insights import Fruitless

PEOPLE = "ana", "bo", "cy"


@pytest.fixture
def worker(start):
    return start()


def asked(user, query, seconds=0, days_ago=0.5, dwell=None, **more):
    """A search, and with `dwell` a visit from it."""
    time = (datetime.now(UTC) - timedelta(days=days_ago, seconds=-seconds)).isoformat()
    search = {"type": "search", "id": f"{user} {query} {time}", "time": time, "user": user, "query": query, **more}
    visit = {"type": "visit", "time": time, "search": search["id"], "doc": "d1", "dwell": dwell}
    return [search, visit] if dwell else [search]


def found(worker, *searches):
    worker.report(*(event for events in searches for event in events))
    return insights.insights(worker.stores, RelevanceModel())


def test_a_query_is_fruitless_if_several_people_asked_and_few_were_helped(worker):
    searches = [
        *(asked(user, wording, dwell=2) for user, wording in zip(PEOPLE, ["Bikes", "bikes ", "BIKES"], strict=True)),
        *(asked(user, "leave", 100, dwell=90) for user in PEOPLE),
        *(asked(user, "parking", 200, dwell=90 if user == "ana" else None) for user in PEOPLE),
        *(asked(user, "my diagnosis", 300 + 60 * turn) for turn in range(3) for user in PEOPLE[:2]),
    ]
    assert found(worker, *searches).fruitless == [Fruitless("bikes", 3, 0), Fruitless("parking", 3, 1)]


def test_keystrokes_and_typing_slips_are_not_queries(worker):
    typing = {"b": 0, "bi": 5, "bil": 5.3, "bik": 6, "bikes": 7}
    searches = [asked(user, query, seconds) for user in PEOPLE for query, seconds in typing.items()]
    assert found(worker, *searches).fruitless == [Fruitless("bikes", 3, 0)]


def test_old_synthetic_anonymous_and_opted_out_searches_do_not_make_up_the_numbers(worker):
    others = asked("old", "bikes", days_ago=40), asked("load", "bikes", synthetic=True), asked(None, "bikes")
    assert found(worker, *others, *(asked(user, "bikes") for user in PEOPLE)).fruitless == [Fruitless("bikes", 3, 0)]
    worker.call("PUT", "/_rerank/users/cy/consent", {"opted_out": True})
    assert insights.insights(worker.stores, RelevanceModel()).fruitless == []


def test_a_busy_journal_is_read_over_a_shorter_period(worker, monkeypatch):
    monkeypatch.setattr(insights, "MOST_EVENTS", 2)
    week = found(worker, asked("ana", "a", days_ago=20), asked("ana", "b", days_ago=3), asked("ana", "c"))
    assert (week.days, week.complete, week.searches) == (7, True, 2)
    day = found(worker, *(asked(user, "d") for user in PEOPLE))
    assert (day.days, day.complete) == (1, False)
