"""Whether the intervals mean what they say, on simulated people of very uneven activity."""

import numpy as np
import pytest
from scipy import stats

from reranker.service.reports.experiment import experiment_of, interleaving_of
from reranker.service.reports.outcomes import OUTCOME
from reranker.service.reports.statistics import is_sample_ratio_mismatch, t_95

CLICK_RATE = 0.4


def arm(chance, people, lift=1.0):
    """The busiest tenth of people make over half of the searches, and each person has a click rate of their own."""
    searches = np.ceil(chance.lognormal(1, 1.5, people)).astype(int)
    own_rate = np.repeat(0.8 * chance.beta(2, 2, people), searches)
    outcomes = np.zeros(searches.sum(), OUTCOME)
    outcomes["person"], outcomes["share"] = np.repeat(np.arange(people) + 1, searches), 0.5
    outcomes["clicked"] = chance.random(len(outcomes)) < lift * own_rate
    return outcomes


def click_rates(runs, people, lift=1.0):
    chance = np.random.default_rng(0)
    experiments = (experiment_of(arm(chance, people[0], lift), arm(chance, people[1])) for _ in range(runs))
    return [experiment.differences["click_rate"] for experiment in experiments]


@pytest.mark.parametrize("people", [(150, 150), (30, 270)])
def test_identical_arms_are_called_different_about_one_time_in_twenty(people):
    assert 0.02 < np.mean([each.verdict in ("better", "worse") for each in click_rates(600, people)]) < 0.075


def test_a_true_lift_of_a_tenth_is_found_and_covered():
    found = click_rates(60, (4_000, 4_000), lift=1.1)
    assert np.mean([each.verdict == "better" for each in found]) > 0.75
    assert np.mean([each.low < 0.1 * CLICK_RATE < each.high for each in found]) > 0.85
    assert "worse" not in {each.verdict for each in found}


def test_the_traffic_that_is_asked_for_is_of_the_right_size():
    needed = np.median([each.traffic_needed or 1 for each in click_rates(60, (400, 400), lift=1.1)])
    assert 4 < needed < 25  # The test above finds this lift with ten times the people.


def test_one_person_cannot_make_a_winner():
    chance = np.random.default_rng(0)
    reranked, control, zealot = arm(chance, 100), arm(chance, 100), np.zeros(50_000, OUTCOME)
    zealot["person"], zealot["clicked"] = 999, True
    assert experiment_of(np.concatenate([reranked, zealot]), control).differences["click_rate"].verdict == "undecided"


@pytest.mark.parametrize("freedom", [2, 3, 4.5, 10, 100, 10_000])
def test_students_t_agrees_with_scipy(freedom):
    assert t_95(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=0.01)


@pytest.mark.parametrize(("people", "share"), [(40, 0.5), (1_000, 0.01), (5_000, 0.3)])
def test_a_fair_split_seldom_brings_a_warning(people, share):
    sizes = np.random.default_rng(0).binomial(people, share, 5_000).tolist()
    assert np.mean([is_sample_ratio_mismatch(size, people - size, share) for size in sizes]) < 0.004


def test_two_equal_rankers_seldom_have_a_winner_though_each_person_has_a_favourite():
    chance, verdicts = np.random.default_rng(0), []
    for _ in range(400):
        outcomes = arm(chance, 150, lift=0.5 / CLICK_RATE)
        outcomes["signed_in"], outcomes["won"] = True, outcomes["clicked"]
        verdicts.append(interleaving_of(outcomes).verdict)
    assert 0.02 < np.mean(np.isin(verdicts, ["better", "worse"])) < 0.08
