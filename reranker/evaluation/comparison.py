"""Measure each ranking method beside the engine, on searches whose hits have been graded."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from reranker.core.errors import InvalidInput
from reranker.core.settings import Method
from reranker.evaluation.trials import Judged, Trial
from reranker.ranking.experts import EVERYONE, Expert
from reranker.ranking.metrics import BANDS, DEPTH, Floats, Lift, average_precision, ndcg, rank_bands
from reranker.ranking.order import rank
from reranker.ranking.ranker import Features, Ranker

EXPERTS_LISTED = 100


class Result(msgspec.Struct, frozen=True):
    ndcg: float
    map: float
    lift: Lift | None  # In nDCG@10, over the engine.
    # These say how much reaches the first ten, so they are None if most searches have no more than ten hits to judge.
    precision: float | None = None
    recall: float | None = None
    bands: dict[str, float] | None = None


class Comparison(msgspec.Struct, frozen=True):
    searches: int
    judged: str
    hits: float  # For each search, on average.
    hits_judged: float  # Fewer than `hits` in a journal, which can say nothing of a hit that was never shown.
    methods: dict[str, Result]


def compare(trial: Trial, methods: Sequence[Method]) -> Comparison:
    ranker, rankings_of = Ranker(trial.trained.model), _experts if trial.of_experts else _documents
    measured: dict[str, list[Floats]] = {}
    for judged in trial.searches:
        features = Features(ranker, judged.request, trial.trained.read, judged.context)
        for name, ranking in rankings_of(features, judged, methods).items():
            measured.setdefault(name, []).append(_measure(ranking, judged, trial.of_experts))

    if not measured:
        raise InvalidInput("This pack judges experts, and only the methods `auto` and `thesis` name any.")
    tables = {name: np.array(rows) for name, rows in measured.items()}
    hits = [len(judged.request.docs) for judged in trial.searches]
    seen = [sum(judged.seen) if judged.seen else len(judged.request.docs) for judged in trial.searches]
    deep = not trial.searches[0].seen or np.median(seen) > DEPTH
    results = {}
    for name, table in tables.items():
        mean_ndcg, mean_ap, precision, recall, *bands = table.mean(axis=0).tolist()
        lift = Lift.of(table[:, 0] - tables["engine"][:, 0]) if name != "engine" and "engine" in tables else None
        first_ten = (precision, recall, dict(zip(BANDS, bands, strict=True))) if deep else ()
        results[name] = Result(mean_ndcg, mean_ap, lift, *first_ten)
    kind = "experts" if trial.of_experts else "documents"
    return Comparison(len(trial.searches), kind, float(np.mean(hits)), float(np.mean(seen)), results)


def _documents(features: Features, judged: Judged, methods: Sequence[Method]) -> dict[str, list[str]]:
    docs = judged.request.docs
    orders = {"engine": list(range(len(docs)))} | {name: rank(features, name).order for name in methods}
    return {name: [docs[hit] for hit in order if not judged.seen or judged.seen[hit]] for name, order in orders.items()}


def _experts(features: Features, judged: Judged, methods: Sequence[Method]) -> dict[str, list[str]]:
    """The engine names nobody, and of the papers only the thesis does."""
    finder, request = features.ranker.expert_finder(EVERYONE), judged.request
    named: dict[str, Callable[[], list[Expert]]] = {
        "auto": lambda: finder.experts(features.voters, request.user, EXPERTS_LISTED),
        "thesis": lambda: finder.thesis_experts(features.voters, request.user, EXPERTS_LISTED, request.task),
    }
    return {name: [expert.user for expert in name_them()] for name, name_them in named.items() if name in methods}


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
