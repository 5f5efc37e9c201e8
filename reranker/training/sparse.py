"""The few operations on sparse matrices that training is written in."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, vstack

from reranker.core.compiled import kernel

Matrix = Any  # A scipy CSR array; scipy ships no types.
Array = NDArray[Any]

BLOCK_ROWS = 10_000


def sum_by(rows: Array, columns: Array, amounts: ArrayLike, shape: tuple[int, int]) -> Matrix:
    """Add up amounts by row and column. A row or column of -1 stands for nobody, and is left out."""
    known = (rows >= 0) & (columns >= 0)
    amounts = np.broadcast_to(np.asarray(amounts, np.float32), rows.shape)
    return csr_array((amounts[known], (rows[known].astype(np.int32), columns[known].astype(np.int32))), shape)


def from_lists(lengths: Iterable[int], columns: ArrayLike, width: int) -> Matrix:
    """Count, for consecutive runs of columns, how often each column occurs."""
    offsets = np.concatenate(([0], np.cumsum(np.fromiter(lengths, np.int64)))).astype(np.int32)
    matrix = csr_array(
        (np.ones(offsets[-1], np.float32), np.array(columns, np.int32), offsets), (len(offsets) - 1, width)
    )
    matrix.sum_duplicates()
    return matrix


def arrays(matrix: Matrix) -> tuple[Array, Array, Array]:
    """For a kernel. scipy picks its index types by the data, and each new mix of types would be compiled afresh."""
    return np.asarray(matrix.indptr, np.int64), np.asarray(matrix.indices, np.int32), matrix.data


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
    matrix = matrix.tocsr(copy=True)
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


def shares(matrix: Matrix, slack: float = 1e-30) -> Matrix:
    """Scale rows to sum to 1, or with more slack, to less where they have little weight."""
    return refill(matrix, matrix.data / (matrix.sum(axis=1)[row_of_entries(matrix)] + slack))


def in_blocks(function: Callable[..., Sequence[Matrix]], *matrices: Matrix) -> list[Matrix]:
    """What a function gives for the same rows of some matrices, a block at a time, so that its work fits in memory."""
    starts = range(0, max(1, matrices[0].shape[0]), BLOCK_ROWS)
    blocks = [function(*(matrix[first : first + BLOCK_ROWS] for matrix in matrices)) for first in starts]
    return [vstack(results, "csr") for results in zip(*blocks, strict=True)]


def top_k_of_product(left: Matrix, right: Matrix, count: int) -> Matrix:
    return in_blocks(lambda rows: [top_k(rows @ right, count)], left)[0]


def group_numbers(*columns: Array) -> Array:
    """Number the distinct combinations of some integer columns, from 0 and in sorted order."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        _, numbers = np.unique(numbers * (int(column.max(initial=0)) + 2) + column + 1, return_inverse=True)
    return numbers


@kernel
def _values_at(offsets: Array, indices: Array, data: Array, rows: Array, columns: Array) -> Array:
    values = np.zeros(len(rows), data.dtype)
    for place, row in enumerate(rows):
        if row >= 0:
            first, last = offsets[row], offsets[row + 1]
            at = first + np.searchsorted(indices[first:last], columns[place])
            if at < last and indices[at] == columns[place]:
                values[place] = data[at]
    return values


@kernel
def _zero_the_rest(offsets: Array, data: Array, count: int) -> None:
    for row in range(len(offsets) - 1):
        values = data[offsets[row] : offsets[row + 1]]
        if len(values) > count:
            values[np.argsort(-np.abs(values), kind="mergesort")[count:]] = 0


def run_together(pattern: Matrix, matrix: Matrix) -> Matrix:
    """For each row of a pattern, the rows of a matrix that its columns name, end to end."""
    named = matrix[pattern.indices]
    return csr_array((named.data, named.indices, named.indptr[pattern.indptr]), (pattern.shape[0], matrix.shape[1]))


def widened(matrix: Matrix, width: int) -> Matrix:
    return csr_array((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], width))
