"""A rule base as a scikit-fuzzy control system: the engine's oracle, and a baseline for its speed."""

import operator
import warnings
from functools import reduce

import numpy as np
import skfuzzy
from skfuzzy import control

from reranker.fuzzy.sets import FuzzySet, Variable


def scikit_fuzzy(rule_base, universe, absent=()):
    """A function of one value, or one column, per input. The inputs at the places in `absent` stay out of the rules."""

    def build(kind, variable):
        built = kind(universe(variable), variable.name)
        for fuzzy_set in variable.sets:
            built[fuzzy_set.name] = skfuzzy.trapmf(built.universe, fuzzy_set.corners)
        return built

    inputs = {
        place: build(control.Antecedent, variable)
        for place, variable in enumerate(rule_base.inputs)
        if place not in absent
    }
    output = build(control.Consequent, rule_base.output)
    rules = [
        control.Rule(reduce(operator.and_, (inputs[place][rule.when[place]] for place in inputs)), output[rule.then])
        for rule in rule_base.rules
    ]
    # Its cache answers an input that fires no rule with the previous input's output.
    simulation = control.ControlSystemSimulation(control.ControlSystem(rules), cache=False)

    def compute(values):
        for place, variable in inputs.items():
            simulation.input[variable.label] = values[place]
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            simulation.compute()
        return simulation.output.get(output.label, 0.0)

    return compute


def fine_universe(variable):
    """A grid, with points on and just beside each corner so that sheer edges stay sheer."""
    corners = [point + nudge for each in variable.sets for point in each.points for nudge in (-1e-9, 0, 1e-9)]
    return np.union1d(np.linspace(*variable.range, 1001), np.clip(corners, *variable.range))


def evenly_spaced(name, labels):
    """Two or more triangles on [0, 1], each with its feet under its neighbours' peaks."""
    points = (0.0, *(place / (len(labels) - 1) for place in range(len(labels))), 1.0)
    return Variable(name, tuple(FuzzySet(label, points[place : place + 3]) for place, label in enumerate(labels)))
