"""From matrices to records: a record is one row from each of several matrices. See `ranking.records`."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np

from reranker.core.compiled import kernel
from reranker.ranking.records import OPENING
from reranker.ranking.vectors import ENTRY, FILTER_BITS, filter_bits
from reranker.training.sparse import Array, Matrix, arrays

Part = TypeVar("Part", bound=IntEnum)
Records = Iterator[tuple[str, bytes]]  # With their keys.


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
    levels = np.rint(vectors / np.maximum(scales["value"], 1e-30)).astype(np.int8)
    return byte_part(np.hstack([scales.view(np.int8), levels]))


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


def packed(keys: Sequence[str], numbers: Array, parts: dict[Part, Matrix]) -> dict[str, bytes]:
    """Records for kernels to read, given each row's key and number. A row that is empty in every part has none."""
    matrices = [parts[which] for which in type(next(iter(parts)))]
    lengths = np.column_stack([np.diff(matrix.indptr) for matrix in matrices])
    header = OPENING + len(parts) + 1
    offsets = np.cumsum(np.column_stack([np.full(len(keys), header), lengths]), axis=1)
    sizes = offsets[:, -1]
    starts, entries = np.cumsum(sizes) - sizes, np.zeros(sizes.sum(), ENTRY)
    entries["key"][starts[:, None] + np.arange(header)] = np.column_stack([sizes, numbers, offsets])
    for place, matrix in enumerate(matrices):
        at = np.repeat(starts + offsets[:, place] - matrix.indptr[:-1], lengths[:, place]) + np.arange(matrix.nnz)
        entries["key"][at], entries["value"][at] = matrix.indices, matrix.data
    places = zip(keys, starts.tolist(), sizes.tolist(), strict=True)
    return {key: entries[start : start + size].tobytes() for key, start, size in places if size > header}


def listings(prefix: str, names: Sequence[str] | Array, docs: Array, matrices: Sequence[Matrix]) -> Records:
    """Records that name documents by key, for Python to read: one {key: weight} from each of several matrices."""
    views = [[each.data for each in arrays(matrix)] for matrix in matrices]  # Quicker to index.
    for row in np.flatnonzero(sum(np.diff(matrix.indptr) for matrix in matrices)).data:
        weights = [
            {docs[columns[at]]: values[at] for at in range(offsets[row], offsets[row + 1])}
            for offsets, columns, values in views
        ]
        yield prefix + names[row], msgspec.msgpack.encode(weights)
