"""Each paper's method, on worked examples."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reranker.fuzzy.engine import Controller
from reranker.fuzzy.rules import TERM_WEIGHT_RULES, load_rules
from reranker.ranking.clickstream import next_documents
from reranker.ranking.experts import EVERYONE
from reranker.ranking.fusion import fuse
from reranker.ranking.knowledge import Metadata, Scale, fit, stored_metadata
from reranker.ranking.methods import slope_one_predictions
from reranker.training.profiles import learn_profiles
from tests.training.support import Learned, dataset_of
from tests.worker import at, crowd, reading


def visit(user, doc, minutes=0, **members):
    return {"type": "visit", "time": at(minutes), "user": user, "doc": doc} | members


def test_a_profile_weight_is_controller_a_on_ndtf_ndf_and_nidf():
    queries = [("ana", "tax tax form"), ("ana", "tax rate"), ("bo", "form"), ("cy", "leave")]
    dataset = dataset_of([visit(user, "d", place, query=query) for place, (user, query) in enumerate(queries)])
    controller = Controller(load_rules(TERM_WEIGHT_RULES))
    weights = learn_profiles(dataset, controller).user.toarray()[0]
    # For ana TF/DF is 3/2, 1 and 1, and DF is 2, 1 and 1. Of the four queries, 2, 2 and 1 hold the terms.
    inputs = {"tax": (1, 1, 1 / 2), "form": (2 / 3, 1 / 2, 1 / 2), "rate": (2 / 3, 1 / 2, 1)}
    found = [weights[dataset.corpus.terms.index(term)] for term in inputs]
    assert found == pytest.approx(controller(np.array(list(inputs.values()))), abs=1e-6)


def test_the_thesis_sums_each_terms_mean_unified_weight_within_the_task():
    events = [
        visit("ana", "a", 0, query="tax form", task="pay"),
        visit("bo", "a", 1, query="tax", task="pay"),
        visit("cy", "b", 2, query="tax", task="audit"),
        visit("cy", "c", 3, query="leave", task="audit"),
    ]
    dataset, learned = dataset_of(events), Learned(events)
    profiles = learn_profiles(dataset, Controller(load_rules(TERM_WEIGHT_RULES)))

    def unified(user, term):
        column = dataset.corpus.terms.index(term)
        row = [profiles.task[1, column], profiles.user[user, column], profiles.doc[0, column]]
        return learned.ranker.controller(np.array([row]))[0]

    expected = (unified(0, "tax") + unified(1, "tax")) / 2 + unified(0, "form")
    scores = learned.scores("tax form", ["b", "a"], "thesis", task="pay")
    assert scores == {"a": pytest.approx(expected, abs=1e-6), "b": 0}


def test_the_tree_groups_people_by_task():
    events = [
        visit(user, doc, place, query=query, task=task)
        for place, (user, task, query, doc) in enumerate(
            [
                ("ana", "pay", "tax", "a"),
                ("ana", "pay", "tax form", "b"),
                ("bo", "audit", "tax", "b"),
                ("bo", "audit", "tax rate", "c"),
                ("cy", "audit", "tax", "c"),
                ("di", "leave", "holiday", "d"),
                ("di", "leave", "holiday", "e"),
                *((user, task, "tax", "elsewhere") for user in ("ed", "flo") for task in ("pay", "audit")),
            ]
        )
    ]
    learned = Learned(events, [{"id": id, "title": "Tax"} for id in "abcdefghij"])
    tree = learned.ranker.expert_finder(EVERYONE).by_task(learned.features("tax", ["a", "b", "c"]).voters, None, 5)
    assert {branch.task: [expert.user for expert in branch.experts] for branch in tree} == {
        "pay": ["ana"],
        "audit": ["bo"],
        None: ["di"],  # Nobody else has used that task's name.
    }


def rated_searches(ratings):
    return [
        event
        for place, rated in enumerate(ratings)
        for doc, rating in rated.items()
        for event in (
            {"type": "search", "id": f"s{place}", "time": at(place), "query": "q", "task": "t", "shown": list(rated)},
            {"type": "visit", "time": at(place), "search": f"s{place}", "doc": doc, "rating": 1 + 9 * rating},
        )
    ]


def test_slope_one_on_a_small_table():
    learned = Learned(rated_searches([{"a": 1, "b": 0.5, "c": 0}, {"a": 0.5, "b": 1}, {"b": 0.5, "c": 1}]))
    predicted = slope_one_predictions(learned.features("q", ["a", "b", "c"], scores=[10, 8, 5]))
    # dev(a,b) = 0 from two searches, dev(a,c) = 1 from one, dev(b,c) = 0 from two; u is 1, 0.8 and 0.5.
    expected = [(0.8 * 2 + 1.5) / 3, (1 * 2 + 0.5 * 2) / 4, (0 + 0.8 * 2) / 3]
    assert predicted == pytest.approx(expected, abs=1e-6)


@given(
    st.lists(
        st.dictionaries(st.sampled_from("abcde"), st.sampled_from([0.25, 0.5, 1]), min_size=1), min_size=1, max_size=6
    )
)
@pytest.mark.filterwarnings("error")
def test_slope_one_equals_its_formula_over_a_table_of_pairs(ratings):
    scores = {"a": 1, "b": 0.8, "c": 0.5, "d": 0.4}
    expected = []
    for j in scores:
        terms = [
            rated[j] - rated[i] + scores[i] for rated, i in product(ratings, scores) if i != j and {i, j} <= set(rated)
        ]
        expected.append(np.mean(terms or [0]))
    features = Learned(rated_searches(ratings)).features("q", list(scores), scores=list(scores.values()))
    assert slope_one_predictions(features) == pytest.approx(expected, abs=1e-5)


def test_without_tasks_slope_one_finds_its_topic_among_clusters_of_queries():
    other = [f"e{number}" for number in range(5)]
    learned = Learned(crowd("d4") + crowd("e3", minutes=10, query="expense claim", hits=other))
    assert np.argmax(slope_one_predictions(learned.features())) == 4
    assert np.argmax(slope_one_predictions(learned.features("anything", other))) == 3


def test_clickstream_runs_weigh_as_in_the_paper():
    runs = {
        "ABCDE": 750,
        "zBCDE": 700,
        "AzCDE": 650,
        "ABzDE": 600,
        "ABCzE": 550,
        "ABCDz": 500,
        "zyxwE": 250,
        "EDzBA": 0,
    }
    events = [visit(run, doc, step) for run in runs for step, doc in enumerate([*run, f"after {run}"])]
    shares = next_documents([f"documents/{doc}" for doc in "ABCDE"], Learned(events).trained.read)
    whole = shares["documents/after ABCDE"] / 750
    assert {run: shares.get(f"documents/after {run}", 0) / whole for run in runs} == pytest.approx(runs)


def test_a_pause_ends_a_run():
    learned = Learned([visit("ana", "a", 0), visit("ana", "b", 5), visit("ana", "c", 60)])
    assert [next_documents([f"documents/{doc}"], learned.trained.read) for doc in "ab"] == [{"documents/b": 1}, {}]


def test_knowledge_fit_is_the_mean_of_the_text_score_and_the_matches():
    wanted = {"subject": "physics", "audience": "teachers"}
    assert fit(0.9, wanted, Metadata({"subject": "Physics", "audience": "pupils"}), {}) == pytest.approx(
        0.63333, abs=1e-5
    )
    assert fit(0.9, wanted, Metadata({"subject": ["maths", "physics"]}), {}) == pytest.approx((0.9 + 1 + 0.5) / 3)


@pytest.mark.parametrize(
    ("scale", "wanted", "found", "closeness"),
    [
        (Scale(["new", "practised", "expert"]), "new", "Practised", 0.5),
        (Scale(["new", "practised", "expert"]), "new", "expert", 0),
        (Scale("date", 100), "2026-01-01", "2026-01-26T00:00:00Z", 0.75),
        (Scale("number", 40), 2000, "1990", 0.75),
        (Scale("date", 100), "2026-01-01", "soon", 0.5),
    ],
)
def test_ordered_fields_match_by_closeness(scale, wanted, found, closeness):
    assert scale.closeness(wanted, found) == pytest.approx(closeness)


def test_fusion_orders_by_how_many_engines_agree_and_then_by_positions():
    fused = fuse({"content": list("abcd"), "clickstream": list("dbe"), "knowledge": list("fcd")})
    assert list(fused) == ["d", "b", "c", "a", "f", "e"]
    assert fused["b"] == ["content", "clickstream"]


def test_the_svm_fills_a_missing_category_and_marks_it_as_predicted():
    bodies = {"finance": "invoice ledger audit tax", "people": "leave hiring pension holiday"}
    documents = [
        {"id": f"{name}{n}", "body": body, "department": name} for name, body in bodies.items() for n in range(15)
    ]
    learned = Learned(reading("ana", "d0"), [*documents, {"id": "gap", "body": "tax audit"}])
    assert stored_metadata(["documents/gap"], learned.trained.read) == [Metadata({}, {"department": "finance"})]
    filling = learned.report.fillings["department"]
    assert (filling.accuracy, filling.majority_accuracy, filling.filled) == (1, 0.5, 1)


def test_content_ranks_by_cosine_with_the_first_hit_when_nothing_is_being_read():
    bodies = {"a": "tax audit ledger", "b": "holiday leave", "c": "tax audit rules", "d": "holiday rules"}
    learned = Learned(reading("ana", "d0"), [{"id": id, "body": body} for id, body in bodies.items()])
    assert learned.order("x", list("abc"), "content") == list("acb")
