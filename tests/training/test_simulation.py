"""Whole loops of serving, clicking and training, on simulated people whose true tastes are known."""

from random import Random

import numpy as np
import pytest

from reranker.core.settings import Settings
from reranker.ranking.exploration import experiment
from reranker.ranking.interleaving import team_draft
from reranker.ranking.metrics import ndcg
from reranker.ranking.order import rank
from reranker.service.reports.experiment import interleaving_of
from reranker.service.reports.outcomes import outcomes_of
from tests.training.support import Learned, history_of
from tests.worker import at

EXPLORATION = Settings().exploration
QUERIES = [f"topic{number}" for number in range(8)]


class World:
    """The engine knows a little of each document's worth. People look less far down, and stay on what is good."""

    def __init__(self, seed):
        self.chance = Random(seed)
        self.worth, self.hits = {}, {}
        for query in QUERIES:
            docs = {f"{query}-{number}": float(number < 5) for number in range(30)}
            self.worth |= docs
            self.hits[query] = sorted(docs, key=lambda doc: self.chance.gauss(-docs[doc], 1.2))
        self.searches = 0

    def visits(self, shown):
        for position, doc in enumerate(shown[:10], start=1):
            if self.chance.random() < position**-0.8 * (0.1 + 0.8 * self.worth[doc]):
                yield {"type": "visit", "doc": doc, "dwell": self.chance.expovariate(1 / (5 + 60 * self.worth[doc]))}

    def log(self, query, shown, visits, **members):
        self.searches += 1
        id, time, hits = str(self.searches), at(self.searches), self.hits[query]
        search = {"type": "search", "id": id, "time": time, "user": f"p{self.searches}", "query": query, "hits": hits}
        return [search | {"shown": shown} | members, *(visit | {"search": id, "time": time} for visit in visits)]

    def junk(self, number, opened, signals=None, **source):
        """A search for a query and documents that nobody else has met, and a visit to the hit at one place."""
        hits = [f"junk{number}-{place}" for place in range(10)]
        visit = {"type": "visit", "doc": hits[opened], **(signals or {})}
        search, visit = self.log(QUERIES[0], hits, [visit], hits=hits, **source)
        return [search | {"query": f"junk{number}"}, visit]

    def quality(self, order):
        gains = [np.array([self.worth[doc] for doc in order(query)]) for query in QUERIES]
        return np.mean([ndcg(each, each) for each in gains])


@pytest.mark.parametrize("seed", range(5))
def test_quality_rises_and_stays_up_and_a_good_newcomer_reaches_the_first_page(seed):
    world, events, learned = World(seed), [], None

    def order(query, user=None):
        hits = world.hits[query]
        if not learned:
            return hits
        features = learned.features(query, hits, user=user)
        ranked = rank(features, "auto").order
        return [hits[hit] for hit in (experiment(ranked, features, 0, EXPLORATION)[0] if user else ranked)]

    qualities = [world.quality(order)]
    for round in range(1, 26):  # Exploration is a lottery. The median wait is a round or two.
        if round == 3:
            world.worth["new"] = 1.0
            world.hits[QUERIES[0]] = [*world.hits[QUERIES[0]][:15], "new", *world.hits[QUERIES[0]][15:]]
        for number in range(300):
            query = QUERIES[0] if round >= 3 and number % 8 else world.chance.choice(QUERIES)
            user = f"p{world.chance.randrange(300)}"
            shown = order(query, user)[:10]
            events += world.log(query, shown, world.visits(shown), user=user)
        learned = Learned(events)
        qualities.append(world.quality(order))
        if round > 3 and "new" in order(QUERIES[0])[:10]:
            break
    assert min(qualities[1:]) > qualities[0] + 0.1
    assert qualities[-1] > max(qualities) - 0.03
    assert "new" in order(QUERIES[0])[:10]


@pytest.mark.parametrize("seed", range(3))
def test_random_feedback_leaves_quality_at_the_engines(seed):
    world, events = World(seed), []
    for _ in range(600):
        query = world.chance.choice(QUERIES)
        shown = world.hits[query][:20]
        events += world.log(query, shown, [{"type": "visit", "doc": world.chance.choice(shown), "dwell": 40}])
    learned = Learned(events)
    assert world.quality(lambda query: learned.order(query, world.hits[query])) >= world.quality(world.hits.get) - 0.01


def test_visits_joined_to_the_wrong_searches_leave_the_engines_order():
    world, events = World(0), []
    popular = [doc for query in QUERIES for doc in world.hits[query][-2:]]
    for _ in range(1_500):
        query = world.chance.choice(QUERIES)
        events += world.log(query, [], [{"type": "visit", "doc": world.chance.choice(popular)}])
    learned = Learned(events)
    assert all(learned.order(query, world.hits[query]) == world.hits[query] for query in QUERIES)


def test_where_the_blend_does_no_good_the_engines_order_stands_for_everyone(start):
    """Everyone opens the first hit, and also a document that nobody will open again: evidence only misleads."""
    world, events, worker = World(0), [], start()
    for query in QUERIES:
        for doc in world.hits[query][1:]:
            events += world.log(
                query, world.hits[query][:20], [{"type": "visit", "doc": world.hits[query][0], "rating": 2}]
            )
            events += [
                {"type": "visit", "time": at(0), "user": f"{doc}{n}", "query": query, "doc": doc} for n in range(3)
            ]
    worker.stores.engine.index([{"id": doc, "title": "page"} for doc in world.worth])
    worker.report(*events)
    assert worker.train().report.check.blend == "engine"
    for query in QUERIES:
        assert all(worker.order(query, world.hits[query], user=f"p{n}") == world.hits[query] for n in range(10))
        assert worker.call("POST", "/_rerank/search", {"query": query})["hits"] == []


@pytest.fixture(scope="module")
def honest():
    world, events = World(0), []
    for _ in range(500):
        query = world.chance.choice(QUERIES)
        events += world.log(query, world.hits[query][:10], world.visits(world.hits[query]))
    return world, events, Learned(events)


@pytest.mark.parametrize("source", [{"user": None}, {"user": None, "client": "crawler"}, {"user": "max"}], ids=str)
@pytest.mark.parametrize("queries", [1, 200])
def test_one_source_or_query_decides_neither_the_fit_nor_the_check(honest, source, queries):
    world, events, before = honest
    flood = []
    for number in range(200 * (1 if queries == 1 else 3)):
        flood += world.junk(number % queries, 0 if queries == 1 else number % 7, **source)
    after = Learned(events + flood)
    assert after.report.check.blend == "fitted"
    for query in QUERIES:
        assert set(after.order(query, world.hits[query])[:2]) <= set(before.order(query, world.hits[query])[:3])


@pytest.mark.parametrize("user", [None, "max"])
def test_repeating_a_search_and_its_visit_sways_neither_position_bias_nor_other_queries(honest, user):
    world, events, _ = honest
    hits = world.hits[QUERIES[0]]
    repeats = [world.log(QUERIES[0], hits[:10], [{"type": "visit", "doc": hits[7]}], user=user) for _ in range(200)]
    once, flooded = Learned(events + repeats[0]), Learned(events + [event for each in repeats for event in each])
    assert flooded.report.position_bias == pytest.approx(once.report.position_bias, abs=0.005)
    for query in QUERIES[1:]:
        ours, usual = (each.order(query, [*world.hits[query], hits[7]]) for each in (flooded, once))
        assert ours[:3] == usual[:3]
        assert ours.index(hits[7]) >= usual.index(hits[7]) - 1


@pytest.mark.parametrize("user", [None, "max"])
def test_one_source_with_many_queries_sways_none_of_the_sites_figures(honest, user):
    world, events, before = honest
    flood = [event for number in range(600) for event in world.junk(number, 9, {"rating": 1}, user=user)]
    after = Learned(events + flood)
    assert after.report.position_bias == pytest.approx(before.report.position_bias, abs=0.05)
    assert after.trained.model.mean_relevance == pytest.approx(before.trained.model.mean_relevance, abs=0.02)
    assert after.trained.model.unknown_idf == pytest.approx(before.trained.model.unknown_idf, abs=0.05)


@pytest.mark.parametrize("user", [None, "max"])
def test_a_flood_of_poor_ratings_hardly_moves_what_other_visits_are_worth(honest, user):
    world, events, before = honest
    hits, flood = [f"junk{place}" for place in range(10)], []
    for _ in range(400):
        visit = {"type": "visit", "doc": hits[-1], "rating": 1}
        flood += world.log(QUERIES[0], hits, [visit], hits=hits, user=user)
    after = Learned(events + flood)
    assert after.trained.model.mean_relevance == pytest.approx(before.trained.model.mean_relevance, abs=0.05)


def test_a_few_visits_are_published_under_the_prior():
    world = World(0)
    events = [e for query in QUERIES for e in world.log(query, world.hits[query], world.visits(world.hits[query]))]
    assert Learned(events).report.check.blend == "prior"


def interleaved(world, ours):
    events = []
    for _ in range(2_000):
        query = world.chance.choice(QUERIES)
        hits = world.hits[query]
        order, teams = team_draft(range(len(hits)), [hits.index(doc) for doc in ours(query)], world.chance)
        shown = [hits[hit] for hit in order]
        events += world.log(query, shown, world.visits(shown), teams=teams)
    return interleaving_of(outcomes_of(history_of(events)))


def test_two_identical_rankers_have_no_winner():
    world = World(1)
    result = interleaved(world, world.hits.get)
    assert result.low < 0.5 < result.high < result.low + 0.06


def test_the_better_ranker_wins():
    world = World(1)
    assert interleaved(world, lambda query: sorted(world.hits[query], key=lambda doc: -world.worth[doc])).low > 0.6
