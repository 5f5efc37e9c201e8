"""Why each hit scored as it did: its four weights, the signals behind them, and the fuzzy rules that fired."""

import msgspec
import numpy as np

from reranker.core.settings import Method
from reranker.fuzzy.sugeno import in_words, strengths
from reranker.ranking.order import Ranking
from reranker.ranking.ranker import Features
from reranker.ranking.signals import SIGNALS, WEIGHTS
from reranker.ranking.signals.registry import Weight
from reranker.ranking.thesis import profile_weights
from reranker.ranking.vectors import Floats

RULES_SHOWN = 3  # For each term, under `thesis`.
_RULES = in_words(WEIGHTS)


class Contribution(msgspec.Struct, frozen=True):
    signal: str
    value: float
    score: float  # What it added. A hit's contributions sum to its score.
    weight: Weight | None = None  # The one that it feeds.
    reason: str = ""  # In plain words, where there is something true to say.


class Firing(msgspec.Struct, frozen=True):
    term: str  # Under `thesis`, the term of the query that the rule fired for.
    rule: str
    strength: float
    score: float = 0.0  # Under `auto`, what it added. These sum to the contribution named "rules".


class Explanation(msgspec.Struct, frozen=True):
    engine_rank: int
    signals: list[Contribution]
    rules: list[Firing]
    weights: dict[str, float] = {}


def explain(features: Features, method: Method, ranking: Ranking, private: bool = False) -> list[Explanation]:
    """One for each hit, in the engine's order. A method other than `auto` is its own one signal.

    A private explanation is for a caller who may not read the user's history, so it gives the user weight whole.
    """
    scorer, explanations = features.ranker.scorer, []
    weights = scorer.weights(features.signals)
    fired = strengths(scorer.sets, weights).T
    for hit, shift in enumerate(ranking.engine_gap.tolist()):
        if method == "auto":
            by_name: dict[str, float] = dict(zip(WEIGHTS, weights[hit].tolist(), strict=True))
            parts = _contributions(features.signals[hit], scorer.slopes)
            if private:
                parts = [part for part in parts if part.weight != "user"]
                own = by_name["user"]
                reason = f"Your own and your groups' reading speaks {'for' if own > 0 else 'against'} it"
                parts.append(Contribution("personal", own, own, "user", reason))
            rules = _fired_rules(fired[hit], scorer.consequents)
            added = sum(rule.score for rule in rules)
            parts.append(Contribution("rules", added, added))
        else:
            score = float(ranking.scores[hit]) - shift
            by_name, parts = {}, [Contribution(method, score, score)]
            rules = _thesis_rules(features, hit, private) if method == "thesis" else []
        if hit == 0:
            parts.append(
                Contribution("exact_match", 1, ranking.exact_match, reason="It is just what the search asks for")
            )
        reason = "The search engine put it far " + ("ahead of the rest" if shift > 0 else "behind the rest")
        parts.append(Contribution("engine_gap", 1, shift, reason=reason))
        parts = sorted((part for part in parts if part.score or part.signal == method), key=lambda p: -abs(p.score))
        explanations.append(Explanation(hit + 1, parts, rules, by_name))
    return explanations


def _contributions(values: Floats, slopes: Floats) -> list[Contribution]:
    parts = []
    for (name, signal), value, slope in zip(SIGNALS.items(), values.tolist(), slopes.tolist(), strict=True):
        if value and slope:
            reason = "" if slope < 0 else signal.raises if value > 0 else signal.lowers
            parts.append(Contribution(name, value, value * slope, signal.weight, reason))
    return parts


def _fired_rules(fired: Floats, consequents: Floats) -> list[Firing]:
    """Those that added the most come first."""
    added = fired * consequents
    rules = [rule for rule in np.lexsort((-fired, -abs(added))).tolist() if fired[rule]]
    return [Firing("", _RULES[rule], round(float(fired[rule]), 3), float(added[rule])) for rule in rules]


def _thesis_rules(features: Features, hit: int, private: bool) -> list[Firing]:
    """Controller B's strongest rules, for each term of the query that is in the hit's profile."""
    controller = features.ranker.controller
    rules = controller.rule_base
    inputs = profile_weights(features.entries, features.user, features.terms, features.docs[hit], features.thesis_task)
    if private:
        inputs[:, 1] = np.nan
    firings = []
    for term, row in zip(features.ranker.terms(features.request.query), inputs, strict=True):
        if row[2] > 0:
            fired = controller.firing(row)
            strongest = np.argsort(-fired, kind="stable")[:RULES_SHOWN]
            firings += [Firing(term, rules.in_words(rules.rules[r]), round(float(fired[r]), 3)) for r in strongest]
    return [firing for firing in firings if firing.strength]
