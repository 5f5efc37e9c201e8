"""From matrices to records: a record is one row from each of several matrices. See `ranking.records`."""

from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np

from reranker.core.compiled import kernel
from reranker.ranking.records import OPENING
from reranker.ranking.vectors import ENTRY, FILTER_BITS, filter_bits
from reranker.training.sparse import BLOCK_ROWS, Array, Matrix, arrays

Part = TypeVar("Part", bound=IntEnum)


class BytePart(NamedTuple):
    """A part that holds plain bytes, under the names that a sparse matrix gives its entries."""

    indptr: Array
    indices: Array
    data: Array
    nnz: int


def byte_part(rows: Array) -> BytePart:
    """Rows of a whole number of entries. One that is all zeros is left out."""
    held = rows.view(np.uint8).any(axis=1)
    entries = rows[held].view(ENTRY)
    offsets = np.concatenate(([0], np.cumsum(held * entries.shape[1])))
    return BytePart(offsets, entries.ravel()["key"], entries.ravel()["value"], entries.size)


def dense_part(vectors: Array) -> BytePart:
    """Each vector as a scale, and a signed byte for each dimension. See `ranking.vectors`."""
    scales = np.zeros((len(vectors), 1), ENTRY)
    scales["value"] = np.maximum(vectors.max(axis=1), -vectors.min(axis=1))[:, None] / 127
    rows = np.hstack([scales.view(np.int8), np.empty(vectors.shape, np.int8)])
    for first in range(0, len(vectors), BLOCK_ROWS):
        block = slice(first, first + BLOCK_ROWS)
        rows[block, ENTRY.itemsize :] = np.rint(vectors[block] / np.maximum(scales["value"][block], 1e-30))
    return byte_part(rows)


def bloom_filters(matrix: Matrix) -> Array:
    """For each row, a Bloom filter of its columns."""
    offsets, columns, _ = arrays(matrix)
    return _bloom_filters(offsets, columns)


@kernel
def _bloom_filters(offsets: Array, columns: Array) -> Array:
    filters = np.zeros((len(offsets) - 1, FILTER_BITS // 8), np.uint8)
    for row in range(len(filters)):
        for column in columns[offsets[row] : offsets[row + 1]]:
            for bit in filter_bits(int(column)):
                filters[row, bit >> 3] |= 1 << (bit & 7)
    return filters


class _Records(Mapping[str, bytes]):
    """Records by key, one for each row of some matrices. A row that is empty in all of them has none."""

    def __init__(self, prefix: str, names: Sequence[str], matrices: Sequence[Matrix]) -> None:
        sizes = sum(np.diff(matrix.indptr) for matrix in matrices)
        self._row_of = {prefix + names[row]: row for row in np.flatnonzero(sizes).tolist()}

    def __iter__(self) -> Iterator[str]:
        return iter(self._row_of)

    def __len__(self) -> int:
        return len(self._row_of)


class Packed(_Records):
    """Records for kernels to read. Each is put together when it is asked for, from the parts laid end to end."""

    def __init__(self, prefix: str, names: Sequence[str], parts: dict[Part, Matrix]) -> None:
        """Takes the matrices out of `parts`, so that a large generation is never in memory twice."""
        super().__init__(prefix, names, list(parts.values()))
        self._entries = np.empty(sum(matrix.nnz for matrix in parts.values()), ENTRY)
        self._bounds, at = np.empty((len(names) + 1, len(parts)), np.int64), 0
        for place, which in enumerate(type(next(iter(parts)))):
            matrix = parts.pop(which)
            self._bounds[:, place], entries = at + matrix.indptr.astype(np.int64), self._entries[at : at + matrix.nnz]
            entries["key"], entries["value"], at = matrix.indices, matrix.data, at + matrix.nnz

    def __getitem__(self, key: str) -> bytes:
        return _record(self._entries, self._bounds, self._row_of[key]).tobytes()


@kernel
def _record(entries: Array, bounds: Array, row: int) -> Array:
    parts = bounds.shape[1]
    at = OPENING + parts + 1
    record = np.zeros(at + bounds[row + 1].sum() - bounds[row].sum(), ENTRY)
    record[0].key, record[1].key, record[OPENING].key = len(record), row, at
    for place in range(parts):
        for source in range(bounds[row, place], bounds[row + 1, place]):
            record[at] = entries[source]
            at += 1
        record[OPENING + place + 1].key = at
    return record


class Listings(_Records):
    """Records that name documents by key, for Python to read: one {key: weight} from each of several matrices."""

    def __init__(self, prefix: str, names: Sequence[str], docs: Sequence[str], matrices: Sequence[Matrix]) -> None:
        super().__init__(prefix, names, matrices)
        self._docs = docs
        self._matrices = [tuple(each.data for each in arrays(matrix)) for matrix in matrices]  # Quicker to index.

    def __getitem__(self, key: str) -> bytes:
        row, docs = self._row_of[key], self._docs
        return msgspec.msgpack.encode(
            [
                {docs[columns[at]]: values[at] for at in range(offsets[row], offsets[row + 1])}
                for offsets, columns, values in self._matrices
            ]
        )
