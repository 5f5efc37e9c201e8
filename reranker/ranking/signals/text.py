"""The text weight's signals: how well a hit matches the query, by the engine's score and by its words."""

import numpy as np

from reranker.core.compiled import subroutine
from reranker.ranking.content import content_matches
from reranker.ranking.records import Doc, Term, Total, number, part, total_size
from reranker.ranking.signals.registry import EITHER_WAY, declare
from reranker.ranking.vectors import Floats, Integers, Vector, add_vector, in_filter, roomy_table, value_in

_MATCHES = "It matches your words well"
# Visits are too few and too biased to prove the engine worthless, so its score always counts.
ENGINE_SCORE = declare("engine_score", "text", slope=2, leeway=2, least=0.25, raises=_MATCHES)
# Fitted, this would learn position bias and call it relevance.
ENGINE_RANK = declare("engine_rank", "text", slope=0.05, leeway=0)
TITLE_MATCH = declare("title_match", "text", slope=0, leeway=1.5, raises="Your words are in its title")
QUERY_COVERED = declare("query_covered", "text", slope=0, leeway=2, raises=_MATCHES)
LIKE_TOP_HITS = declare("like_top_hits", "text", slope=0, leeway=4, raises="It is like the best matches")
CONTENT_LENGTH = declare("content_length", "text", slope=0, leeway=1, least=EITHER_WAY)

GAP = 5  # Scores this many times apart were set apart on purpose, by a boost or a burial.
TOP_HITS = 10


@subroutine
def measure_engine(scores: Floats, signals: Floats) -> tuple[Floats, Integers]:
    """Returns the scores as shares of the first, and each hit's tier: how many gaps lie above it.

    The signals start afresh in each tier, so that a boosted hit does not flatten the scores of the rest.
    Where the scores say nothing, the rank stands in.
    """
    telling = scores[0] > 0
    for score in scores:
        telling &= 0 <= score < np.inf
    best_below, best = np.zeros(len(scores)), 0.0
    for hit in range(len(scores) - 1, -1, -1):
        best_below[hit] = best = max(scores[hit], best)

    shares, tiers, first = np.zeros(len(scores)), np.zeros(len(scores), np.int64), 0
    shares[0] = 1.0
    for hit in range(len(scores)):
        if hit:
            shares[hit] = min(scores[hit] / scores[0], shares[hit - 1]) if telling else 1 / (1 + hit / 10)
            gap = telling and 0 < shares[hit - 1] >= (GAP - 1e-9) * best_below[hit] / scores[0]
            tiers[hit], first = tiers[hit - 1] + gap, hit if gap else first
        signals[hit, ENGINE_SCORE] = shares[hit] / shares[first] if shares[first] else 0.0
        signals[hit, ENGINE_RANK] = -np.log(np.float32(1 + hit - first))
    return shares, tiers


@subroutine
def measure_words(entries: Vector, terms: Integers, docs: Integers, signals: Floats) -> None:
    """How much of the query, by idf, is in a hit's title, and how much is there, in its text or in its past queries."""
    keys, idfs, total = np.zeros(len(terms), np.int64), np.zeros(len(terms)), 1e-9
    for place, term in enumerate(terms):
        keys[place], idfs[place] = number(entries, term), value_in(part(entries, term, Term.IDF), 0)
        total += idfs[place]
    for hit, doc in enumerate(docs):
        title, words = part(entries, doc, Doc.TITLE), part(entries, doc, Doc.WORDS)
        profile = part(entries, doc, Doc.PROFILE)
        for place in range(len(keys)):
            key, share = keys[place], idfs[place] / total
            if value_in(title, key):
                signals[hit, TITLE_MATCH] += share
                signals[hit, QUERY_COVERED] += share
            elif in_filter(words, key) or value_in(profile, key):
                signals[hit, QUERY_COVERED] += share
        signals[hit, CONTENT_LENGTH] = value_in(part(entries, doc, Doc.TOTALS), Total.LENGTH.value)


@subroutine
def measure_top_hits(entries: Vector, docs: Integers, signals: Floats) -> None:
    """Pseudo-relevance feedback: a hit's cosine with the centre of the engine's first hits, less its own part in it."""
    top = docs[:TOP_HITS]
    centre, total = roomy_table(total_size(entries, top, Doc.CONTENT)), 0.0
    for hit in range(len(top)):
        total += 1 / (hit + 1)
    for hit, doc in enumerate(top):
        add_vector(centre, part(entries, doc, Doc.CONTENT), 1 / (hit + 1) / total)
    for hit, cosine in enumerate(content_matches(centre, entries, docs)):
        others = cosine - 1 / (hit + 1) / total if hit < len(top) else cosine
        signals[hit, LIKE_TOP_HITS] = others if others > 1e-6 else 0.0
