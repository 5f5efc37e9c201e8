"""Name people to ask, as far as the operator's setting and their own choices allow."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import msgspec

from reranker.core.settings import Method, Settings
from reranker.ranking.experts import Expert, ExpertFinder, Nameable, TaskExperts
from reranker.ranking.ranker import Features
from reranker.service.privacy.policy import Policy
from reranker.service.search.reading import View

# Why nobody is named. It never depends on what anyone read.
ExpertsReason = Literal["no_volunteers", "no_subjects"]


class People(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    experts: Sequence[Expert]
    experts_reason: ExpertsReason | None = None
    tasks: Sequence[TaskExperts]


class Experts:
    def __init__(self, settings: Settings) -> None:
        self._setting = settings.experts
        # The same `Nameable` for the same policy lets a ranker keep its finder.
        self._nameable = lru_cache(maxsize=1)(self._nameable_under)

    def name(self, view: View, features: Features, method: Method, count: int) -> list[Expert]:
        if not count or self._setting == "off":
            return []
        finder, request = self._finder(view), view.request
        if method == "thesis":
            return finder.thesis_experts(features.voters, request.user, count, request.task)
        return finder.experts(features.voters, request.user, count, request.task)

    def by_task(self, view: View, features: Features, count: int) -> list[TaskExperts]:
        return [] if self._setting == "off" else self._finder(view).by_task(features.voters, view.request.user, count)

    def why_none(self, view: View) -> ExpertsReason | None:
        """What the operator or colleagues could change about an empty list."""
        if self._setting == "volunteers":
            return "no_volunteers"
        if self._setting == "everyone" and view.generation.id and not view.generation.ranker.model.subjects:
            return "no_subjects"
        return None

    def _finder(self, view: View) -> ExpertFinder:
        return view.generation.ranker.expert_finder(self._nameable(view.policy, view.state.needs_purge))

    def _nameable_under(self, policy: Policy, needs_purge: bool) -> Nameable:
        def author(user: str) -> bool:
            # Until the next training, an erased person is still in the generation.
            return not (policy.opted_out(user) or (needs_purge and policy.erased(user)))

        def reader(user: str) -> bool:
            willing = self._setting == "everyone" or (self._setting == "volunteers" and policy.volunteered(user))
            return willing and author(user)

        return Nameable(reader, author)
