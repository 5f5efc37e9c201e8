"""Measure every signal of one request's hits. Training fits the blend on this same kernel."""

import numpy as np

from reranker.core.compiled import kernel, long_kernel
from reranker.ranking.content import measure_content, measure_words
from reranker.ranking.records import Term, number, part, record_starts
from reranker.ranking.signals import SIGNAL_COUNT, Signal
from reranker.ranking.tasks import NOT_GIVEN, likeliest_task, matching_topics
from reranker.ranking.thesis import fuzzy_scores, utwi_weights
from reranker.ranking.vectors import Floats, Integers, Table, Vector, add, new_table
from reranker.ranking.visits import measure_groups, measure_queries


@long_kernel
def assess(
    entries: Vector,
    term_count: int,
    scores: Floats,
    task: int,
    unknown_idf: float,
    mean_relevance: float,
    controller: Floats,
) -> tuple[Integers, Integers, Floats, int]:
    """All the compiled work that every request needs, in one call, since another can go on meanwhile.

    `entries` holds the records of the person, the terms and the hits. Returns where those of the terms and the hits
    start, the signals, and their task.
    """
    starts = record_starts(entries, 1 + term_count + len(scores))
    terms, docs = starts[1 : 1 + term_count], starts[1 + term_count :]
    signals, task = _measure(entries, terms, docs, _relative(scores), task, unknown_idf, mean_relevance, controller)
    return terms, docs, signals, task


@kernel
def _measure(
    entries: Vector,
    terms: Integers,
    docs: Integers,
    scores: Floats,
    task: int,
    unknown_idf: float,
    mean_relevance: float,
    controller: Floats,
) -> tuple[Floats, int]:
    """A row of signals for each hit, and the task that they were measured in."""
    signals = np.zeros((len(docs), SIGNAL_COUNT))
    query = _query_vector(entries, terms, unknown_idf)
    certainty = 1.0
    if task == NOT_GIVEN:
        task, certainty = likeliest_task(entries, terms, query)
    utwi, fuzzy = utwi_weights(entries, terms, docs, task), fuzzy_scores(entries, terms, docs, task, controller)
    mean, spread = scores.mean(), 4 * (scores.std() + 0.02)
    for hit in range(len(docs)):
        signals[hit, Signal.ENGINE_SCORE] = scores[hit]
        signals[hit, Signal.ENGINE_RANK] = -np.log(np.float32(1 + hit))
        signals[hit, Signal.ENGINE_LEAD] = (scores[hit] - mean) / spread
        signals[hit, Signal.UTWI] = utwi[hit] / max(1, len(terms))
        signals[hit, Signal.FUZZY] = fuzzy[hit] / max(1, len(terms))
    useful = measure_queries(entries, query, docs, mean_relevance, signals)
    measure_groups(entries, matching_topics(entries, terms, query), task, certainty, docs, mean_relevance, signals)
    measure_words(entries, terms, docs, signals)
    measure_content(entries, terms, query, docs, useful, signals)
    return signals, task


@kernel
def _relative(scores: Floats) -> Floats:
    """The engine's scores as shares of the first, never rising. Where they say nothing, the rank stands in."""
    telling = scores[0] > 0
    for score in scores:
        telling &= 0 <= score < np.inf
    relative = np.ones(len(scores))
    for rank in range(1, len(scores)):
        relative[rank] = min(scores[rank] / scores[0], relative[rank - 1]) if telling else 1 / (1 + rank / 10)
    return relative


@kernel
def _query_vector(entries: Vector, terms: Integers, unknown_idf: float) -> Table:
    """Weighted by idf among queries, with unit length. A term that is new to us still counts towards the length."""
    query, length = new_table(4 * len(terms)), 0.0
    for term in terms:
        idf = part(entries, term, Term.IDF)
        length += (idf[1].value if len(idf) else unknown_idf) ** 2
    for term in terms:
        idf = part(entries, term, Term.IDF)
        if len(idf):
            add(query, number(entries, term), idf[1].value / np.sqrt(length))
    return query
