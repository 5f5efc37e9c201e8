"""Mamdani inference: minimum for AND and implication, maximum for aggregation, and the exact centroid.

An input outside its range is clipped. A NaN input is absent, and is left out of each rule's AND.
If every input is absent, or no rule fires, the result is 0. `tables.py` describes the array that the kernels read.
"""

import numpy as np

from reranker.compiled import inlined, kernel
from reranker.fuzzy.rules import RuleBase
from reranker.fuzzy.tables import (
    CELL_WIDTH,
    CELLS_AT,
    FIRST_SET,
    HEADER,
    SET_WIDTH,
    SLOTS,
    STEP_WIDTH,
    STEPS_AT,
    TRUE,
    Floats,
    antecedent_slots,
    compile_tables,
)


class Controller:
    """A rule base ready to run. Other kernels take `tables` and call `workspace` and `infer` themselves."""

    def __init__(self, rule_base: RuleBase) -> None:
        self.rule_base = rule_base
        self.tables = compile_tables(rule_base)
        self._antecedents = np.array(antecedent_slots(rule_base))

    def __call__(self, rows: Floats) -> Floats:
        """The output for each row of inputs."""
        return _infer_rows(self.tables, self._checked(rows))

    def firing(self, row: Floats) -> Floats:
        """The strength of each rule, in the rule base's order."""
        (row,) = self._checked(np.atleast_2d(row))
        if np.isnan(row).all():
            return np.zeros(len(self._antecedents))
        work = workspace(self.tables)
        infer(self.tables, row, work)
        strengths: Floats = work[self._antecedents].min(axis=1)
        return strengths

    def _checked(self, rows: Floats) -> Floats:
        """Kernels don't check bounds, so a row of the wrong width must stop here."""
        rows = np.ascontiguousarray(rows, dtype=np.float64)
        if rows.shape[1:] != (len(self.rule_base.inputs),):
            raise ValueError(f"expected rows of {len(self.rule_base.inputs)} inputs, not the shape {rows.shape}")
        return rows


@kernel
def workspace(tables: Floats) -> Floats:
    """Scratch space for `infer`, to be used for any number of rows, by one thread."""
    work = np.zeros(int(tables[SLOTS]))
    work[TRUE] = 1.0
    return work


@inlined
def infer(tables: Floats, row: Floats, work: Floats) -> float:
    """The output for one row, which must have a value for each input. Allocates nothing."""
    steps_at, cells_at = _index(tables[STEPS_AT]), _index(tables[CELLS_AT])
    slot = FIRST_SET

    present = False
    for at in range(HEADER, steps_at, SET_WIDTH):
        value = row[_index(tables[_index(at)])]
        present |= value == value
        work[_index(slot)] = membership(tables, at, value) if value == value else 1.0
        slot += 1

    for at in range(steps_at, cells_at, STEP_WIDTH):
        a, b, c = _index(tables[_index(at)]), _index(tables[_index(at + 1)]), _index(tables[_index(at + 2)])
        work[_index(slot)] = _max(work[a], _min(work[b], work[c]))
        slot += 1

    area = moment = 0.0
    for at in range(cells_at, len(tables), CELL_WIDTH):
        depth = _min(_max(work[_index(tables[_index(at)])] - tables[_index(at + 1)], 0.0), tables[_index(at + 2)])
        area += depth * (tables[_index(at + 3)] + depth * tables[_index(at + 4)])
        moment += depth * (tables[_index(at + 5)] + depth * (tables[_index(at + 6)] + depth * tables[_index(at + 7)]))
    return moment / area if present and area > 0 else 0.0


@inlined
def membership(tables: Floats, at: int, value: float) -> float:
    """How far a value belongs to the set whose record starts at `at`."""
    value = _min(_max(value, tables[_index(at + 1)]), tables[_index(at + 2)])
    rising = (value - tables[_index(at + 3)]) * tables[_index(at + 4)] + tables[_index(at + 5)]
    falling = (tables[_index(at + 6)] - value) * tables[_index(at + 7)] + tables[_index(at + 8)]
    return _min(_max(_min(rising, falling), 0.0), 1.0)


@kernel
def _infer_rows(tables: Floats, rows: Floats) -> Floats:
    work = workspace(tables)
    outputs = np.empty(len(rows))
    for place in range(len(rows)):
        outputs[place] = infer(tables, rows[place], work)
    return outputs


@kernel
def _index(number: float) -> np.uint64:
    return np.uint64(np.int64(number))


@kernel
def _min(a: float, b: float) -> float:
    return a if a < b else b


@kernel
def _max(a: float, b: float) -> float:
    return a if a > b else b
