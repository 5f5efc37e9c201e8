"""Each method beside the engine."""

from collections.abc import Sequence

import msgspec
import numpy as np

from reranker.core.settings import Method
from reranker.evaluation.interleaving import Contest
from reranker.evaluation.trials import Judged, Trial
from reranker.ranking.experts import Naming
from reranker.ranking.methods import METHODS
from reranker.ranking.metrics import BANDS, DEPTH, Floats, Lift, average_precision, ndcg, rank_bands
from reranker.ranking.ranker import Features, Ranker
from reranker.ranking.vectors import best_first

EXPERTS_LISTED = 100


class Result(msgspec.Struct, frozen=True):
    ndcg: float
    map: float
    precision: float  # These two are of the first ten.
    recall: float
    bands: dict[str, float]
    lift: Lift | None  # In nDCG@10, over the engine.


class Comparison(msgspec.Struct, frozen=True):
    searches: int
    judged: str
    methods: dict[str, Result]
    interleaving: Contest | None


def compare(trial: Trial, methods: Sequence[Method]) -> Comparison:
    ranker, rank = Ranker(trial.trained.model), _experts if trial.of_experts else _documents
    measured: dict[str, list[Floats]] = {}
    for judged in trial.searches:
        evidence = Features(ranker, judged.ask, trial.trained.read, judged.asker)
        for name, ranking in rank(evidence, judged, methods).items():
            measured.setdefault(name, []).append(_measure(ranking, judged, trial.of_experts))

    tables = {name: np.array(rows) for name, rows in measured.items()}
    results = {}
    for name, table in tables.items():
        means = table.mean(axis=0).tolist()
        lift = Lift.of(table[:, 0] - tables["engine"][:, 0]) if name != "engine" and "engine" in tables else None
        results[name] = Result(*means[:4], dict(zip(BANDS, means[4:], strict=True)), lift)  # type: ignore[call-arg]
    return Comparison(len(trial.searches), "experts" if trial.of_experts else "documents", results, trial.interleaving)


def _documents(evidence: Features, judged: Judged, methods: Sequence[Method]) -> dict[str, list[str]]:
    docs = judged.ask.docs
    orders = {"engine": list(range(len(docs)))} | {
        name: best_first(METHODS[name](evidence)).tolist() for name in methods
    }
    return {name: [docs[hit] for hit in order if not judged.seen or judged.seen[hit]] for name, order in orders.items()}


def _experts(evidence: Features, judged: Judged, methods: Sequence[Method]) -> dict[str, list[str]]:
    """The engine names nobody, and of the papers only the thesis does."""
    namers = {"auto": evidence.experts, "thesis": evidence.thesis_experts}
    return {
        name: [expert.user for expert in namer(Naming(bool), EXPERTS_LISTED)]
        for name, namer in namers.items()
        if name in methods
    }


def _measure(ranking: Sequence[str], judged: Judged, of_experts: bool) -> Floats:
    """A reranker can only order what it is given, so the ideal list is drawn from the hits."""
    gains = np.array([judged.grades.get(item, 0.0) for item in dict.fromkeys(ranking)])
    graded = np.array(list(judged.grades.values()))
    relevant, found = max(1, int(np.count_nonzero(graded))), np.count_nonzero(gains[:DEPTH])
    scores = (
        ndcg(gains, graded if of_experts else gains),
        average_precision(gains, relevant),
        found / DEPTH,
        found / relevant,
    )
    return np.append(scores, rank_bands(gains, relevant))
