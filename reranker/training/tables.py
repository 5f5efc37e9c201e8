"""Tables and matrices that are too large to hold: only the column or the block in use is in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse, vstack

from reranker.training.jobs import Jobs, Kept
from reranker.training.sparse import Array, Matrix

TASK_ROWS = 60_000  # About so many visits, or their equal in other work, make one task.


class Table:
    """Named columns of one length. A subclass declares them."""

    def __init__(self, **columns: Array | Kept[Array]) -> None:
        self.columns = columns

    def __getattr__(self, name: str) -> Array:
        if (column := vars(self).get("columns", {}).get(name)) is None:
            raise AttributeError(name)
        values: Array = column() if callable(column) else column
        return values

    def __len__(self) -> int:
        return len(getattr(self, next(iter(self.columns))))

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(**{name: getattr(self, name)[rows] for name in self.columns})

    def select(self, *names: str) -> Self:
        return type(self)(**{name: self.columns[name] for name in names})

    def add(self, jobs: Jobs, **columns: Array) -> Self:
        """Add or replace columns, and put them aside."""
        self.columns |= {name: jobs.keep(column) for name, column in columns.items()}
        return self

    @classmethod
    def joined(cls, tables: Iterable[Self], jobs: Jobs, rows: Array | slice = slice(None)) -> Self:
        """The tables end to end, or some rows of that."""
        pieces: dict[str, list[Kept[Array]]] = {}
        for table in tables:
            for name, column in table.columns.items():
                pieces.setdefault(name, []).append(column if callable(column) else jobs.keep(column))
        joined = cls()
        for name, loaders in pieces.items():  # A mapped piece holds a file descriptor, so each is copied and let go.
            joined.add(jobs, **{name: np.concatenate([load().copy() for load in loaders])[rows]})
        return joined

    def by(self, key: str, among: Array | None = None, base_cost: float = 0) -> Iterator[tuple[Array, Self]]:
        """Tasks' shares of the table: some values of a column, in rising order, with all the rows that hold them.

        With `among`, those are the values. A value costs `base_cost` rows more than it has.
        """
        counts = np.bincount(getattr(self, key), minlength=0 if among is None else among.max(initial=0) + 1)
        values = np.flatnonzero(counts) if among is None else among
        for span in spans(counts[values] + base_cost):
            chosen = np.zeros(len(counts), bool)
            chosen[values[span]] = True
            yield values[span], self[np.flatnonzero(chosen[getattr(self, key)])]


class Blocks:
    """A sparse or dense matrix, kept as blocks of rows. There is at least one."""

    def __init__(self, jobs: Jobs, blocks: Iterable[Matrix] = ()) -> None:
        self._jobs, self._starts = jobs, [0]
        self._blocks: list[Kept[Matrix]] = []
        for block in blocks:
            self.append(block)

    def append(self, block: Matrix) -> None:
        self._starts.append(self._starts[-1] + block.shape[0])
        self._blocks.append(self._jobs.keep(block))

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[tuple[slice, Matrix]]:
        return ((slice(*ends), load()) for ends, load in zip(pairwise(self._starts), self._blocks, strict=True))

    def __getitem__(self, rows: Array) -> Matrix:
        order = np.argsort(rows, kind="stable")
        groups = np.split(rows[order], np.searchsorted(rows[order], self._starts[1:-1]))
        places = zip(self._blocks, self._starts, groups, strict=False)
        pieces = [load()[own - start] for load, start, own in places if len(own)] or [self._blocks[0]()[:0]]
        return stacked(pieces) if (np.diff(rows) >= 0).all() else stacked(pieces)[np.argsort(order)]

    def map(self, function: Callable[[Matrix], Matrix]) -> "Blocks":
        return Blocks(self._jobs, (function(block) for _, block in self))

    def dot(self, right: Array) -> Array:
        """This matrix times a vector."""
        return np.concatenate([block @ right for _, block in self])

    def combined(self, weights: Matrix) -> Matrix:
        """A vector or a sparse matrix times this one: weighted sums of its rows."""
        by_row = weights.T.tocsr() if issparse(weights) else weights
        return total(by_row[rows].T @ block for rows, block in self)


def spans(costs: Array) -> list[slice]:
    """Cut a list of costs into runs that are each worth a task. There is at least one, though it may be empty."""
    tasks = np.ceil(costs.sum() / TASK_ROWS).astype(int)
    cuts = np.searchsorted(np.cumsum(costs), np.linspace(0, costs.sum(), tasks + 1)[1:-1], "right")
    return [slice(*ends) for ends in pairwise([0, *np.unique(cuts[cuts > 0]).tolist(), len(costs)])]


def even_spans(count: int, cost: float = 1) -> list[slice]:
    return spans(np.full(count, cost))


def stacked(blocks: Sequence[Matrix]) -> Matrix:
    return vstack(blocks, "csr") if issparse(blocks[0]) else np.concatenate(blocks)


def total(amounts: Iterable[Any]) -> Any:
    """As `sum`, but adding to the first in place."""
    amounts = iter(amounts)
    result = next(amounts)
    for amount in amounts:
        result += amount
    return result


def in_blocks(function: Callable[..., Matrix], matrix: Matrix, *others: Any, jobs: Jobs = Jobs()) -> Matrix:  # noqa: B008
    """What a function gives for a sparse matrix's rows, a block at a time, so that its work fits in memory."""
    costs = np.diff(matrix.indptr) / 4 + 1
    return stacked(list(jobs.map(function, ((matrix[rows], *others) for rows in spans(costs)))))
