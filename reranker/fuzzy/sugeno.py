"""A Takagi-Sugeno controller whose rules each look at two inputs: "if text is high and user is low".

Each input has three evenly spaced triangular sets, whose memberships sum to 1. There is one rule for each pair of
sets of two inputs, and it fires with the product of their memberships. The output is the sum of the inputs, plus each
rule's strength times its consequent. With all consequents at 0 it is the plain sum, so rules learned from little data
do little.
"""

from collections.abc import Sequence
from itertools import combinations, product

import msgspec
import numpy as np
from numpy.typing import NDArray

from reranker.core.compiled import inlined, kernel
from reranker.fuzzy.tables import Floats

SETS = "low", "medium", "high"
LEAST_SLOPE = 0.2  # However the rules are learned, raising an input raises the output by this share of it.


class PairRules(msgspec.Struct, frozen=True):
    """An input is wholly low up to its `low`, wholly medium one `step` above, and wholly high from two steps on."""

    lows: list[float]
    steps: list[float]
    consequents: list[float]  # In the order of `in_words`.

    @classmethod
    def neutral(cls, lows: Sequence[float], steps: Sequence[float]) -> "PairRules":
        """Rules that add nothing to the sum."""
        pairs = len(lows) * (len(lows) - 1) // 2
        return cls(list(lows), list(steps), [0.0] * (pairs * len(SETS) ** 2))

    def tables(self) -> tuple[Floats, Floats]:
        """The sets and the consequents, as the kernels take them."""
        return np.array([self.lows, self.steps], float), np.array(self.consequents, float)

    def monotone(self) -> "PairRules":
        """These rules, scaled down as far as it takes for the output to rise with every input."""
        grids = np.reshape(self.consequents, (-1, len(SETS), len(SETS)))
        falls = np.zeros((len(self.lows), len(SETS) - 1))  # The most that the rules can fall over each step.
        for (first, second), grid in zip(combinations(range(len(self.lows)), 2), grids, strict=True):
            falls[first] -= np.diff(grid, axis=0).min(axis=1)
            falls[second] -= np.diff(grid, axis=1).min(axis=0)
        scale = (1 - LEAST_SLOPE) / max(1 - LEAST_SLOPE, (falls.max(axis=1) / self.steps).max())
        return PairRules(self.lows, self.steps, (scale * grids).ravel().tolist())


def in_words(inputs: Sequence[str]) -> list[str]:
    """The condition of each rule over some named inputs."""
    return [
        f"if {first} is {first_set} and {second} is {second_set}"
        for first, second in combinations(inputs, 2)
        for first_set, second_set in product(SETS, SETS)
    ]


@kernel
def infer(sets: Floats, consequents: Floats, rows: Floats) -> Floats:
    """The output for each row of inputs."""
    outputs, degrees = np.zeros(len(rows)), np.empty((rows.shape[1], len(SETS)))
    for row in range(len(rows)):
        _fuzzify(sets, rows, row, degrees)
        rule, output = 0, 0.0
        for first in range(rows.shape[1]):
            output += rows[row, first]
            for second in range(first + 1, rows.shape[1]):
                for first_set in range(len(SETS)):
                    for second_set in range(len(SETS)):
                        output += degrees[first, first_set] * degrees[second, second_set] * consequents[rule]
                        rule += 1
        outputs[row] = output
    return outputs


def strengths(sets: Floats, rows: Floats) -> NDArray[np.float32]:
    """How strongly each rule fires: a row for each rule, and a column for each row of inputs."""
    degrees = _memberships(sets, rows).transpose(1, 2, 0).astype(np.float32, order="C")
    return np.concatenate([(a[:, None] * b).reshape(-1, len(rows)) for a, b in combinations(degrees, 2)])


@kernel
def _memberships(sets: Floats, rows: Floats) -> Floats:
    degrees = np.empty((len(rows), rows.shape[1], len(SETS)))
    for row in range(len(rows)):
        _fuzzify(sets, rows, row, degrees[row])
    return degrees


@inlined
def _fuzzify(sets: Floats, rows: Floats, row: int, degrees: Floats) -> None:
    for column in range(rows.shape[1]):
        from_medium = min(max((rows[row, column] - sets[0, column]) / sets[1, column] - 1, -1.0), 1.0)
        degrees[column, 0] = max(-from_medium, 0.0)
        degrees[column, 1] = 1 - abs(from_medium)
        degrees[column, 2] = max(from_medium, 0.0)
