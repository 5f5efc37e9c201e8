import numpy as np
import pytest

from reranker.ranking.experts import Nameable
from reranker.ranking.signals.document import SIMILAR_QUERY_RATE
from reranker.ranking.signals.text import QUERY_COVERED, TITLE_MATCH
from reranker.ranking.signals.user import OWN_REPEAT, OWN_VISITS
from tests.training.support import Learned, dataset_of
from tests.worker import IDS, at, crowd, reading

YEAR = 365 * 24 * 60
ONE_SUBJECT = [{"id": id, "title": "Parental leave"} for id in IDS]


def test_one_persons_repeats_move_a_document_no_further_than_a_few_do():
    def scores(repeats, wording):
        own = [event for n in range(repeats) for event in reading("ana", "d8", n / 1000, query=wording(n))]
        return Learned(crowd("d3", minutes=20) + own).scores(user="bo")

    same, varied = (lambda n: "parental leave"), (lambda n: f"parental leave {n}")
    assert scores(10_000, same) == pytest.approx(scores(3, same), abs=1e-3)
    assert scores(1_000, varied)["d8"] <= scores(3, varied)["d8"] < scores(3, varied)["d3"]


def test_old_evidence_fades():
    learned = Learned(crowd("d5", people=8, minutes=-5 * YEAR) + crowd("d6", people=3))
    assert learned.order()[0] == "d6"


def test_an_old_log_trains_as_it_would_have_when_new():
    assert Learned(crowd("d5", minutes=-20 * YEAR)).scores() == pytest.approx(Learned(crowd("d5")).scores())


def test_a_time_in_the_future_does_not_age_the_rest():
    def scores(minutes):
        return Learned(crowd("d5") + reading("zed", "other", minutes, query="canteen", hits=[])).scores()

    assert scores(80 * YEAR) == pytest.approx(scores(5))


def test_keystrokes_are_no_evidence_and_an_unfinished_word_matches_learned_terms():
    documents = [{"id": "d5", "title": "Parental leave"}, {"id": "d1", "title": "Parental controls"}]
    known = crowd("d5") + crowd("d1", query="parental controls")
    typed = [
        {"type": "search", "time": at(30 + place / 120), "user": "ana", "query": query, "shown": IDS}
        for place, query in enumerate(["p", "pa", "parental", "parental le"])
    ]
    visit = {"type": "visit", "time": at(30.1), "user": "ana", "doc": "d5", "dwell": 60}
    learned = Learned([*known, *typed, visit], documents)
    assert learned.scores() == Learned([*known, typed[-1], visit], documents).scores()
    assert learned.scores("parental le") == learned.scores("parental leave") != learned.scores("parental co")


def test_the_inferred_task_follows_where_the_person_works():
    events = crowd("d5", query="contract", task="sales") + crowd("d6", query="contract", task="hiring")
    for user, task in ("ana", "sales"), ("bo", "hiring"):
        events += [event for n in range(5) for event in reading(user, f"x{n}", n, query=f"own{n}", task=task, hits=[])]
    learned = Learned(events)
    assert [learned.features("contract", user=user).task for user in ("ana", "bo")] == ["sales", "hiring"]
    assert [learned.order("contract", user=user)[0] for user in ("ana", "bo")] == ["d5", "d6"]


def test_a_hit_that_is_shown_and_passed_over_counts_as_below_expectation():
    rates = Learned(crowd("d5")).features().signals[:, SIMILAR_QUERY_RATE]
    assert rates[0] < rates[9] < 0 < rates[5]


def test_naming_someone_takes_two_documents_read_or_a_hit_written():
    events = reading("two", "d1") + reading("two", "d2") + reading("one", "d0") + reading("one", "d0", 1, "again")
    learned = Learned(events, [*ONE_SUBJECT, {"id": "x", "title": "Leave", "author": "writer"}])
    assert learned.experts() == learned.experts(ids=["d9"]) == ["two"]
    assert learned.experts(ids=["x"]) == ["writer", "two"]
    assert learned.experts(ids=["x"], naming=Nameable(reader=lambda user: False, author=bool)) == ["writer"]
    assert learned.experts(ids=["x"], user="two") == ["writer"]
    assert learned.experts(ids=["d9", "x"], recalled=1) == ["two"]
    assert learned.experts(ids=["unknown"]) == []


def test_a_volunteer_is_named_however_many_others_have_read_more():
    events = [event for doc in IDS[:3] for event in crowd(doc, 60)] + reading("ana", "d1") + reading("ana", "d2")
    assert Learned(events, ONE_SUBJECT).experts(naming=Nameable(reader="ana".__eq__, author=bool)) == ["ana"]


def test_the_relevance_model_keeps_the_signals_that_go_with_ratings():
    chance = np.random.default_rng(0)
    events = []
    for n in range(400):
        dwell, harsh = chance.exponential(30), n % 4 == 0
        rating = np.clip(4 + 5 * (1 - np.exp(-dwell / 25)) - 2 * harsh + chance.normal(0, 0.5), 1, 10)
        signals = {"dwell": float(dwell), "scrolls": int(chance.integers(20)), "rating": float(rating)}
        events += reading(f"p{n % 4}", "d1", n, query=f"q{n}", **signals)
        events[-1]["doc"] = f"x{n}"
    unrated = reading("p0", "a", 500, dwell=30) + reading("p1", "b", 501, dwell=30) + reading("p1", "c", 502, scrolls=3)
    dataset = dataset_of(events + unrated)
    report = dataset.relevance_report
    assert report.coefficients == {"dwell": pytest.approx(5, abs=0.5)}
    assert report.r_squared > 0.85
    harsh, kind, unmeasured = 1 + 9 * dataset.visits.relevance[-3:]
    assert kind - harsh == pytest.approx(2, abs=0.4)
    assert unmeasured == pytest.approx(6.7, abs=0.5)  # The usual dwell, and not none.


@pytest.mark.parametrize("position_bias", [0, 0.5, 1.2])
def test_position_bias_is_recovered_from_shown_lists(position_bias):
    chance, worth = np.random.default_rng(1), np.linspace(0.5, 0.05, 10)
    events = []
    for n in range(3_000):
        order = np.argsort(-worth + chance.normal(0, 0.15, 10))  # Better documents tend to be shown higher.
        opened = order[chance.random(10) < worth[order] * np.arange(1.0, 11) ** -position_bias]
        events.append({"type": "search", "id": str(n), "time": at(n), "query": "q", "shown": [IDS[d] for d in order]})
        events += [{"type": "visit", "time": at(n), "search": str(n), "doc": IDS[d]} for d in opened]
    assert dataset_of(events).position_bias == pytest.approx(position_bias, abs=0.1)


@pytest.mark.parametrize(
    "events",
    [
        [{"type": "visit", "time": at(0), "doc": "gone"}],
        [{"type": "visit", "time": at(0), "doc": "d1", "search": "never sent", "rating": 1}],
        reading("ana", "outside", hits=[], query="the"),
        reading(None, "d1") + reading(None, "d1", 1, dwell=0),
    ],
)
@pytest.mark.filterwarnings("error")
def test_the_barest_logs_train_to_finite_scores(events):
    learned = Learned(events)
    for method in "auto", "thesis", "slope-one", "fusion":
        assert np.isfinite(list(learned.scores(method=method).values())).all()


def test_a_heavy_readers_oldest_find_is_still_their_own():
    others = [event for n in range(600) for event in reading("ana", f"x{n}", 10 + n, query=f"other{n}", hits=[])]
    signals = Learned(reading("ana", "d5", dwell=20) + others).features(user="ana").signals
    for signal in OWN_VISITS, OWN_REPEAT:
        assert np.flatnonzero(signals[:, signal]).tolist() == [5]


def test_a_query_is_covered_by_a_hits_title_its_text_and_the_queries_that_led_to_it():
    documents = [
        {"id": "d0", "title": "Parental leave"},
        {"id": "d1", "title": "Leave", "body": "Parental"},
        {"id": "d2", "title": "Parental"},
        {"id": "d3", "title": "Leave"},
        {"id": "d4", "title": "Canteen"},
    ]
    signals = Learned(reading("bo", "d3", query="parental"), documents).features().signals[:5]
    assert signals[:, QUERY_COVERED] == pytest.approx([1, 1, 0.5, 1, 0])
    assert signals[:, TITLE_MATCH] == pytest.approx([1, 0.5, 0.5, 0.5, 0])


@pytest.mark.parametrize(("first", "second"), [("ana", "bo"), ("bo", "ana")])
def test_of_two_readers_of_the_same_hits_the_likelier_help_comes_first(first, second):
    def named(more):
        same = [event for user in ("ana", "bo") for doc in ("d1", "d2") for event in reading(user, doc, -YEAR)]
        return Learned(same + more, ONE_SUBJECT).experts()

    still_around = reading(first, "x", query="canteen", hits=[], rating=1)
    once_read_everything = [
        event for n in range(30) for event in reading(second, f"x{n}", n - 3 * YEAR, query="canteen", hits=[])
    ]
    assert named(still_around) == named(once_read_everything) == [first, second]
