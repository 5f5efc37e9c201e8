"""Compare the hits' words with another document's, or with a text's."""

import numpy as np

from reranker.core.compiled import kernel, subroutine
from reranker.ranking.records import Doc, Term, number, part
from reranker.ranking.vectors import Floats, Integers, Table, Vector, add, dot, new_table, table_of


@kernel
def document_cosines(reading: Vector, entries: Vector, docs: Integers) -> Floats:
    """Will et al.'s content engine: each hit's cosine with the document whose record is `reading`."""
    return content_matches(table_of(part(reading, 0, Doc.CONTENT)), entries, docs)


@kernel
def text_matches(term_records: Vector, terms: Integers, entries: Vector, docs: Integers) -> Floats:
    """How well each hit's content matches some terms, each weighted by its idf among documents."""
    weights = new_table(4 * len(terms))
    for term in terms:
        idf = part(term_records, term, Term.IDF)
        if len(idf):
            add(weights, number(term_records, term), float(idf[0].value))
    return content_matches(weights, entries, docs)


@subroutine
def content_matches(weights: Table, entries: Vector, docs: Integers) -> Floats:
    """The dot product of each hit's content with some term weights."""
    matches = np.zeros(len(docs))
    for hit, doc in enumerate(docs):
        matches[hit] = dot(weights, part(entries, doc, Doc.CONTENT))
    return matches
