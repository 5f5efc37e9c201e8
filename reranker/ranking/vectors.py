"""Sparse vectors for kernels: arrays of (key, value) entries, and hash tables made of the same entries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reranker.core.compiled import kernel

ENTRY = np.dtype([("key", "<i4"), ("value", "<f4")])
VACANT = -1

Vector = NDArray[Any]  # Of ENTRY, as is a Table.
Table = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@kernel
def new_table(capacity: int) -> Table:
    """Room for so many keys. It is kept mostly vacant, since most look-ups miss and a vacant slot ends one."""
    size = 64
    while size < 3 * capacity:
        size *= 2
    table = np.zeros(size, ENTRY)
    for slot in range(size):
        table[slot].key = VACANT
    return table


@kernel
def slot_of(table: Table, key: int) -> np.uint64:
    """Where a key is, or would go. Unsigned, which spares numba's check for a negative index."""
    mask = np.uint64(len(table) - 1)
    slot = (np.uint64(key) * np.uint64(0x9E3779B1) >> np.uint64(12)) & mask
    while table[slot].key != key and table[slot].key != VACANT:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def get(table: Table, key: int) -> float:
    value: float = table[slot_of(table, key)].value
    return value


@kernel
def add(table: Table, key: int, value: float) -> None:
    entry = table[slot_of(table, key)]
    entry.key = key
    entry.value += value


@kernel
def add_vector(table: Table, vector: Vector, scale: float) -> None:
    for entry in vector:
        add(table, entry.key, scale * entry.value)


@kernel
def table_of(vector: Vector) -> Table:
    table = new_table(len(vector))
    add_vector(table, vector, 1.0)
    return table


@kernel
def dot(table: Table, vector: Vector) -> float:
    total = 0.0
    for entry in vector:
        total += entry.value * get(table, entry.key)
    return total


@kernel
def value_in(vector: Vector, key: int) -> float:
    """A look-up without a table, in a vector whose keys are in order."""
    first, count = np.uint64(0), np.uint64(len(vector))
    while count > 1:
        half = count >> np.uint64(1)
        first += half * np.uint64(vector[first + half].key <= key)
        count -= half
    return float(vector[first].value) if count and vector[first].key == key else 0.0


@kernel
def heaviest(table: Table) -> int:
    """The key with the greatest positive value, the lower key winning a tie; VACANT if there is none."""
    key, value = VACANT, 0.0
    for entry in table:
        if entry.value > value or (entry.value == value and entry.key < key):
            key, value = entry.key, entry.value
    return key


@kernel
def best_first(scores: Floats) -> Integers:
    """Ties keep their order. Compiled, because numpy's own sort would hand the GIL to another thread."""
    return np.argsort(-scores, kind="mergesort")
