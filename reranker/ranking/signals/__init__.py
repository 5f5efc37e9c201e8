"""Measure every signal of one request's hits. Training fits the blend on this same kernel."""

import numpy as np

from reranker.core.compiled import kernel, subroutine
from reranker.ranking.records import Term, number, part
from reranker.ranking.signals.document import measure_queries, measure_totals
from reranker.ranking.signals.registry import SIGNALS, WEIGHTS
from reranker.ranking.signals.task import measure_task
from reranker.ranking.signals.text import measure_engine, measure_top_hits, measure_words
from reranker.ranking.signals.user import measure_groups, measure_history, measure_ratings, measure_taste
from reranker.ranking.tasks import NOT_GIVEN, likeliest_task
from reranker.ranking.vectors import Floats, Integers, Table, Vector, add, borrowed, roomy_table

__all__ = ["SIGNALS", "WEIGHTS", "measure"]

SIGNAL_COUNT = len(SIGNALS)


@kernel
def measure(
    entries: Vector,
    starts: Integers,
    term_count: int,
    scores: Floats,
    read: Vector,
    fresh: Integers,
    leanings: Floats,
    task: int,
    unknown_idf: float,
    mean_relevance: float,
) -> tuple[Floats, Integers, Floats, int]:
    """A row of signals for each hit.

    `starts` are those of the records of the user, the task, the groups, the terms and the hits. `read` and `fresh` are
    the records of the documents that the user has just read, with one of `leanings` for each. Returns the engine's
    scores as shares of the first, the hits' tiers, the signals, and the task that they were measured in.
    """
    entries, first_hit = borrowed(entries), len(starts) - len(scores)
    first_term = first_hit - term_count
    user, groups, terms, docs = starts[0], starts[2:first_term], starts[first_term:first_hit], starts[first_hit:]
    signals, query = np.zeros((len(docs), SIGNAL_COUNT)), query_vector(entries, terms, unknown_idf)
    certainty = 1.0
    if task == NOT_GIVEN:
        task, certainty = likeliest_task(entries, user, terms, query)

    shares, tiers = measure_engine(scores, signals)
    measure_words(entries, terms, docs, signals)
    measure_top_hits(entries, docs, signals)
    like_queries, repeats = measure_queries(entries, user, query, docs, mean_relevance, signals)
    measure_totals(entries, docs, like_queries, signals)
    measure_history(entries, user, docs, repeats, signals)
    measure_taste(entries, user, docs, read, fresh, leanings, signals)
    measure_groups(entries, user, groups, docs, len(leanings), signals)
    measure_ratings(entries, user, docs, signals)
    measure_task(entries, starts[1], terms, docs, task, certainty, signals)
    return shares, tiers, signals, task


@subroutine
def query_vector(entries: Vector, terms: Integers, unknown_idf: float) -> Table:
    """The query's terms by their idf among queries, with unit length. An unknown term counts towards the length."""
    query, length = roomy_table(4 * len(terms)), 0.0
    for term in terms:
        idf = part(entries, term, Term.IDF)
        length += (idf[1].value if len(idf) else unknown_idf) ** 2
    for term in terms:
        idf = part(entries, term, Term.IDF)
        if len(idf):
            add(query, number(entries, term), idf[1].value / np.sqrt(length))
    return query
