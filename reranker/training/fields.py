"""The documents' own fields as facets, and who chooses which facets more often than expected.

A facet is a value of a category, or one of a few overlapping ranges of a number or a date. So one measure serves every
kind of field, and a liking for the middle of a range is as easy to learn as one for an end.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack
from scipy.stats import rankdata

from reranker.core.settings import FieldKind
from reranker.ranking.knowledge import Scale, values_of
from reranker.training.log import numbering
from reranker.training.sparse import Array, Matrix, in_blocks, sum_by, top_k, unit_rows

RANGES = 4
MOST_FACETS, FACETS_PER_DOCUMENT, KEPT = 512, 16, 64


def facets_of(metadata: Mapping[int, Mapping[str, Any]], kinds: Mapping[str, FieldKind], documents: int) -> Matrix:
    """Document by facet. Only the commonest facets are kept, and none that is one document's alone."""
    blocks = [csr_array((documents, 0), dtype=np.float32)]
    for field, kind in kinds.items():
        values = {doc: values_of(fields[field]) for doc, fields in metadata.items() if field in fields}
        ordered = kind in ("number", "date")
        blocks.append(_ranges(values, Scale(kind), documents) if ordered else _categories(values, documents))
    facets = hstack(blocks, "csr")
    sizes = np.bincount(facets.indices, minlength=facets.shape[1])
    commonest = np.argsort(-sizes, kind="stable")[:MOST_FACETS]
    return top_k(facets[:, commonest[sizes[commonest] > 1]], FACETS_PER_DOCUMENT)


def _categories(values: Mapping[int, list[Any]], documents: int) -> Matrix:
    facets = numbering()
    pairs = np.array([(doc, facets[str(value).casefold()]) for doc, own in values.items() for value in own], int)
    docs, numbers = pairs.reshape(-1, 2).T
    return unit_rows(sum_by(docs, numbers, 1, (documents, len(facets))))


def _ranges(values: Mapping[int, list[Any]], scale: Scale, documents: int) -> Matrix:
    """Triangular fuzzy sets over the values' ranks, which a few huge values cannot skew."""
    positions = np.array([scale.position(own[0]) for own in values.values()], float)
    known = np.isfinite(positions)
    docs = np.array(list(values), int)[known]
    places = (rankdata(positions[known]) - 0.5) / max(1, len(docs)) * (RANGES - 1)
    memberships = np.zeros((documents, RANGES), np.float32)
    memberships[docs] = np.maximum(0, 1 - abs(places[:, None] - np.arange(RANGES)))
    return csr_array(memberships)


class Choices:
    """Each visit as a choice of one document among those that its search showed."""

    def __init__(self, facets: Matrix, doc: Array, search: Array, looks: Matrix, appeal: Array, usual: Array) -> None:
        """A document is expected to be chosen by its appeal, times the chance in `looks` that a search showed it.

        Where a search's list is not known, it is expected in proportion to `usual`.
        """
        visit, totals = np.arange(len(doc)), (looks @ appeal)[search]
        self._facets, self._looks, self._appealing = facets, looks, diags_array(appeal, format="csr") @ facets
        self._chosen = sum_by(visit, doc, 1, (len(doc), facets.shape[0]))
        self._searches = sum_by(visit, search, 1 / np.where(totals > 0, totals, np.inf), (len(doc), looks.shape[0]))
        self._unlisted, self._usual = totals == 0, usual @ facets / max(usual.sum(), 1e-9)

    def affinities(self, visits: Matrix, prior: float) -> Matrix:
        """For each row of weights on the visits: log((chosen + prior) / (expected + prior)) of its telling facets."""

        def block(rows: Matrix) -> list[Matrix]:
            chosen = (rows @ self._chosen @ self._facets).toarray()
            expected = (rows @ self._searches @ self._looks @ self._appealing).toarray()
            expected += np.outer(rows @ self._unlisted, self._usual)
            ratios = np.log((chosen + prior) / (expected + prior))
            return [top_k(csr_array(ratios * (abs(ratios) > 0.01), dtype=np.float32), KEPT)]

        if not self._facets.nnz:
            return csr_array((visits.shape[0], self._facets.shape[1]))
        return in_blocks(block, visits)[0]
