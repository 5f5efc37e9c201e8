"""Nobody steers other people's results alone, and sites that know little about their people still learn."""

import pytest

from reranker.core.events import Consent, Search, Visit
from reranker.core.history import History
from reranker.service.feedback.importing import import_events
from tests.service.test_experts import PAGES, documents, read
from tests.training.support import Learned, dataset_of, history_of, log_of
from tests.worker import IDS, START, at, crowd, reading

WORDINGS = "expenses", "expenses expenses", "my expenses"


@pytest.fixture(params=[{}, {"experts": "everyone"}], ids=["default", "everyone"])
def worker(request, start):
    """Three colleagues have read about travel. Everyone has volunteered."""
    worker = start(api_key=("api",), **request.param)
    worker.client.environ_base["HTTP_X_RERANKER_KEY"] = "api"
    worker.stores.engine.index(documents())
    import_events(worker.stores, [Consent(user=user, volunteer=True) for user in ("ana", "bo", "cy", "max")])
    worker.report(*(event for user in ("ana", "bo", "cy") for event in read(user, PAGES["travel"][:3], "expenses")))
    return worker


def claim(worker, user, visits):
    """Report visits from a browser."""
    token = worker.call("POST", "/_rerank/tokens", {"user": user})["token"]
    events = [{"type": "visit", "rating": 10} | visit for visit in visits]
    worker.call("POST", "/_rerank/events", events, headers={"X-Reranker-Token": token})


def found(worker):
    worker.train()
    reply = worker.call("POST", "/_rerank/search", {"query": "expenses", "user": "di", "size": 50, "log": False})
    return [hit["_id"] for hit in reply["hits"]], [expert["user"] for expert in reply["experts"]]


def test_adding_a_page_that_the_text_does_not_match_takes_three_people(worker):
    claim(worker, "max", [{"query": query, "doc": "network0"} for query in WORDINGS])
    for user in "ana", "bo":
        worker.report(*(e for n, query in enumerate(WORDINGS) for e in read(user, ["network0"], query, n, rating=10)))
    worker.report(*(e for n in range(30) for e in read(None, ["network1"], "expenses", n, rating=10)))
    assert not {"network0", "network1"} & set(found(worker)[0])
    worker.report(*read("cy", ["network0"], "expenses", rating=10))
    assert "network0" in found(worker)[0]


def test_invented_visits_name_nobody_and_visits_from_a_search_of_ours_do(worker):
    hits, experts = found(worker)
    pages = [*PAGES["travel"][3:], *PAGES["network"][:16]]
    claim(worker, "max", [{"query": "expenses", "doc": page} for page in pages])
    after, experts_after = found(worker)
    assert (set(after[:3]), experts_after) == (set(hits[:3]), experts)

    search = worker.call("POST", "/_rerank/search", {"query": "expenses", "user": "max"})
    claim(worker, "max", [{"search": search["search_id"], "doc": hit["_id"]} for hit in search["hits"][:2]])
    assert "max" in found(worker)[1]


def changed(events, search=None, visit=None):
    return [event | ((search if event["type"] == "search" else visit) or {}) for event in events]


CLAIMED = {"self_reported": True}


@pytest.mark.parametrize(
    ("search", "visit", "vote"),
    [
        (CLAIMED, {}, 1),
        ({}, CLAIMED, 1),
        ({"hits": []}, CLAIMED, 1),
        ({"hits": [["documents", "d1"]], "shown": []}, CLAIMED, 1),
        (CLAIMED, CLAIMED, 0.1),
        ({"hits": ["d0"], "arm": "reranked"}, CLAIMED, 0.1),
        ({"hits": [], "arm": "reranked"}, CLAIMED, 0.1),
        ({"user": "bo"}, CLAIMED | {"user": "max"}, 0.1),
        ({}, CLAIMED | {"collection": "other"}, 0.1),
        ({}, CLAIMED | {"search": "unknown", "user": "max"}, 0.1),
    ],
)
def test_a_browsers_visit_counts_for_others_if_that_person_was_offered_the_document(search, visit, vote):
    dataset = dataset_of(crowd("d5") + changed(reading("max", "d1", 60), search, visit))
    assert (dataset.visits.votes[-1], dataset.visits.own_votes[-1]) == pytest.approx((vote, 1))


def test_an_old_search_still_vouches_for_what_it_offered(monkeypatch):
    monkeypatch.setattr("reranker.training.log.WHOLE_SEARCHES", 1)
    hits = [f"d{n}" for n in range(50)]
    events = [Visit(time=START, id=doc, search="s", doc=doc, self_reported=True) for doc in ("d1", "d40", "added")]
    events.append(Search(time=START, id="s", query="q", hits=hits, shown=["d40", "d1", "added"], arm="reranked"))
    log = log_of([history_of(reading("bo", "d1", 10**6)), History.of(events)])
    assert {log.docs[doc] for doc in log.visits.doc[log.visits.vouched & (log.visits.user < 0)]} == {
        "documents/d1",
        "documents/d40",
    }


def test_rewording_adds_no_vote_and_unchecked_visits_take_none_away():
    unchecked = [{"type": "visit", "time": at(100 + n), "user": "p0", "doc": "d5"} | CLAIMED for n in range(20)]
    reworded = [event for n, query in enumerate(WORDINGS) for event in reading("p1", "d5", 50 + n, query)]
    dataset = dataset_of(crowd("d5", query="expenses") + unchecked + reworded)
    assert dataset.visits.votes.sum() == pytest.approx(6)
    assert dataset.visits.query_votes[dataset.visits.user == 1].sum() == pytest.approx(1)


def test_a_site_whose_tracker_reports_every_search_learns_as_any_other():
    events = crowd("d5") + crowd("d6", people=2)
    assert Learned(changed(events, CLAIMED, CLAIMED)).scores() == Learned(events).scores()


@pytest.mark.parametrize(("client", "votes"), [(None, 4), ("{n}", 16), ("one", 1)])
def test_a_site_without_user_ids_learns_what_is_popular(client, votes):
    events = [
        event for n in range(16) for event in changed(reading(None, "d5", n), {"client": client and client.format(n=n)})
    ]
    assert dataset_of(events).visits.votes.sum() == pytest.approx(votes)
    assert Learned(events).order().index("d5") < IDS.index("d5")
