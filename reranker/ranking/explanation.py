"""Why each hit scored as it did: signal by signal, with the fuzzy rules that fired."""

from collections.abc import Sequence

import msgspec
import numpy as np

from reranker.ranking.blend import contributions
from reranker.ranking.methods import all_signals
from reranker.ranking.ranker import Features
from reranker.ranking.signals import Signal
from reranker.ranking.thesis import fuzzy_inputs, profile_weights

RULES_SHOWN = 3


class Contribution(msgspec.Struct, frozen=True):
    signal: str
    value: float
    score: float  # What it added. A hit's contributions sum to its score.


class Firing(msgspec.Struct, frozen=True):
    term: str  # Of the asker's own query.
    rule: str
    strength: float


class Explanation(msgspec.Struct, frozen=True):
    engine_rank: int
    signals: list[Contribution]
    rules: list[Firing]


def explain(evidence: Features, method: str, scores: Sequence[float]) -> list[Explanation]:
    """One for each hit, in the engine's order. A method other than `auto` is its own one signal."""
    if method == "auto":
        values = all_signals(evidence)
        added = contributions(evidence.ranker.blend, values)
        signals = [
            [Contribution(s.name.lower(), float(row[s]), float(adds[s])) for s in Signal if adds[s]]
            for row, adds in zip(values, added, strict=True)
        ]
    else:
        signals = [[Contribution(method, score, score)] for score in scores]
    return [
        Explanation(hit + 1, sorted(parts, key=lambda part: -abs(part.score)), _firings(evidence, hit))
        for hit, parts in enumerate(signals)
    ]


def _firings(evidence: Features, hit: int) -> list[Firing]:
    controller = evidence.ranker.controller
    rules = controller.rule_base
    inputs = fuzzy_inputs(evidence.entries, evidence.terms, evidence.task_number)
    inputs[:, 2] = profile_weights(evidence.entries, evidence.terms, evidence.docs[hit])
    firings = []
    for term, row in zip(evidence.ranker.terms(evidence.ask.query), inputs, strict=True):
        if row[2] > 0:
            strengths = controller.firing(row)
            strongest = np.argsort(-strengths, kind="stable")[:RULES_SHOWN]
            firings += [Firing(term, rules.in_words(rules.rules[r]), round(float(strengths[r]), 3)) for r in strongest]
    return [firing for firing in firings if firing.strength]
