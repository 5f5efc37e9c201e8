"""The document weight's signals: how useful everyone has found a hit, for like queries and in all."""

import numpy as np

from reranker.core.compiled import subroutine
from reranker.ranking.records import Doc, Total, User, find_key, number, part
from reranker.ranking.signals.registry import EITHER_WAY, declare
from reranker.ranking.vectors import Floats, Integers, Table, Vector, get, table_of, volume

_CHOSEN = "People chose it in searches like this"
SAME_QUERY_VISITS = declare("same_query_visits", "document", slope=0.3, leeway=0.4, raises=_CHOSEN)
SIMILAR_QUERY_VISITS = declare("similar_query_visits", "document", slope=0.8, leeway=0.4, raises=_CHOSEN)
SIMILAR_QUERY_RELEVANCE = declare(
    "similar_query_relevance",
    "document",
    slope=0.3,
    leeway=2.5,
    raises="People found it useful for searches like this",
    lowers="People who opened it for searches like this got less from it than usual",
)
SIMILAR_QUERY_RATE = declare(
    "similar_query_rate",
    "document",
    slope=0.2,
    leeway=0.4,
    raises=_CHOSEN,
    lowers="People often pass it over for searches like this",
)
# Visits from unlike queries may show that a document is good, or that it is about something else.
OTHER_QUERY_VISITS = declare(
    "other_query_visits", "document", slope=0, leeway=0.4, least=EITHER_WAY, raises="People read it"
)
ALL_RATE = declare(
    "all_rate",
    "document",
    slope=0,
    leeway=0.6,
    raises="People tend to choose it",
    lowers="People tend to pass it over",
)
LIKE_CHOSEN = declare("like_chosen", "document", slope=0.3, leeway=2, raises="People tend to choose ones like it")
ALL_LATELY = declare("all_lately", "document", slope=0, leeway=0.7, raises="People have been reading it lately")
ALL_FIELDS = declare(
    "all_fields",
    "document",
    slope=0.3,
    leeway=2,
    raises="People tend to choose documents of its kind",
    lowers="People tend to pass over documents of its kind",
)

SHARP = 2.0  # A visit from a like query says more than one from anywhere.


@subroutine
def measure_queries(
    entries: Vector, user: int, query: Table, docs: Integers, mean_relevance: float, signals: Floats
) -> tuple[Floats, Floats]:
    """Visits from past queries, each query counting by its cosine with this one, cubed.

    Returns each hit's useful visits, and how surely the user has found it by a like query before.
    """
    finds, found, repeats = table_of(part(entries, user, User.FINDS)), np.zeros(len(docs)), np.zeros(len(docs))
    sums = np.zeros(1)
    for hit, doc in enumerate(docs):
        past_terms, past_visits = part(entries, doc, Doc.QUERY_TERMS), part(entries, doc, Doc.QUERY_VISITS)
        past_expected = part(entries, doc, Doc.QUERY_EXPECTED)
        # A cosine is a difference of running sums. A short loop for each query would be mispredicted every time.
        if len(sums) <= len(past_terms):
            sums = np.zeros(2 * len(past_terms))
        total = 0.0
        for at, term in enumerate(past_terms):
            sums[at + 1] = total = total + term.value * get(query, term.key)
        same = own = useful = visits = expected = 0.0
        at = 0
        for past, entry in enumerate(part(entries, doc, Doc.QUERY_USEFUL) if total else past_terms[:0]):
            likeness = (sums[at + entry.key] - sums[at]) ** 3
            at += entry.key
            same += likeness**3 * entry.value
            useful += likeness * entry.value
            visits += likeness * past_visits[past].value
            expected += likeness * past_expected[past].value
            own += likeness * min(1.0, 3 * get(finds, find_key(number(entries, doc), past_visits[past].key)))
        found[hit], repeats[hit] = useful, min(1.0, own)
        signals[hit, SAME_QUERY_VISITS] = volume(SHARP * same)
        signals[hit, SIMILAR_QUERY_VISITS] = volume(SHARP * useful)
        signals[hit, SIMILAR_QUERY_RELEVANCE] = (useful - mean_relevance * visits) / (visits + 0.25)
        signals[hit, SIMILAR_QUERY_RATE] = signals[hit, SIMILAR_QUERY_VISITS] - volume(SHARP * expected)
    return found, repeats


@subroutine
def useful_and_expected(signals: Floats, hit: int) -> tuple[float, float]:
    """The useful visits that a hit has had from like queries, and those that its positions led us to expect."""
    useful = signals[hit, SIMILAR_QUERY_VISITS]
    return np.expm1(useful) / (2 * SHARP), np.expm1(useful - signals[hit, SIMILAR_QUERY_RATE]) / (2 * SHARP)


@subroutine
def measure_totals(entries: Vector, docs: Integers, like_queries: Floats, signals: Floats) -> None:
    """`like_queries` is each hit's useful visits from queries like this one."""
    for hit, doc in enumerate(docs):
        totals = part(entries, doc, Doc.TOTALS)
        if len(totals):
            others = volume(float(totals[Total.USEFUL].value)) - volume(like_queries[hit])
            signals[hit, OTHER_QUERY_VISITS] = others if others > 1e-4 else 0.0
            signals[hit, ALL_RATE] = totals[Total.APPEAL].value
            signals[hit, LIKE_CHOSEN] = totals[Total.TEXT_APPEAL].value
            signals[hit, ALL_LATELY] = volume(float(totals[Total.LATELY].value))
            signals[hit, ALL_FIELDS] = totals[Total.FIELDS].value
