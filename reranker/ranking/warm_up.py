"""Compile every kernel that a request can reach, or load it from disk, so that no request waits for that."""

from collections.abc import Sequence
from functools import cache

from reranker.core.events import TaskProfile
from reranker.ranking.experts import EVERYONE
from reranker.ranking.explanation import explain
from reranker.ranking.methods import METHODS
from reranker.ranking.model import Model
from reranker.ranking.ranker import Features, Ranker, RankRequest
from reranker.ranking.recent import Activity, TrainedVisits, UserContext
from reranker.ranking.records import ABSENT
from reranker.ranking.visits import exposures


@cache
def warm_up() -> None:
    def read(keys: Sequence[str]) -> list[bytes]:
        return [ABSENT] * len(keys)

    ranker = Ranker(Model(language="english"))
    profile = TaskProfile(user="a", name="a", description="words", default=True)
    asker = UserContext(Activity(profiles=[profile]), TrainedVisits(), ranker.model.relevance)
    evidence = Features(ranker, RankRequest("two words", ["c/a", "c/b"]), read, asker)
    for method in METHODS.values():
        method(evidence)
    explain(evidence, "auto", [])
    ranker.controller.firing(evidence.signals[0, :3])
    exposures(evidence.entries, evidence.docs)
    ranker.expert_finder(EVERYONE).experts(evidence.voters, None, 1)
    ranker.expert_finder(EVERYONE).by_task(evidence.voters, None, 1)
