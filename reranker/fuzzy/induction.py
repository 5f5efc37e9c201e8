"""Learns a rule base from examples, as the thesis does: Wang-Mendel labels, then the heaviest rule per antecedent."""

from itertools import product

import msgspec
import numpy as np
from numpy.typing import NDArray

from reranker.core.compiled import kernel
from reranker.fuzzy.engine import outline
from reranker.fuzzy.rules import LearnedRules, Rule, RuleBase
from reranker.fuzzy.sets import Variable
from reranker.fuzzy.tables import INPUT_WIDTH, SET_WIDTH, Floats, input_record

Integers = NDArray[np.integer]

FOLDS = 5
MIN_ROWS_PER_FOLD = 20
_NO_RULE = -1


def learn_rules(rows: Floats, targets: Floats, start: RuleBase, groups: Integers) -> LearnedRules:
    """Cross-validate over folds that keep each group's rows together, and keep the most accurate fold's rules.

    An absent (NaN) input matches every set, as it does in the engine, so its row is shared equally among the
    antecedents that fit the rest of it. A site without tasks thus learns rules that ignore the task. Antecedents
    that no row fits keep the rule they have in `start`, and too few rows leave `start` as it is.
    """
    counts = _count(rows, targets, start, groups)
    if counts.sum(axis=(1, 2)).round().min() < MIN_ROWS_PER_FOLD:
        return LearnedRules(start, [], [])

    antecedents = list(product(*(variable.labels for variable in start.inputs)))
    given = {rule.when: start.output.labels.index(rule.then) for rule in start.rules}
    fallback = np.array([given.get(when, _NO_RULE) for when in antecedents])

    candidates, accuracy, majority = [], [], []
    for fold, held_out in enumerate(counts):
        training = np.delete(counts, fold, axis=0).sum(axis=0)
        consequents = np.where(training.any(axis=1), _weights(training).argmax(axis=1), fallback)
        agrees = consequents[:, None] == np.arange(held_out.shape[1])
        candidates.append(consequents)
        accuracy.append(float((held_out * agrees).sum() / held_out.sum()))
        majority.append(float(held_out[:, training.sum(axis=0).argmax()].sum() / held_out.sum()))

    best = zip(antecedents, candidates[np.argmax(accuracy)], strict=True)
    rules = tuple(Rule(when, start.output.labels[then]) for when, then in best if then != _NO_RULE)
    return LearnedRules(msgspec.structs.replace(start, rules=rules), accuracy, majority)


def _weights(counts: Floats) -> Floats:
    """Support times confidence: a rule's share of the rows with its consequent, and of those with its antecedent."""
    totals = counts.sum(axis=0) * counts.sum(axis=1, keepdims=True)
    weights: Floats = np.divide(counts**2, totals, out=np.zeros_like(counts), where=totals > 0)
    return weights


def _count(rows: Floats, targets: Floats, start: RuleBase, groups: Integers) -> Floats:
    """Rows by fold, antecedent and consequent."""
    variables = (*start.inputs, start.output)
    # Each variable's axis ends with an extra place, for the rows that lack it.
    shape = (FOLDS, *(len(variable.sets) + 1 for variable in variables))
    labels = [_labels(variable, values) for variable, values in zip(variables, (*rows.T, targets), strict=True)]
    cells = np.ravel_multi_index((groups % FOLDS, *labels), shape)
    counts = np.bincount(cells, minlength=np.prod(shape)).astype(np.float64).reshape(FOLDS, -1, shape[-1])

    counts[:, -1] = 0  # A row teaches nothing without any input,
    counts = counts.reshape(shape)[..., :-1]  # or without a target.
    for axis, variable in enumerate(start.inputs, start=1):
        present, absent = np.split(counts, [-1], axis=axis)
        counts = present + absent / len(variable.sets)
    return counts.reshape(FOLDS, -1, len(start.output.sets))


def _labels(variable: Variable, values: Floats) -> Integers:
    edges = np.reshape(input_record(variable)[INPUT_WIDTH:], (-1, SET_WIDTH)).astype(np.float64)
    return _strongest_sets(edges, np.clip(values, *variable.range, dtype=np.float64))


@kernel
def _strongest_sets(edges: Floats, values: Floats) -> Integers:
    """The place of the first set that each value belongs to most, or one past the last if it is NaN or in none."""
    labels = np.full(len(values), len(edges), dtype=np.int16)
    for row, value in enumerate(values):
        strongest = 0.0
        for label in range(len(edges)):
            height = outline(value, edges[label, 0], edges[label, 1], edges[label, 2], edges[label, 3])
            if height > strongest and strongest < 1:
                labels[row], strongest = label, height
    return labels
