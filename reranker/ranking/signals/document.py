"""The document weight's signals: how useful everyone has found a hit, for like queries and in all."""

import numpy as np

from reranker.core.compiled import kernel
from reranker.ranking.records import USER_AT, Doc, Total, User, find_key, number, part
from reranker.ranking.signals.registry import EITHER_WAY, declare
from reranker.ranking.vectors import Floats, Integers, Table, Vector, get, value_in, volume

_CHOSEN = "People chose it in searches like this"
SAME_QUERY_VISITS = declare("same_query_visits", "document", slope=0.3, leeway=0.26, raises=_CHOSEN)
SIMILAR_QUERY_VISITS = declare("similar_query_visits", "document", slope=0.6, leeway=0.26, raises=_CHOSEN)
SIMILAR_QUERY_RELEVANCE = declare(
    "similar_query_relevance",
    "document",
    slope=0.3,
    leeway=1.7,
    raises="People found it useful for searches like this",
    lowers="People who opened it for searches like this got less from it than usual",
)
SIMILAR_QUERY_RATE = declare(
    "similar_query_rate",
    "document",
    slope=0.2,
    leeway=0.28,
    raises=_CHOSEN,
    lowers="People often pass it over for searches like this",
)
# Beside the visits from like queries, the rest may show that a document is good, or that it is about something else.
ALL_VISITS = declare("all_visits", "document", slope=0, leeway=0.27, least=EITHER_WAY, raises="People read it")
ALL_RATE = declare(
    "all_rate",
    "document",
    slope=0,
    leeway=0.42,
    raises="People tend to choose it",
    lowers="People tend to pass it over",
)
ALL_LATELY = declare("all_lately", "document", slope=0, leeway=0.47, raises="People have been reading it lately")
ALL_FIELDS = declare(
    "all_fields",
    "document",
    slope=0.3,
    leeway=1.5,
    raises="People tend to choose documents of its kind",
    lowers="People tend to pass over documents of its kind",
)

SHARP = 2.0  # A visit from a like query says more than one from anywhere.
RATE_PRIOR = 3.0  # Every document starts with so many visits, all of them expected.


@kernel
def measure_queries(entries: Vector, query: Table, docs: Integers, mean_relevance: float, signals: Floats) -> Floats:
    """Visits from past queries, each query counting by its cosine with this one, cubed.

    Returns how surely the user has found each hit by a like query before, which the same pass finds out.
    """
    finds, repeats = part(entries, USER_AT, User.FINDS), np.zeros(len(docs))
    for hit, doc in enumerate(docs):
        past_terms, past_visits = part(entries, doc, Doc.QUERY_TERMS), part(entries, doc, Doc.QUERY_VISITS)
        past_expected = part(entries, doc, Doc.QUERY_EXPECTED)
        same = own = useful = visits = expected = 0.0
        at = 0
        for past, entry in enumerate(part(entries, doc, Doc.QUERY_USEFUL)):
            cosine = 0.0
            for _ in range(entry.key):  # Not `dot` on a slice: making so many slices would double the time.
                cosine += past_terms[at].value * get(query, past_terms[at].key)
                at += 1
            if not cosine:
                continue
            likeness = cosine**3
            same += likeness**3 * entry.value
            useful += likeness * entry.value
            visits += likeness * past_visits[past].value
            expected += likeness * past_expected[past].value
            own += likeness * min(1.0, 3 * value_in(finds, find_key(number(entries, doc), past_visits[past].key)))
        repeats[hit] = min(1.0, own)
        signals[hit, SAME_QUERY_VISITS] = volume(SHARP * same)
        signals[hit, SIMILAR_QUERY_VISITS] = volume(SHARP * useful)
        signals[hit, SIMILAR_QUERY_RELEVANCE] = (useful - mean_relevance * visits) / (visits + 0.25)
        signals[hit, SIMILAR_QUERY_RATE] = signals[hit, SIMILAR_QUERY_VISITS] - volume(SHARP * expected)
    return repeats


@kernel
def useful_and_expected(signals: Floats, hit: int) -> tuple[float, float]:
    """The useful visits that a hit has had from like queries, and those that its positions led us to expect."""
    useful = signals[hit, SIMILAR_QUERY_VISITS]
    return np.expm1(useful) / (2 * SHARP), np.expm1(useful - signals[hit, SIMILAR_QUERY_RATE]) / (2 * SHARP)


@kernel
def measure_totals(entries: Vector, docs: Integers, mean_relevance: float, signals: Floats) -> None:
    start = RATE_PRIOR * max(mean_relevance, 0.1)
    for hit, doc in enumerate(docs):
        totals = part(entries, doc, Doc.TOTALS)
        if len(totals):
            useful, expected = float(totals[Total.USEFUL].value), float(totals[Total.EXPECTED].value)
            signals[hit, ALL_VISITS] = volume(useful)
            signals[hit, ALL_RATE] = np.log(np.float32((useful + start) / (expected + start)))
            signals[hit, ALL_LATELY] = volume(float(totals[Total.LATELY].value))
            signals[hit, ALL_FIELDS] = totals[Total.FIELDS].value
