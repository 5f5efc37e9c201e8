"""The signals that compare a hit's words: with the query, and with what has proved useful."""

import numpy as np
from numpy.typing import NDArray

from reranker.core.compiled import kernel
from reranker.ranking.records import ASKER, Doc, Person, Term, number, part, total_size
from reranker.ranking.signals import Signal
from reranker.ranking.vectors import (
    Floats,
    Integers,
    Table,
    Vector,
    add,
    dot,
    get,
    new_table,
    slot_of,
    table_of,
    value_in,
)

LEADERS = 10
USEFUL_HITS, TOP_HITS, QUERY_READING, OWN_READING = CENTRES = range(4)
CENTRE_COUNT = len(CENTRES)


@kernel
def measure_content(
    entries: Vector, terms: Integers, query: Table, docs: Integers, useful: Floats, signals: Floats
) -> None:
    """A hit's cosine with four centres, which share one table so that its terms are looked up once."""
    weights = _leaders(useful)
    size = total_size(entries, terms, Term.CONTENT) + len(part(entries, ASKER, Person.CONTENT))
    for hit, doc in enumerate(docs):
        if weights[hit, USEFUL_HITS] or weights[hit, TOP_HITS]:
            size += len(part(entries, doc, Doc.CONTENT))
    slots = new_table(size)
    centres = np.zeros((len(slots), CENTRE_COUNT), np.float32)
    for term in terms:
        _gather(slots, centres, QUERY_READING, part(entries, term, Term.CONTENT), get(query, number(entries, term)))
    _gather(slots, centres, OWN_READING, part(entries, ASKER, Person.CONTENT), 1.0)
    for hit, doc in enumerate(docs):
        for centre in USEFUL_HITS, TOP_HITS:
            if weights[hit, centre]:
                _gather(slots, centres, centre, part(entries, doc, Doc.CONTENT), weights[hit, centre])

    for hit, doc in enumerate(docs):
        signals[hit, Signal.CONTENT_LENGTH] = value_in(part(entries, doc, Doc.LENGTH), 0)
        of_useful = of_top = of_query = of_own = 0.0
        for entry in part(entries, doc, Doc.CONTENT):
            slot = slot_of(slots, entry.key)
            of_useful += entry.value * centres[slot, USEFUL_HITS]
            of_top += entry.value * centres[slot, TOP_HITS]
            of_query += entry.value * centres[slot, QUERY_READING]
            of_own += entry.value * centres[slot, OWN_READING]
        # A leader is not evidence for itself.
        signals[hit, Signal.LIKE_USEFUL_HITS] = _above(of_useful, weights[hit, USEFUL_HITS])
        signals[hit, Signal.LIKE_TOP_HITS] = _above(of_top, weights[hit, TOP_HITS])
        signals[hit, Signal.LIKE_QUERY_READING] = of_query
        signals[hit, Signal.LIKE_OWN_READING] = of_own


@kernel
def measure_words(entries: Vector, terms: Integers, docs: Integers, signals: Floats) -> None:
    """How much of the query, by idf, is in a hit's title, and how much is there, in its text or in its past queries."""
    asked, whole = _asked(entries, terms)
    for term in terms:
        key = number(entries, term)
        share = get(asked, key) / whole
        for hit, doc in enumerate(docs):
            title = part(entries, doc, Doc.TITLE)
            if value_in(title, key):
                signals[hit, Signal.TITLE_MATCH] += share
                signals[hit, Signal.TITLE_ASKED] += 1 / len(title)
                signals[hit, Signal.QUERY_COVERED] += share
            elif value_in(part(entries, doc, Doc.CONTENT), key) or value_in(part(entries, doc, Doc.PROFILE), key):
                signals[hit, Signal.QUERY_COVERED] += share


@kernel
def document_cosines(reading: Vector, entries: Vector, docs: Integers) -> Floats:
    """Will et al.'s content engine: each hit's cosine with the document whose record is `reading`."""
    return _matches(table_of(part(reading, 0, Doc.CONTENT)), entries, docs)


@kernel
def text_matches(asking: Vector, terms: Integers, entries: Vector, docs: Integers) -> Floats:
    """How well each hit's content matches the terms whose records are `asking`."""
    return _matches(_asked(asking, terms)[0], entries, docs)


@kernel
def _matches(table: Table, entries: Vector, docs: Integers) -> Floats:
    matches = np.zeros(len(docs))
    for hit, doc in enumerate(docs):
        matches[hit] = dot(table, part(entries, doc, Doc.CONTENT))
    return matches


@kernel
def _asked(entries: Vector, terms: Integers) -> tuple[Table, float]:
    """The terms by their idf among documents, and the sum of those."""
    asked, whole = new_table(4 * len(terms)), 1e-9
    for term in terms:
        idf = part(entries, term, Term.IDF)
        if len(idf):
            add(asked, number(entries, term), float(idf[0].value))
            whole += idf[0].value
    return asked, whole


@kernel
def _leaders(useful: Floats) -> Floats:
    """Each hit's share in the centre of the most useful hits, and in that of the engine's first."""
    weights = np.zeros((len(useful), 2))
    most = useful_total = top_total = 0.0
    for rank in range(min(LEADERS, len(useful))):
        leader, amount = 0, 0.0
        for hit in range(len(useful)):
            if useful[hit] > amount and not weights[hit, USEFUL_HITS]:
                leader, amount = hit, useful[hit]
        most = max(most, amount)
        weights[leader, USEFUL_HITS] += amount
        weights[rank, TOP_HITS] = 1 / (1 + rank)
        useful_total += amount
        top_total += weights[rank, TOP_HITS]
    for hit in range(len(useful)):
        weights[hit, USEFUL_HITS] /= useful_total + most / 2 + 0.05  # Little evidence makes a short centre.
        weights[hit, TOP_HITS] /= top_total
    return weights


@kernel
def _gather(slots: Table, centres: NDArray[np.float32], centre: int, vector: Vector, scale: float) -> None:
    for entry in vector:
        slot = slot_of(slots, entry.key)
        slots[slot].key = entry.key
        centres[slot, centre] += scale * entry.value


@kernel
def _above(cosine: float, own: float) -> float:
    return cosine - own if cosine - own > 1e-6 else 0.0
