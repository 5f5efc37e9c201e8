"""Measure every signal of one request's hits. Training fits the blend on this same kernel."""

import numpy as np

from reranker.compiled import kernel, long_kernel
from reranker.ranking.content import measure_content, measure_words
from reranker.ranking.records import Term, number, part
from reranker.ranking.signals import SIGNAL_COUNT, Signal
from reranker.ranking.tasks import NOT_GIVEN, likeliest_task, matching_topics
from reranker.ranking.thesis import fuzzy_scores, utwi_weights
from reranker.ranking.vectors import Floats, Integers, Table, Vector, add, new_table
from reranker.ranking.visits import measure_groups, measure_queries


@long_kernel
def measure(
    entries: Vector,
    terms: Integers,
    docs: Integers,
    scores: Floats,
    task: int,
    unknown_idf: float,
    mean_relevance: float,
    controller: Floats,
) -> tuple[Floats, int]:
    """A row of signals for each hit, and the task that they were measured in.

    `entries` opens with the person's record; `terms` and `docs` say where the others start.
    """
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
def relative_scores(scores: Floats) -> Floats:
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
