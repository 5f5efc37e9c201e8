from itertools import product

import numpy as np
import pytest

from reranker.fuzzy.engine import Controller
from reranker.fuzzy.induction import learn_rules
from reranker.fuzzy.rules import UNIFIED_WEIGHT_RULES, LearnedRules, load_rules

START = load_rules(UNIFIED_WEIGHT_RULES)
LABELS = LOW, MEDIUM, HIGH = START.output.labels


def learn(rows, targets, groups=None):
    groups = np.arange(len(rows)) if groups is None else groups
    return learn_rules(np.array(rows, dtype=float), np.array(targets, dtype=float), START, groups)


def table(rule_base):
    return {rule.when: rule.then for rule in rule_base.rules}


@pytest.mark.parametrize("seed", range(5))
def test_planted_rules_are_recovered_through_noise(seed):
    random = np.random.default_rng(seed)
    planted = random.integers(3, size=(3, 3, 3))
    rows = random.random((20_000, 3))
    targets = planted[tuple(np.rint(rows * 2).astype(int).T)] / 2
    learned = learn(rows, np.where(random.random(len(rows)) < 0.2, random.random(len(rows)), targets))

    assert table(learned.rule_base) == dict(zip(product(LABELS, repeat=3), np.take(LABELS, planted.flat), strict=True))
    assert learned.fold_accuracy == pytest.approx([0.8 + 0.2 / 3] * 5, abs=0.03)
    assert max(learned.majority_accuracy) < 0.7


def test_support_lets_a_rare_consequent_beat_the_commonest():
    # Of ten all-low rows, six are medium and four high. Medium weighs 6/36 * 6/10, and high weighs 4/4 * 4/10.
    rows = np.repeat([[0, 0, 0], [0.5, 0.5, 0.5]], [50, 150], axis=0)
    learned = learn(rows, np.repeat([0.5, 1, 0.5], [30, 20, 150]))
    assert table(learned.rule_base) == table(START) | {(LOW, LOW, LOW): HIGH}
    assert learned.fold_accuracy == pytest.approx([34 / 40] * 5)
    assert learned.majority_accuracy == pytest.approx([36 / 40] * 5)


def test_a_fold_is_judged_on_groups_that_it_never_saw():
    groups = np.repeat([10, 11, 12, 13, 14], 30)
    odd_one = groups == 10
    learned = learn(np.outer(odd_one, [1, 1, 0]), odd_one, groups)
    assert learned.fold_accuracy == [0, 1, 1, 1, 1]
    assert table(learned.rule_base)[HIGH, HIGH, LOW] == HIGH


@pytest.mark.parametrize("absent", [[0], [1], [0, 1]])
def test_a_site_without_tasks_or_users_learns_from_the_rest(absent):
    rows = np.random.default_rng(0).random((2000, 3))
    rows[:, absent] = np.nan
    learned = learn(rows, 1 - rows[:, 2])
    opposite = {LOW: HIGH, MEDIUM: MEDIUM, HIGH: LOW}
    assert table(learned.rule_base) == {when: opposite[when[2]] for when in product(LABELS, repeat=3)}
    assert learned.fold_accuracy == pytest.approx([1] * 5)
    assert Controller(learned.rule_base)(np.array([[np.nan, np.nan, 0]])) == pytest.approx([5 / 6])


@pytest.mark.parametrize(
    ("rows", "targets", "groups"),
    [
        (np.ones((0, 3)), np.ones(0), None),
        (np.ones((99, 3)), np.zeros(99), None),
        (np.ones((500, 3)), np.zeros(500), np.zeros(500, dtype=int)),
        (np.full((500, 3), np.nan), np.zeros(500), None),
        (np.ones((500, 3)), np.full(500, np.nan), None),
    ],
    ids=["none", "few", "one group", "no inputs", "no targets"],
)
def test_too_few_usable_rows_leave_the_starting_rules(rows, targets, groups):
    assert learn(rows, targets, groups) == LearnedRules(START, [], [])
