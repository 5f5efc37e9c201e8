from itertools import product
from math import inf, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perf.fuzzy_reference import evenly_spaced, fine_universe, scikit_fuzzy
from reranker.core.errors import InvalidInput
from reranker.fuzzy.engine import Controller, infer, workspace
from reranker.fuzzy.rules import TERM_WEIGHT_RULES, UNIFIED_WEIGHT_RULES, Rule, RuleBase, load_rules
from reranker.fuzzy.sets import FuzzySet, Variable

UNIFIED = Controller(load_rules(UNIFIED_WEIGHT_RULES))
TERM = Controller(load_rules(TERM_WEIGHT_RULES))
shipped = pytest.mark.parametrize("controller", [TERM, UNIFIED], ids=["term", "unified"])


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)


def output(controller, *row):
    return controller(np.array([row]))[0]


def assert_agrees_with_scikit_fuzzy(controller, rows, absent=()):
    reference = scikit_fuzzy(controller.rule_base, fine_universe, absent)
    expected = [reference(row) for row in rows]
    rows = np.array(rows, dtype=float)
    rows[:, list(absent)] = nan
    assert controller(rows) == pytest.approx(expected, abs=1e-4)


@st.composite
def variables(draw, name):
    """Sets on a coarse lattice, so that they often coincide, nest, have sheer edges or overhang the range."""
    low, high = draw(st.sampled_from([(0, 8), (-8, 8), (8, 24)]))
    points = st.lists(st.integers(low - 2, high + 2), min_size=3, max_size=4).map(sorted)
    shapes = st.lists(points.filter(lambda p: max(p[0], low) < min(p[-1], high)), min_size=1, max_size=5)
    sets = (FuzzySet(f"set{n}", tuple(point / 8 for point in shape)) for n, shape in enumerate(draw(shapes)))
    return Variable(name, tuple(sets), (low / 8, high / 8))


@st.composite
def rule_bases(draw):
    inputs = tuple(draw(variables(f"input{n}")) for n in range(draw(st.integers(1, 4))))
    conclusion = draw(variables("output"))
    when = st.tuples(*(st.sampled_from(variable.labels) for variable in inputs))
    rules = st.lists(st.builds(Rule, when, st.sampled_from(conclusion.labels)), min_size=3, max_size=10)
    return RuleBase(inputs, conclusion, tuple(draw(rules)))


@seeded(80)
@given(rule_bases(), st.data())
def test_any_rule_base_agrees_with_scikit_fuzzy(rule_base, data):
    def firing_value(variable, label):
        points = variable.sets[variable.labels.index(label)].points
        return data.draw(st.integers(int(points[0] * 64), int(points[-1] * 64))) / 64

    # Rows drawn blindly would seldom fire a rule, so each is aimed at one.
    rows = [list(map(firing_value, rule_base.inputs, rule.when)) for rule in rule_base.rules[:3]]
    places = range(len(rule_base.inputs))
    absent = data.draw(st.sets(st.sampled_from(places), max_size=len(places) - 1))
    assert_agrees_with_scikit_fuzzy(Controller(rule_base), rows, absent)


@shipped
@pytest.mark.parametrize("absent", [(), (0,), (1,), (0, 1)])
def test_shipped_controllers_agree_with_scikit_fuzzy(controller, absent):
    assert_agrees_with_scikit_fuzzy(controller, np.random.default_rng(1).random((8, 3)), absent)


@shipped
def test_every_corner_and_breakpoint_agrees_with_scikit_fuzzy(controller):
    assert_agrees_with_scikit_fuzzy(controller, list(product([0.0, 0.5, 1.0], repeat=3)))


@shipped
@seeded(200)
@given(row=st.tuples(st.floats(), st.floats(), st.floats()))
def test_any_floats_give_what_their_clipped_values_give_and_stay_in_range(controller, row):
    result = output(controller, *row)
    assert 0 <= result <= 1
    assert result == output(controller, *np.clip(row, 0, 1))


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ((0, 0, 0), 1 / 6),  # The whole of "low": a right triangle on [0, 1/2].
        ((0.5, 0.5, 0.5), 1 / 2),
        ((1, 1, 1), 5 / 6),
        ((inf, 7, 1e308), 5 / 6),
        ((-inf, -7, -0.0), 1 / 6),
        ((0, 0, 0.25), 7 / 36),  # "low" cut at 1/2: area 3/16, moment 7/192.
        ((0, 0, 0.75), 37 / 84),  # "low" and "medium" cut at 1/2: area 7/16, moment 37/192.
        ((nan, 1, 1), 7 / 12),  # "medium" and "high" whole: area 5/8, moment 35/96.
    ],
)
def test_worked_centroids(row, expected):
    assert output(UNIFIED, *row) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("row", [(1, 1, 0), (1, 0, 0), (0, 1, 0), (nan, nan, nan)])
def test_no_rule_firing_gives_zero(row):
    assert output(UNIFIED, *row) == 0
    assert not UNIFIED.firing(np.array(row)).any()


def test_a_sheer_edge_belongs_to_its_set_and_the_next_number_does_not():
    box = Variable("x", (FuzzySet("box", (0.0, 0.0, 0.3, 0.3)),), (-1.0, 1.0))
    controller = Controller(RuleBase((box,), box, (Rule(("box",), "box"),)))
    rows = np.array([[-1e-100], [0.0], [0.3], [np.nextafter(0.3, 1)]])
    assert controller(rows) == pytest.approx([0, 0.15, 0.15, 0])


def test_firing_gives_each_rule_its_weakest_present_clause():
    strengths = zip(UNIFIED.rule_base.rules, UNIFIED.firing(np.array([1.0, nan, 0.1])), strict=True)
    assert {rule.when: strength for rule, strength in strengths if strength} == pytest.approx(
        {("high", "medium", "low"): 0.8} | {("high", user, "medium"): 0.2 for user in ("low", "medium", "high")}
    )


def test_a_workspace_carries_nothing_from_row_to_row():
    rows = np.random.default_rng(2).choice([0, 0.2, 0.7, 1, nan], (200, 3))
    assert list(UNIFIED(rows)) == [infer(UNIFIED.tables, row, workspace(UNIFIED.tables)) for row in rows]


@pytest.mark.parametrize("shape", [(3,), (5, 2), (5, 4), (1, 1, 3)])
def test_rows_of_the_wrong_shape_are_refused(shape):
    with pytest.raises(ValueError, match="rows of 3 inputs"):
        UNIFIED(np.zeros(shape))


def test_a_rule_base_too_large_to_compile_is_refused():
    variable = evenly_spaced("x", list("abcdefgh"))
    draws = np.random.default_rng(3).choice(variable.labels, (3000, 31)).tolist()
    rules = tuple(Rule(tuple(when), then) for *when, then in draws)
    with pytest.raises(InvalidInput, match="too many"):
        Controller(RuleBase((variable,) * 30, variable, rules))
