"""Rank one list of hits, name its experts, and log the search. Whatever fails, the caller gets the engine's order."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec.structs import replace

from reranker.core.documents import Hit, as_listed, split_key
from reranker.core.errors import RerankerError
from reranker.core.events import MAX_HITS, Arm, Search, Team
from reranker.core.history import FIRST_PAGE
from reranker.core.settings import Method
from reranker.ranking.experts import Expert
from reranker.ranking.explanation import Explanation, explain
from reranker.ranking.exploration import experiment
from reranker.ranking.hits import count_pinned, rearranged
from reranker.ranking.order import rank
from reranker.ranking.ranker import RankRequest
from reranker.service.feedback.recording import Recorder
from reranker.service.rollout import interleaved_share
from reranker.service.search.experts import Experts, ExpertsReason
from reranker.service.search.reading import Reader, View
from reranker.service.stores import Stores

# Why a list is in the engine's order.
Reason = Literal["no_hits", "no_evidence", "mode_off", "mode_shadow", "cache_unavailable", "ranking_fault"]

log = logging.getLogger(__name__)


class Options(msgspec.Struct, kw_only=True, gc=False):
    method: Method | None = None  # The setting's, unless given.
    experts: int = 5
    explain: bool = False
    log: bool = True
    synthetic: bool = False
    client: str | None = None  # Tells anonymous people apart in the log.
    private: bool = True  # The caller may not read the person's history, so an explanation must not retell it.


class Outcome(msgspec.Struct, gc=False):
    """How a list was ranked. `scores` and `explanations` are in the engine's order, or empty if it was kept."""

    order: Sequence[int]
    reason: Reason | None = None
    task: str | None = None
    scores: Sequence[float] = ()
    experts: Sequence[Expert] = ()
    experts_reason: ExpertsReason | None = None
    explanations: Sequence[Explanation] = ()
    teams: Sequence[Team] = ()
    generation: str | None = None

    def apply(self, hits: Sequence[Hit]) -> list[Hit]:
        """Return the hits in our order, with what we add to each."""
        if self.reason:
            return list(hits)
        scored = hits[len(hits) - len(self.scores) :]  # Pinned hits, which come first, have no score of ours.
        for hit, score in zip(scored, self.scores, strict=True):
            hit["_rerank_score"] = score
        for hit, explanation in zip(scored, self.explanations, strict=False):
            hit["_rerank_explanation"] = explanation
        return rearranged(hits, self.order)


class Reranking:
    def __init__(self, stores: Stores, reader: Reader, recorder: Recorder) -> None:
        self._settings, self._reader, self._recorder = stores.settings, reader, recorder
        self._shared = stores.shared
        self.experts = Experts(stores.settings)

    def rank(self, request: RankRequest, options: Options, earlier: View | None = None) -> Outcome:
        """Rank a request's hits. `earlier` is its view from before the engine was asked, if it took one."""
        pinned = count_pinned(request.scores)
        movable = replace(request, docs=request.docs[pinned:], scores=request.scores[pinned:]) if pinned else request
        reason: Reason
        try:
            view = earlier and earlier.with_hits(movable)
            outcome = self._rank(view or self._reader.view(movable, options.synthetic), options)
        except RerankerError:
            reason = "cache_unavailable"
        except Exception:
            log.exception("Ranking failed, so the engine's order was returned")
            reason = "ranking_fault"
        else:
            if pinned:
                outcome.order = [*range(pinned), *(pinned + hit for hit in outcome.order)]
                outcome.teams = ()
            return outcome
        return Outcome(
            range(len(request.docs)), "mode_off" if self._reader.state.mode == "off" else reason, request.task
        )

    def log(self, request: RankRequest, options: Options, outcome: Outcome, shown: int = FIRST_PAGE) -> str | None:
        """Log a search whose first so many hits were shown, and return its id, unless it is to leave no trace."""
        if not options.log or outcome.reason == "mode_off":
            return None
        hits, collection = as_listed(request.docs) if request.docs else ([], self._settings.index)
        search = Search(
            time=datetime.now(UTC),
            user=request.user,
            groups=list(request.groups),
            client=None if request.user else options.client,
            task=request.task,
            query=request.query,
            collection=collection,
            hits=hits,
            scores=list(request.scores),
            shown=[hits[hit] for hit in outcome.order[:shown]],
            teams=list(outcome.teams),
            generation=outcome.generation,
            arm=self._arm(request.user, outcome),
            arm_share=self._reader.state.share_for(request.user),
            synthetic=options.synthetic,
        )
        search.id = self._shared.search_ids.new(search)
        self._recorder.log(search)
        return search.id

    def log_page(self, search_id: str | None, shown: Sequence[str]) -> None:
        """Add to a logged search all the documents that its person has been shown by now, in order."""
        if search_id and (search := self._shared.search_ids.read(search_id)):
            pairs = map(split_key, shown[:MAX_HITS])
            listed = [id if collection == search.collection else (collection, id) for collection, id in pairs]
            self._recorder.log(replace(search, shown=listed))

    def _arm(self, user: str | None, outcome: Outcome) -> Arm:
        """Name the arm by assignment, so that a search that we failed to rerank still counts against us."""
        if outcome.teams:
            return "interleaved"
        return "reranked" if self._reader.state.mode_for(user) == "on" else "control"

    def _rank(self, view: View, options: Options) -> Outcome:
        request, mode = view.request, view.state.mode_for(view.request.user)
        outcome = Outcome(range(len(request.docs)), task=request.task, generation=view.generation.id)
        if mode != "on":
            outcome.reason = "mode_off" if mode == "off" else "mode_shadow"
        elif not request.docs:
            outcome.reason = "no_hits"
        elif view.knows_nothing:
            outcome.reason = "no_evidence"
        else:
            features, method = view.features(), options.method or self._settings.method
            ranking = rank(features, method)
            outcome.task, outcome.scores, outcome.order = features.task, ranking.scores.tolist(), ranking.order
            if options.log and view.generation.id and not options.method:
                shares = interleaved_share(view.state, self._settings), self._settings.exploration
                outcome.order, outcome.teams = experiment(ranking.order, features, *shares)
            if options.explain:
                outcome.explanations = explain(features, method, ranking, options.private)
            outcome.experts = self.experts.name(view, features, method, options.experts)
            if options.experts and not outcome.experts:
                outcome.experts_reason = self.experts.why_none(view)
        return outcome
