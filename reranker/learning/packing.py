"""From matrices to records: a record is one row from each of several matrices. See `ranking.records`."""

from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import TypeVar

import msgspec
import numpy as np

from reranker.compiled import kernel
from reranker.learning.sparse import Array, Matrix, arrays
from reranker.ranking.records import OPENING
from reranker.ranking.vectors import ENTRY

Part = TypeVar("Part", bound=IntEnum)


class _Records(Mapping[str, bytes]):
    """A row that is empty in every matrix has no record."""

    def __init__(self, prefix: str, names: Sequence[str], matrices: Sequence[Matrix]) -> None:
        self._sizes = np.sum([np.diff(matrix.indptr) for matrix in matrices], axis=0, dtype=np.int64)
        self._rows = np.flatnonzero(self._sizes)
        self._row_of = {prefix + names[row]: row for row in self._rows.tolist()}

    def __iter__(self) -> Iterator[str]:
        return iter(self._row_of)

    def __len__(self) -> int:
        return len(self._row_of)


class Packed(_Records):
    """Records for kernels to read, all in one array."""

    def __init__(self, prefix: str, names: Sequence[str], parts: Mapping[Part, Matrix]) -> None:
        matrices = [parts[which] for which in type(next(iter(parts)))]
        super().__init__(prefix, names, matrices)
        header = OPENING + len(matrices) + 1
        self._offsets = np.concatenate(([0], np.cumsum(np.where(self._sizes, self._sizes + header, 0))))
        self._entries = np.zeros(self._offsets[-1], ENTRY)

        starts, keys = self._offsets[self._rows], self._entries["key"]
        keys[starts] = np.diff(self._offsets)[self._rows]
        keys[starts + 1] = self._rows
        keys[starts + OPENING] = header
        for place, matrix in enumerate(matrices):
            _fill(self._entries, self._offsets, OPENING + place, *arrays(matrix))

    def __getitem__(self, key: str) -> bytes:
        row = self._row_of[key]
        return self._entries[self._offsets[row] : self._offsets[row + 1]].tobytes()


@kernel
def _fill(entries: Array, offsets: Array, bound: int, indptr: Array, indices: Array, data: Array) -> None:
    """Write one part of every record where its header's entry `bound` says, and note in the next where it ends."""
    for row in range(len(offsets) - 1):
        start = offsets[row]
        if offsets[row + 1] > start:
            at = start + entries[start + bound].key
            for source in range(indptr[row], indptr[row + 1]):
                entries[at].key, entries[at].value = indices[source], data[source]
                at += 1
            entries[start + bound + 1].key = at - start


class Listings(_Records):
    """Records that name documents by key, for Python to read: one {key: weight} from each of several matrices."""

    def __init__(self, prefix: str, names: Sequence[str], docs: Sequence[str], matrices: Sequence[Matrix]) -> None:
        super().__init__(prefix, names, matrices)
        self._docs = docs
        self._matrices = [(m.indptr.tolist(), m.indices.tolist(), m.data.tolist()) for m in matrices]

    def __getitem__(self, key: str) -> bytes:
        row, docs = self._row_of[key], self._docs
        return msgspec.msgpack.encode(
            [
                {docs[columns[at]]: values[at] for at in range(offsets[row], offsets[row + 1])}
                for offsets, columns, values in self._matrices
            ]
        )
