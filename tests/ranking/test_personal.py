"""The user and task weights: taste, groups, fields and ratings."""

from functools import partial
from random import Random

import numpy as np
import pytest

from reranker.ranking.signals import SIGNALS
from tests.ranking.departments import DEPARTMENTS, Company
from tests.training.support import Learned
from tests.worker import IDS, at, crowd, reading


@pytest.fixture(scope="module")
def company():
    return Company(0)


@pytest.fixture(scope="module")
def events(company):
    return company.events()


@pytest.fixture(scope="module")
def learned(company, events):
    return Learned(events, company.documents)


def signal(features, name):
    return features.signals[:, SIGNALS[name].column]


@pytest.mark.parametrize("seed", range(3))
def test_peoples_own_departments_documents_rise_without_groups(seed):
    company = Company(seed)
    learned = Learned(company.events(with_groups=False), company.documents)
    for name in DEPARTMENTS:
        assert np.mean([company.share(partial(learned.order, user=f"{name}{n}"), name) for n in range(15)]) > 0.85


@pytest.mark.parametrize("name", DEPARTMENTS)
def test_a_new_hire_starts_with_their_groups_order(company, learned, name):
    assert company.share(partial(learned.order, user="new", groups=[name, "unheard of"]), name) > 0.85
    assert company.share(partial(learned.order, user="new"), name) < 0.7


def test_a_new_hire_moves_to_their_own_order(start, company, events):
    worker = start()
    worker.stores.engine.index(company.documents)
    worker.report(*events)
    worker.train()
    order = partial(worker.order, user="new", groups=["sales"], log=False)
    before = company.share(order, "lab")
    own = [f"lab-{query}-{n}" for query in company.hits for n in range(8)]
    worker.report(*(event for day, doc in enumerate(own) for event in company.read("new", doc, day / 2, ["sales"])))
    worker.train()
    assert before < 0.15 < 0.7 < company.share(order, "lab")


@pytest.mark.parametrize(("signals", "direction"), [({"dwell": 60}, 1), ({"rating": 2}, -1)])
def test_a_fresh_visit_moves_a_persons_taste_at_once(start, company, signals, direction):
    worker = start()
    worker.stores.engine.index(company.documents)
    worker.report(*Company(0).events(with_groups=False, people=6))
    worker.train()
    worker.report({"type": "visit", "user": "new", "doc": "lab-report-0"} | signals)
    shares = [company.share(partial(worker.order, user=user, log=False), "lab") for user in (None, "new")]
    assert direction * (shares[1] - shares[0]) > 0.15


def test_a_group_teaches_nothing_under_three_people_and_names_no_document_that_fewer_read():
    def group_signals(*readers):
        events = [e | {"groups": ["board"]} for user, doc in readers for e in reading(user, doc)]
        documents = [{"id": id, "body": "even" if n % 2 else "odd", "type": str(n % 2)} for n, id in enumerate(IDS)]
        features = Learned(crowd("d1") + events, documents).features(user="new", groups=["board"])
        return {name: signal(features, name) for name in ("group_visits", "group_taste", "group_fields")}

    two = [("ana", "d5"), ("bo", "d5"), ("ana", "d7"), ("bo", "d7"), (None, "d5")]
    assert not any(values.any() for values in group_signals(*two).values())
    three = group_signals(*two, ("cy", "d5"))
    assert np.flatnonzero(three["group_visits"]).tolist() == [5]
    assert three["group_taste"].any()


def test_reading_like_a_department_does_not_lend_ones_own_page_its_taste(company, events):
    page = {"id": "max-policy-0", "title": "policy of mine", "body": "unrelated"}
    copied = [id for ids in company.hits.values() for id in ids if id.startswith("sales")]
    steering = [
        e for n, doc in enumerate(copied) for each in (doc, page["id"]) for e in company.read("max", each, n / 2)
    ]
    learned = Learned(events + steering, [*company.documents, page])
    ids = [*company.hits["policy"][:12], page["id"], *company.hits["policy"][12:]]
    features = learned.features("policy", ids, user="sales0")
    assert signal(features, "own_neighbours")[12] == signal(features, "own_covisits")[12] == 0
    assert signal(features, "own_taste")[12] < 0.1 < 0.5 < signal(features, "own_taste").max()


@pytest.mark.parametrize(
    ("field", "kind", "values"),
    [
        ("type", "category", ["memo", "form"]),
        ("views", "number", [3, 1e9]),
        ("date", "date", ["2019-05-01", "2026-01-01"]),
    ],
)
@pytest.mark.parametrize("owner", ["everyone", "user", "groups", "task"])
def test_a_liking_for_a_fields_value_carries_over_to_unread_documents(field, kind, values, owner):
    chance, events = Random(0), []
    documents = [{"id": f"d{n}", field: values[n % 2]} for n in range(400)]
    for n in range(120):
        side = 1 if owner == "everyone" else n % 2
        hits = [f"d{number}" for number in chance.sample(range(300), 10)]
        liked = [id for id in hits if int(id[1:]) % 2 == side] or hits
        search, visit = reading(
            f"side{side}" if owner == "user" else f"p{n}", chance.choice(liked), 60 * n, f"q{n}", hits=hits
        )
        events += [
            search | {"groups": {"groups": [f"side{side}"]}, "task": {"task": f"side{side}"}}.get(owner, {}),
            visit,
        ]
    learned, unread = Learned(events, documents, metadata={field: kind}), [f"d{n}" for n in range(300, 306)]
    for side in (1,) if owner == "everyone" else (0, 1):
        context = {} if owner == "everyone" else {owner: [f"side{side}"] if owner == "groups" else f"side{side}"}
        assert [int(id[1:]) % 2 for id in learned.order("anything", unread, **context)[:3]] == [side] * 3


def visit(minutes, **signals):
    return {"type": "visit", "time": at(minutes), "user": "ana", "query": "parental leave", "doc": "d4"} | signals


def test_a_poor_rating_lowers_a_document_before_and_after_training_and_says_so(worker):
    worker.report(*crowd("d1"))
    worker.train()
    before = worker.order(user="ana", log=False).index("d4")
    worker.report(visit(30, rating=3, dwell=60))
    for _ in "fresh", "trained":
        hits = worker.rerank(user="ana", log=False, explain=True)["hits"]
        place = [hit["_id"] for hit in hits].index("d4")
        reasons = [part["reason"] for part in hits[place]["_rerank_explanation"]["signals"]]
        assert place > before
        assert "You did not find it useful before" in reasons
        assert not any("helped" in reason or "found it useful" in reason for reason in reasons)
        worker.train()


def test_a_persons_own_rating_wins_over_what_they_think_of_its_twins(worker):
    twins = [{"id": id, "title": "Leave form", "body": "apply here", "type": "form"} for id in IDS[3:]]
    worker.stores.engine.index([*twins, *({"id": id, "body": "canteen menu", "type": "menu"} for id in IDS[:3])])
    worker.report(*crowd("d1"), visit(30, rating=10), *(visit(31, doc=id, rating=1) for id in IDS[5:]))
    for _ in "fresh", "trained":
        hits = worker.rerank("forms", user="ana", log=False, explain=True)["hits"]
        own = {hit["_id"]: hit["_rerank_explanation"]["weights"]["user"] for hit in hits}
        assert own["d4"] > 0 > own["d5"]
        worker.train()


@pytest.mark.parametrize("trained_between", [False, True])
def test_a_rating_stands_after_a_glance(worker, trained_between):
    worker.report(*crowd("d1"), visit(30, rating=10))
    if trained_between:
        worker.train()
    before = worker.scores(user="ana")
    worker.report(visit(40, dwell=1))
    assert worker.scores(user="ana") == before
    worker.train()
    assert "d4" in worker.order(user="ana", log=False)[:2]


def test_a_rating_given_after_training_acts_at_once(worker):
    worker.report(*crowd("d1"), visit(30, id="v", dwell=60))
    worker.train()
    before = worker.order(user="ana", log=False).index("d4")
    worker.report(visit(30, id="v", rating=1))
    assert worker.order(user="ana", log=False).index("d4") > before
