"""The documents' own fields as facets, and who chooses which facets more often than expected.

A facet is a value of a category, or one of a few overlapping ranges of a number or a date. So one measure serves every
kind of field, and a liking for the middle of a range is as easy to learn as one for an end.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from reranker.core.settings import FieldKind
from reranker.ranking.knowledge import Scale
from reranker.training.log import Visits
from reranker.training.sparse import Array, Matrix, Numbering, counted, refill, sum_by, top_k, unit_rows, widened
from reranker.training.tables import Blocks, total

RANGES = 4
MOST_FACETS, FACETS_PER_DOCUMENT, KEPT = 512, 16, 64


class Field(NamedTuple):
    values: list[str]  # The distinct ones.
    lists: Matrix  # Document by value, in the order given.

    def firsts(self) -> tuple[Array, Array]:
        """The documents that have the field, and the first value of each."""
        docs = np.flatnonzero(np.diff(self.lists.indptr))
        return docs, self.lists.indices[self.lists.indptr[docs]]

    def positions(self, kind: FieldKind) -> Array:
        """Of each value of an ordered field, or NaN."""
        return np.array(list(map(Scale(kind).position, self.values)), float)


def facets_of(fields: Iterable[tuple[Field, FieldKind]], documents: int) -> Matrix:
    """Document by facet. Only the commonest facets are kept, and none that is one document's alone."""
    blocks = [_ranges(field, kind) if kind in ("number", "date") else _categories(field) for field, kind in fields]
    facets = hstack([csr_array((documents, 0), dtype=np.float32), *blocks], "csr")
    sizes = np.bincount(facets.indices, minlength=facets.shape[1])
    commonest = np.argsort(-sizes, kind="stable")[:MOST_FACETS]
    return top_k(facets[:, commonest[sizes[commonest] > 1]], FACETS_PER_DOCUMENT)


def _categories(field: Field) -> Matrix:
    facets = Numbering()
    lists = facets.adopted([value.casefold() for value in field.values], field.lists.copy())
    return unit_rows(counted(widened(lists, len(facets))))


def _ranges(field: Field, kind: FieldKind) -> Matrix:
    """Triangular fuzzy sets over the values' ranks, which a few huge values cannot skew."""
    docs, values = field.firsts()
    positions = field.positions(kind)[values]
    known = np.isfinite(positions)
    _, position, ties = np.unique(positions[known], return_inverse=True, return_counts=True)
    places = (np.cumsum(ties) - ties / 2)[position] / max(1, len(position)) * (RANGES - 1)
    memberships = np.zeros((field.lists.shape[0], RANGES), np.float32)
    memberships[docs[known]] = np.maximum(0, 1 - abs(places[:, None] - np.arange(RANGES)))
    return csr_array(memberships)


def choices(
    visits: Visits, owner: Array, owners: int, votes: Array, looks: Blocks, facets: Matrix, appeal: Array, usual: Array
) -> tuple[Matrix, Matrix]:
    """Owner by facet: the votes that it got from the owner's visits, and those that were to be expected.

    A document is expected to be chosen by its appeal, times the chance in `looks` that the visit's search showed it.
    Where that list is not known, each facet is expected by its share in `usual`.
    """
    if not facets.nnz:
        return (csr_array((owners, facets.shape[1])),) * 2
    chosen = sum_by(owner, visits.doc, votes, (owners, len(appeal))) @ facets
    searches, appealing = sum_by(visits.search, owner, votes, (len(looks), owners)), diags_array(appeal) @ facets

    def expected(own: Matrix, block: Matrix) -> Matrix:
        offered = block @ appeal
        listed = (diags_array(1 / np.where(offered > 0, offered, np.inf)) @ own).T.tocsr() @ block @ appealing
        return listed + csr_array(((offered == 0) @ own)[:, None]) @ csr_array(usual[None])

    return chosen, total(expected(searches[rows], block) for rows, block in looks)


def affinities(chosen: Matrix, expected: Matrix, prior: float) -> Matrix:
    """log((chosen + prior) / (expected + prior)), of each row's most telling facets."""
    ratios = (chosen / prior).log1p() - (expected / prior).log1p()
    return top_k(refill(ratios, ratios.data * (abs(ratios.data) > 0.01)), KEPT)
