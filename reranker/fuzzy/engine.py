"""Mamdani inference: minimum for AND and implication, maximum for aggregation, and the exact centroid.

An input outside its range is clipped. A NaN input is absent, and is left out of each rule's AND.
If every input is absent, or no rule fires, the result is 0. `tables.py` describes the array that the kernels read.
"""

import numpy as np

from reranker.core.compiled import inlined, kernel, subroutine
from reranker.fuzzy.rules import RuleBase
from reranker.fuzzy.tables import (
    CELL_WIDTH,
    CELLS_AT,
    FIRST_SET,
    HEADER,
    INPUT_WIDTH,
    MAX_SLOT,
    SET_WIDTH,
    SLOT_BITS,
    SLOTS,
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
        strengths: Floats = work[self._antecedents].min(axis=1).clip(0, 1)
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
    steps_at, cells_at = int(tables[STEPS_AT]), int(tables[CELLS_AT])
    at, slot, column, present = HEADER, FIRST_SET, 0, False

    while at < steps_at:
        absent = np.isnan(row[_u(column)])
        value = _min(_max(row[_u(column)], tables[_u(at)]), tables[_u(at + 1)])
        end = slot + int(tables[_u(at + 2)])
        at += INPUT_WIDTH
        while slot < end:
            height = outline(value, tables[_u(at)], tables[_u(at + 1)], tables[_u(at + 2)], tables[_u(at + 3)])
            work[_u(slot)] = 1.0 if absent else height
            at, slot = at + SET_WIDTH, slot + 1
        column, present = column + 1, present or not absent

    for step_at in range(steps_at, cells_at):
        step = int(tables[_u(step_at)])
        a, b, c = _u(step & MAX_SLOT), _u(step >> SLOT_BITS & MAX_SLOT), _u(step >> 2 * SLOT_BITS)
        work[_u(slot)] = _max(work[a], _min(work[b], work[c]))
        slot += 1

    area = moment = 0.0
    for at in range(cells_at, len(tables), CELL_WIDTH):
        depth = _min(_max(work[_u(tables[_u(at)])] - tables[_u(at + 1)], 0.0), tables[_u(at + 2)])
        area += depth * (tables[_u(at + 3)] + depth * tables[_u(at + 4)])
        moment += depth * (tables[_u(at + 5)] + depth * (tables[_u(at + 6)] + depth * tables[_u(at + 7)]))
    return moment / area if present and area > 0 else 0.0


@subroutine
def outline(value: float, left_foot: float, rise: float, right_foot: float, fall: float) -> float:
    """A membership not yet clipped to [0, 1]. Clipping commutes with min and max, so it can wait for the cells."""
    return _min((value - left_foot) * rise, (value - right_foot) * fall)


@kernel
def _infer_rows(tables: Floats, rows: Floats) -> Floats:
    work = workspace(tables)
    outputs = np.empty(len(rows))
    for place in range(len(rows)):
        outputs[place] = infer(tables, rows[place], work)
    return outputs


@subroutine
def _u(number: float) -> np.uint64:
    """An unsigned index, which spares numba its test for counting from the end."""
    return np.uint64(np.int64(number))


@subroutine
def _min(a: float, b: float) -> float:
    """One instruction, which the built-in's care for NaN would make several."""
    return a if a < b else b


@subroutine
def _max(a: float, b: float) -> float:
    return a if a > b else b
