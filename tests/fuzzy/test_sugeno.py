import numpy as np
import pytest

from reranker.fuzzy.sugeno import LEAST_SLOPE, PairRules, in_words, infer, strengths


def test_the_output_is_the_sum_plus_each_rule_by_its_strength():
    consequents = dict.fromkeys(in_words(["text", "user"]), 0.0)
    consequents |= {"if text is high and user is low": 2.0, "if text is medium and user is medium": -1.0}
    tables = PairRules([0, 0], [2, 1], list(consequents.values())).tables()
    rows = np.array([[3, 0.25], [99, -99], [0, 0]])
    assert infer(*tables, rows) == pytest.approx([3.25 + 2 * 0.5 * 0.75 - 0.5 * 0.25, 2, 0])


@pytest.mark.parametrize("seed", range(5))
def test_any_rules_agree_with_their_strengths_and_can_be_made_monotone(seed):
    chance = np.random.default_rng(seed)
    rules = PairRules(chance.normal(size=4).tolist(), chance.uniform(1, 3, 4).tolist(), chance.normal(size=54).tolist())
    rows = chance.normal(2, 3, (500, 4))
    sets, consequents = rules.tables()
    assert infer(sets, consequents, rows) == pytest.approx(
        rows.sum(axis=1) + consequents @ strengths(sets, rows), abs=1e-5
    )

    def least_slope(tables):
        return min((infer(*tables, rows + step) - infer(*tables, rows)).min() for step in 0.01 * np.eye(4)) / 0.01

    assert least_slope(rules.tables()) < 0 < LEAST_SLOPE - 1e-6 < least_slope(rules.monotone().tables())
