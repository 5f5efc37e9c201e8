"""The few operations on sparse matrices that training is written in."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from reranker.core.compiled import kernel

Matrix = Any  # A scipy CSR array; scipy ships no types.
Array = NDArray[Any]

ANY_WIDTH = 2**31 - 1  # Of a matrix whose columns are still being numbered.


class Numbering(defaultdict[Any, int]):
    """Gives each new name the next number. None is nobody's name, and has -1."""

    def __init__(self, first: Iterable[Any] = ()) -> None:
        super().__init__(None, zip(first, count()))
        self.default_factory = count(len(self)).__next__

    def numbers(self, names: list[Any]) -> Array:
        self[None] = -1
        numbers = np.fromiter(map(self.__getitem__, names), np.int32, len(names))
        del self[None]
        return numbers

    def lists(self, lists: Iterable[Iterable[Any]]) -> Matrix:
        """A row for each list of names, with an entry of 1 for each name: in order, and repeats included."""
        numbers, ends = array("i"), array("i", [0])
        for names in lists:
            numbers.extend(map(self.__getitem__, names))
            ends.append(len(numbers))
        return csr_array((np.ones(len(numbers), np.float32), numbers, ends), (len(ends) - 1, ANY_WIDTH))

    def adopted(self, names: list[Any], matrix: Matrix) -> Matrix:
        """A matrix whose columns another process has numbered as in `names`, with our numbers."""
        return csr_array((matrix.data, self.numbers(names)[matrix.indices], matrix.indptr), matrix.shape)


def compact(names: Iterable[str]) -> Array:
    """Names in a third of the memory of a list. A million strings would also keep Python from freeing any other."""
    return np.array(list(names), np.dtypes.StringDType())


def sum_by(rows: Array, columns: Array, amounts: ArrayLike, shape: tuple[int, int]) -> Matrix:
    """Add up amounts by row and column. A row or column of -1 stands for nobody, and is left out."""
    known = (rows >= 0) & (columns >= 0)
    amounts = np.broadcast_to(np.asarray(amounts, np.float32), rows.shape)
    return csr_array((amounts[known], (rows[known].astype(np.int32), columns[known].astype(np.int32))), shape)


def counted(lists: Matrix) -> Matrix:
    """Add up each row's repeated entries, in place."""
    lists.sum_duplicates()
    return lists


def arrays(matrix: Matrix) -> tuple[Array, Array, Array]:
    """For a kernel. scipy picks its index types by the data, and each new mix of types would be compiled afresh."""
    offsets, columns = np.asarray(matrix.indptr, np.int64), np.asarray(matrix.indices, np.int32)
    return offsets, columns, np.asarray(matrix.data, np.float32)


def row_of_entries(matrix: Matrix) -> Array:
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def refill(pattern: Matrix, values: ArrayLike, columns: Array | None = None) -> Matrix:
    """The same entries with other values, and perhaps other columns."""
    values = np.broadcast_to(np.asarray(values, np.float32), pattern.data.shape).copy()
    if columns is None:
        return csr_array((values, pattern.indices.copy(), pattern.indptr), pattern.shape)
    return csr_array((values, columns, pattern.indptr), (pattern.shape[0], int(columns.max(initial=0)) + 1))


def values_at(matrix: Matrix, rows: Array, columns: Array) -> Array:
    """0 where there is no entry, or the row is -1."""
    matrix.sort_indices()
    return _values_at(*arrays(matrix), *(np.ascontiguousarray(each, np.int32) for each in (rows, columns)))


def aligned(pattern: Matrix, matrix: Matrix) -> Matrix:
    """A matrix's values at exactly the entries of a pattern."""
    return refill(pattern, values_at(matrix, row_of_entries(pattern), pattern.indices))


def top_k(matrix: Matrix, count: int) -> Matrix:
    """At most so many entries of each row: those furthest from 0."""
    matrix = matrix.tocsr().astype(np.float32)
    matrix.sort_indices()
    _zero_the_rest(np.asarray(matrix.indptr, np.int64), matrix.data, count)
    matrix.eliminate_zeros()
    return matrix


def over_row_maximum(matrix: Matrix) -> Array:
    """Each entry as a share of its row's greatest."""
    rows, greatest = row_of_entries(matrix), np.full(matrix.shape[0], 1e-30, np.float32)
    np.maximum.at(greatest, rows, matrix.data)
    shares: Array = matrix.data / greatest[rows]
    return shares


def row_lengths(matrix: Matrix) -> Array:
    return np.sqrt(np.bincount(row_of_entries(matrix), matrix.data**2, matrix.shape[0]))


def unit_rows(matrix: Matrix, slack: float = 1e-12) -> Matrix:
    """Scale rows to unit length. With more slack, a row of little weight stays short."""
    return refill(matrix, matrix.data / (row_lengths(matrix)[row_of_entries(matrix)] + slack))


def to_unit(vectors: Array, slack: float = 1e-6) -> Array:
    """As `unit_rows` for a dense matrix, and in place."""
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + slack
    return vectors


def shares(matrix: Matrix, slack: float = 1e-30) -> Matrix:
    """Scale rows to sum to 1, or with more slack, to less where they have little weight."""
    return refill(matrix, matrix.data / (matrix.sum(axis=1)[row_of_entries(matrix)] + slack))


def group_numbers(first: Array, *others: Array) -> Array:
    """Number the distinct combinations of some integer columns, from 0 and in sorted order."""
    numbers = first.astype(np.int64)
    for column in others:
        _, numbers = np.unique(numbers * (int(column.max(initial=0)) + 2) + column, return_inverse=True)
    return numbers


def first_places(numbers: Array) -> Array:
    """Where each distinct number first occurs, from the lowest number up. None is negative."""
    first = np.full(numbers.max(initial=-1) + 1, len(numbers))
    np.minimum.at(first, numbers, np.arange(len(numbers)))
    return first[first < len(numbers)]


def only_rows(matrix: Matrix, rows: Array) -> Matrix:
    """The matrix with its other rows emptied, to send to a task."""
    rows = np.unique(rows[rows >= 0])
    chosen, offsets = matrix[rows], np.zeros(matrix.shape[0] + 1, np.int32)
    offsets[rows + 1] = np.diff(chosen.indptr)
    return csr_array((chosen.data, chosen.indices, offsets.cumsum(dtype=np.int32)), matrix.shape)


@kernel
def _values_at(offsets: Array, indices: Array, data: Array, rows: Array, columns: Array) -> Array:
    values = np.zeros(len(rows), np.float32)
    for place, row in enumerate(rows):
        if row >= 0:
            low, high = offsets[row], offsets[row + 1]
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if indices[middle] < columns[place] else (low, middle)
            if low < offsets[row + 1] and indices[low] == columns[place]:
                values[place] = data[low]
    return values


@kernel
def _zero_the_rest(offsets: Array, data: Array, count: int) -> None:
    """Ties go to the earlier entries."""
    heap = np.zeros(count, np.float32)  # The greatest sizes so far, with the least of them on top.
    for row in range(len(offsets) - 1):
        values = data[offsets[row] : offsets[row + 1]]
        if len(values) <= count:
            continue
        heap.fill(-1)
        for value in values:
            if abs(value) > heap[0]:
                at, child = 0, 1
                while child < count:
                    if child + 1 < count and heap[child + 1] < heap[child]:
                        child += 1
                    if heap[child] >= abs(value):
                        break
                    heap[at], at, child = heap[child], child, 2 * child + 1
                heap[at] = abs(value)
        ties = 0
        for size in heap:
            ties += size == heap[0]
        for place, value in enumerate(values):
            ties -= abs(value) == heap[0]
            if abs(value) < heap[0] or (abs(value) == heap[0] and ties < 0):
                values[place] = 0


def run_together(pattern: Matrix, matrix: Matrix) -> Matrix:
    """For each row of a pattern, the rows of a matrix that its columns name, end to end."""
    named = matrix[pattern.indices]
    return csr_array((named.data, named.indices, named.indptr[pattern.indptr]), (pattern.shape[0], matrix.shape[1]))


def widened(matrix: Matrix, width: int) -> Matrix:
    return csr_array((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], width))
