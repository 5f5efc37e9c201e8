"""Vectors for kernels: arrays of (key, value) entries, and hash tables made of the same entries.

A dense vector travels in entries too. The first holds its scale, and the rest hold one signed byte for each dimension.
"""

from functools import partial
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from reranker.core.compiled import kernel, reordered_sums, subroutine

ENTRY = np.dtype([("key", "<i4"), ("value", "<f4")])
VACANT = -1
FILTER_BITS = 1_024
SMALL_TABLE = 600  # The capacity of a table that fits the processor's nearest cache.

Vector = NDArray[Any]  # Of ENTRY, as is a Table.
Table = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Dense = NDArray[np.float32]


@partial(kernel, locals={"address": numba.types.voidptr})
def borrowed(vector: Vector) -> Vector:
    """A view for use while its caller holds the vector. Its slices need no reference counts, which are slow."""
    address: Any = vector.ctypes.data
    view: Vector = numba.carray(address, len(vector), ENTRY)  # type: ignore[attr-defined]
    return view


@subroutine
def new_table(capacity: int) -> Table:
    """Room for so many keys. It is kept mostly vacant, since most look-ups miss and a vacant slot ends one."""
    size = 64
    while size < 3 * capacity:
        size *= 2
    table = np.zeros(size, ENTRY)
    for slot in range(size):
        table[slot].key = VACANT
    return table


@subroutine
def roomy_table(capacity: int) -> Table:
    """A table for thousands of look-ups. In one that is nearly empty, few of them take a second step."""
    return new_table(max(capacity, min(5 * capacity, SMALL_TABLE)))


@subroutine
def slot_of(table: Table, key: int) -> np.uint64:
    """Where a key is, or would go. Unsigned, which spares numba's check for a negative index."""
    mask = np.uint64(len(table) - 1)
    slot = (np.uint64(key) * np.uint64(0x9E3779B1) >> np.uint64(12)) & mask
    while (table[slot].key != key) & (table[slot].key != VACANT):  # One branch, which is easy to predict.
        slot = (slot + np.uint64(1)) & mask
    return slot


@subroutine
def get(table: Table, key: int) -> float:
    value: float = table[slot_of(table, key)].value
    return value


@subroutine
def add(table: Table, key: int, value: float) -> None:
    entry = table[slot_of(table, key)]
    entry.key = key
    entry.value += value


@subroutine
def add_vector(table: Table, vector: Vector, scale: float) -> None:
    for entry in vector:
        add(table, entry.key, scale * entry.value)


@subroutine
def table_of(vector: Vector) -> Table:
    table = roomy_table(len(vector))
    add_vector(table, vector, 1.0)
    return table


@subroutine
def dot(table: Table, vector: Vector) -> float:
    total = 0.0
    for entry in vector:
        total += entry.value * get(table, entry.key)
    return total


@subroutine
def value_in(vector: Vector, key: int) -> float:
    """A look-up without a table, in a vector whose keys are in order."""
    first, count = np.uint64(0), np.uint64(len(vector))
    while count > 1:
        half = count >> np.uint64(1)
        first += half * np.uint64(vector[first + half].key <= key)
        count -= half
    return float(vector[first].value) if count and vector[first].key == key else 0.0


@subroutine
def length(vector: Vector) -> float:
    total = 0.0
    for entry in vector:
        total += entry.value**2
    return float(np.sqrt(total))


@subroutine
def add_dense(total: Dense, vector: Vector, scale: float) -> None:
    if len(vector):
        values, step = vector[1:].view(np.int8), np.float32(scale * vector[0].value)
        for place in range(len(total)):
            total[place] += step * values[place]


@reordered_sums
def dense_dot(dense: Dense, vector: Vector) -> float:
    if not len(vector):
        return 0.0
    values, total = vector[1:].view(np.int8), np.float32(0)
    for place in range(len(dense)):
        total += dense[place] * np.float32(values[place])
    return float(total * vector[0].value)


@subroutine
def filter_bits(key: int) -> tuple[int, int]:
    """The two bits that stand for a key in a Bloom filter."""
    return (key * 0x9E3779B1 >> 22) % FILTER_BITS, (key * 0x85EBCA6B >> 22) % FILTER_BITS


@kernel
def in_filter(bloom: Vector, key: int) -> bool:
    if not len(bloom):
        return False
    octets = bloom.view(np.uint8)
    first, second = filter_bits(key)
    return bool(octets[first >> 3] >> (first & 7) & octets[second >> 3] >> (second & 7) & 1)


@subroutine
def volume(amount: float) -> float:
    """A count on a scale where each further visit adds less."""
    return float(np.log(np.float32(1 + 2 * amount))) if amount > 0 else 0.0


@subroutine
def top_key(table: Table) -> int:
    """The key with the greatest positive value, the lower key winning a tie; VACANT if there is none."""
    key, value = VACANT, 0.0
    for entry in table:
        if entry.value > value or (entry.value == value and entry.key < key):
            key, value = entry.key, entry.value
    return key


@kernel
def best_first(scores: Floats) -> Integers:
    """A merge sort, in which ties keep their order.

    numpy's own sort would hand the GIL to another thread, and numba's takes two seconds to compile.
    """
    count, run = len(scores), 16
    order, merged = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for item, score in enumerate(scores):  # The first runs are sorted by insertion.
        start, place = item - item % run, item
        while place > start and scores[order[place - 1]] < score:
            order[place], place = order[place - 1], place - 1
        order[place] = item
    while run < count:
        for start in range(0, count, 2 * run):
            middle, end = min(start + run, count), min(start + 2 * run, count)
            left, right = start, middle
            for place in range(start, end):
                if right == end or (left < middle and scores[order[left]] >= scores[order[right]]):
                    merged[place], left = order[left], left + 1
                else:
                    merged[place], right = order[right], right + 1
        order, merged, run = merged, order, 2 * run
    return order
