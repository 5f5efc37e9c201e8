"""Respect for the engine: its boosts, burials and exact matches hold."""

from random import Random

import pytest

from reranker.ranking.exploration import experiment
from reranker.ranking.methods import METHODS
from reranker.ranking.order import rank
from tests.training.support import Learned
from tests.worker import IDS, crowd, reading

MANY = [f"d{number}" for number in range(40)]


@pytest.fixture(scope="module")
def learned():
    return Learned(crowd("d33", people=20, hits=MANY) + crowd("d5", people=8, hits=MANY))


def close_scores(count):
    return [8 - place / 10 for place in range(count)]


def test_a_boost_holds_and_the_rest_are_ranked_as_without_it(learned):
    plain = learned.order(ids=MANY[1:], scores=close_scores(39))
    assert learned.order(ids=MANY, scores=[80_000, *close_scores(39)]) == ["d0", *plain]
    assert plain[0] == "d33"


def test_a_burial_holds(learned):
    assert learned.order(ids=MANY[:34], scores=[*close_scores(33), 0.005])[-1] == "d33"


@pytest.mark.parametrize("method", METHODS)
def test_no_hit_crosses_a_fivefold_gap_and_scores_descend(learned, method):
    chance = Random(0)
    for search in range(40):
        ids, scores, tiers = chance.sample(MANY, 40), [1e6], [0]
        for _ in ids[1:]:
            fall = chance.choice([5, 1_000]) if chance.random() < 0.08 else chance.uniform(1, 1.1)
            scores.append(scores[-1] / fall)
            tiers.append(tiers[-1] + (fall >= 5))
        features = learned.features(ids=ids, scores=scores, user=f"p{search}")
        ranking = rank(features, method)
        assert ranking.scores[ranking.order].tolist() == sorted(ranking.scores, reverse=True)
        for interleave, exploration in (0, 0), (1, 0), (0, 1):
            order, _ = experiment(ranking.order, features, interleave, exploration)
            assert [tiers[hit] for hit in order] == tiers


FILLERS = [{"id": id, "title": f"Canteen menu {id}", "body": "soup"} for id in IDS[2:]]
EXACT = {
    "a title": ("parental leave", {"title": "Parental leave"}, {"title": "Parental leave: the whole policy"}),
    "a full name": ("anna berg", {"title": "Anna Berg, payroll"}, {"title": "Anna Lind"}),
    "an identifier": ("ticket INC-48213", {"title": "Printer", "body": "ticket INC-48213"}, {"title": "Ticket desk"}),
}


@pytest.mark.parametrize(("query", "exact", "popular"), EXACT.values(), ids=EXACT)
def test_an_exact_match_stays_first_until_people_pass_it_over(query, exact, popular):
    documents = [{"id": "d0"} | exact, {"id": "d1"} | popular, *FILLERS]
    before = crowd("d1", people=30, query=query, hits=IDS[1:])

    def first(events, **context):
        return Learned(before + events, documents).order(query, scores=[12, *close_scores(9)], **context)[0]

    assert first([]) == "d0"
    assert first(reading("max", "d1", 100, query)) == "d0"
    assert first(reading("max", "d1", 100, query), user="max") == "d1"
    assert first(crowd("d0", people=4, minutes=100, query=query)) == "d0"
    assert first([event for n in range(4) for event in reading(f"new{n}", "d1", 100 + n, query)]) == "d1"


def test_a_page_added_since_training_keeps_first_place():
    learned = Learned(crowd("d5", people=30), FILLERS)
    assert learned.order(ids=["new", *IDS])[:2] == ["new", "d5"]


def test_a_title_that_many_hits_share_is_no_exact_match():
    learned = Learned(crowd("d5", hits=IDS[1:], query="minutes"), [{"id": id, "title": "Minutes"} for id in IDS])
    assert learned.order("minutes")[0] == "d5"
