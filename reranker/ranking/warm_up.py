"""Compile every kernel that a request can reach, or load it from disk, so that no request waits for that."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from reranker.core.events import TaskProfile
from reranker.fuzzy.sugeno import strengths
from reranker.ranking.experts import EVERYONE
from reranker.ranking.explanation import explain
from reranker.ranking.exploration import exposures
from reranker.ranking.hot_records import HotRecords
from reranker.ranking.methods import METHODS
from reranker.ranking.model import Model
from reranker.ranking.order import rank
from reranker.ranking.ranker import Features, Ranker, RankRequest
from reranker.ranking.recent import Activity, TrainedVisits, UserContext
from reranker.ranking.records import ABSENT
from reranker.ranking.signals import SIGNALS
from reranker.ranking.signals.user import overrule


@cache
def warm_up() -> None:
    def read(keys: Sequence[str]) -> list[bytes]:
        return [ABSENT] * len(keys)

    ranker = Ranker(Model(language="english"))
    profile = TaskProfile(user="a", name="a", description="words", default=True)
    context = UserContext(Activity(profiles=[profile]), TrainedVisits(), ranker.model.relevance)
    features = Features(ranker, RankRequest("two words", ["c/a", "c/b"]), read, context)
    warm_up_rules_and_records()
    for method in METHODS:
        explain(features, method, rank(features, method))
    overrule(features.signals, 0, 0.0)
    exposures(features.entries, features.docs)
    ranker.expert_finder(EVERYONE).experts(features.voters, None, 1)
    ranker.expert_finder(EVERYONE).by_task(features.voters, None, 1)


def warm_up_rules_and_records() -> None:
    """The kernels that need no measured signals, so that a second process can compile them meanwhile."""
    ranker, signals, hot = Ranker(Model(language="english")), np.zeros((1, len(SIGNALS))), HotRecords(1_000)
    ranker.scorer.scores(signals)
    strengths(ranker.scorer.sets, ranker.scorer.weights(signals))
    ranker.controller.firing(signals[0, :3])
    hot.add(hot.find(["c/a"])[1], [None])
    hot.read(["c/a"])
