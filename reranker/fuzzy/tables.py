"""Compiles a rule base to one flat array, so that inference is three plain loops with nothing left to search for.

The array is a header and three sections of records:

- *Inputs*, each followed by its sets, turn a row into memberships.
- *Steps* apply the rules. Each fills the next slot of the workspace with `a OR (b AND c)` of three earlier slots.
- *Cells* give the centroid. The outlines of the output sets cut the plane into cells that each lie under a fixed
  group of sets. The clipped union fills a cell up to the strongest of its group, and the area and moment of the
  filled part are polynomials in that depth. So the centroid is exact, and needs no grid.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray

from reranker.core.errors import InvalidInput
from reranker.fuzzy.rules import RuleBase
from reranker.fuzzy.sets import Variable

Floats = NDArray[np.float64]

# The header: where each section after the inputs starts, and how many slots the workspace needs.
STEPS_AT, CELLS_AT, SLOTS, HEADER = range(4)
INPUT_WIDTH, SET_WIDTH, CELL_WIDTH = 3, 4, 8
# A step is one number, with its three slots as digits: turning floats into indices is most of a step's cost.
SLOT_BITS = 16
MAX_SLOT = 2**SLOT_BITS - 1
# The workspace: two constants, then a slot for each set, then one for each step.
FALSE, TRUE, FIRST_SET = range(3)

_HAIR = 1e-200


def compile_tables(rule_base: RuleBase) -> Floats:
    inputs = [number for variable in rule_base.inputs for number in input_record(variable)]
    logic = _Logic(first_slot=FIRST_SET + sum(len(variable.sets) for variable in rule_base.inputs))
    concluding: dict[str, list[tuple[int, ...]]] = defaultdict(list)
    for rule, slots in zip(rule_base.rules, antecedent_slots(rule_base), strict=True):
        concluding[rule.then].append(slots)
    strength = {label: logic.any_of(concluding[label]) for label in rule_base.output.labels}

    cells: list[float] = []
    for (group, bottom, top), polynomials in _cells(rule_base.output).items():
        slot = logic.any_of([(strength[label],) for label in group])
        cells += [slot, bottom, top - bottom, *polynomials]

    if logic.next_slot > MAX_SLOT:
        raise InvalidInput(f"These {len(rule_base.rules)} rules are too many: they need over {MAX_SLOT} steps.")
    steps = [a | b << SLOT_BITS | c << 2 * SLOT_BITS for a, b, c in logic.steps]
    steps_at = HEADER + len(inputs)
    return np.array([steps_at, steps_at + len(steps), logic.next_slot, *inputs, *steps, *cells], dtype=np.float64)


def input_record(variable: Variable) -> list[float]:
    """The range and the number of sets, then the foot and slope of each set's rising and falling edges."""
    record = [*variable.range, len(variable.sets)]
    for fuzzy_set in variable.sets:
        a, b, c, d = fuzzy_set.corners
        record += [*_edge(a, b, side=-1), *_edge(d, c, side=1)]
    return record


def antecedent_slots(rule_base: RuleBase) -> list[tuple[int, ...]]:
    """For each rule, the slots that hold the memberships it joins."""
    sets = [(place, label) for place, variable in enumerate(rule_base.inputs) for label in variable.labels]
    return [tuple(FIRST_SET + sets.index(clause) for clause in enumerate(rule.when)) for rule in rule_base.rules]


def _edge(foot: float, shoulder: float, side: int) -> tuple[float, float]:
    if abs(shoulder - foot) > _HAIR:
        return foot, 1 / (shoulder - foot)
    # A sheer edge belongs to its set, so its foot moves out by a hair, and it climbs past 1 within that.
    return shoulder + side * max(math.ulp(shoulder), _HAIR), -side * 2 / _HAIR


class _Logic:
    """Collects steps. Rules that share clauses share steps, which min and max allow because they distribute."""

    def __init__(self, first_slot: int) -> None:
        self.steps: dict[tuple[int, int, int], int] = {}
        self.next_slot = first_slot

    def any_of(self, conjunctions: Sequence[tuple[int, ...]]) -> int:
        """The slot that will hold the OR of these ANDs of slots."""
        if () in conjunctions:
            return TRUE
        slot = FALSE
        for first in sorted({conjunction[0] for conjunction in conjunctions}):
            rest = self.any_of([conjunction[1:] for conjunction in conjunctions if conjunction[0] == first])
            slot = first if (slot, rest) == (FALSE, TRUE) else self._step(slot, first, rest)
        return slot

    def _step(self, a: int, b: int, c: int) -> int:
        if (a, b, c) not in self.steps:
            self.steps[a, b, c] = self.next_slot
            self.next_slot += 1
        return self.steps[a, b, c]


def _cells(output: Variable) -> dict[tuple[tuple[str, ...], float, float], Floats]:
    """Each (group of sets, bottom, top) with its coefficients: area in depth¹ and depth², moment in depth¹ to ³."""
    low, high = output.range
    # An edge is the line x = foot + lean * height.
    outlines = {}
    for fuzzy_set in output.sets:
        a, b, c, d = fuzzy_set.corners
        outlines[fuzzy_set.name] = (a, b - a), (d, c - d)
    edges = [(low, 0.0), (high, 0.0), *(edge for outline in outlines.values() for edge in outline)]

    cells: dict[tuple[tuple[str, ...], float, float], Floats] = defaultdict(lambda: np.zeros(5))
    for bottom, top in pairwise(sorted({0.0, 1.0, *_crossing_heights(edges)})):
        # No edges cross inside this band, so their order halfway up it holds throughout.
        x = {(foot, lean): foot + lean * (bottom + top) / 2 for foot, lean in edges}
        for left, right in pairwise(sorted(x, key=x.__getitem__)):
            middle = (x[left] + x[right]) / 2
            group = tuple(label for label, (rising, falling) in outlines.items() if x[rising] < middle < x[falling])
            if group and low < middle < high:
                cells[group, bottom, top] += _integrals(*right, bottom) - _integrals(*left, bottom)
    return cells


def _crossing_heights(edges: Sequence[tuple[float, float]]) -> Iterator[float]:
    for (foot, lean), (other_foot, other_lean) in combinations(edges, 2):
        if lean != other_lean and 0 < (height := (other_foot - foot) / (lean - other_lean)) < 1:
            yield round(height, 12)  # Crossings that differ only by rounding error share one band.


def _integrals(foot: float, lean: float, bottom: float) -> Floats:
    """The coefficients of ∫x and ∫x²/2 up an edge from `bottom`: the area and moment between it and x = 0."""
    x = foot + lean * bottom
    return np.array([x, lean / 2, x * x / 2, x * lean / 2, lean * lean / 6])
