"""One page of a search, for whoever does the fetching: `plan` it, fetch, `arrange` the hits, and `finish`.

A new search ranks afresh and pins its order. Any other page fetches the window again, with the caller's rights of
that moment, and lays it out as the pin says. Hits past the window keep the engine's order.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from reranker.core.documents import Hit
from reranker.core.errors import RerankerError
from reranker.core.events import MAX_HITS
from reranker.ranking.experts import Expert
from reranker.ranking.hits import rearranged
from reranker.ranking.paging import following, seen_through
from reranker.ranking.ranker import RankRequest
from reranker.service.search.page_plan import PagePlan, PageRequest, PinFault, planned
from reranker.service.search.pins import Pin, digest_of, pin_key, save_pin
from reranker.service.search.reading import Reader
from reranker.service.search.reranking import Outcome, Reranking
from reranker.service.stores import Stores

MAX_RECALLED = 10

log = logging.getLogger(__name__)


class Verdict(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What a reply says of its order."""

    search_id: str | None
    reranked: bool
    reason: str | None = None
    within_page: bool = False  # The search could not be widened, so its hits moved only within their page.
    pin: PinFault | None = None  # Given when this page may repeat or skip hits of the search's other pages.
    task: str | None
    experts: Sequence[Expert]
    experts_reason: str | None = None


class ArrangedPage(msgspec.Struct, frozen=True):
    """A page that is ready to serve. Nothing has been logged or pinned yet."""

    plan: PagePlan
    hits: list[Hit]  # Some of the very hits that were fetched, with our scores and members.
    ranked: RankRequest
    outcome: Outcome
    reason: str | None
    recalled: Sequence[str]


class Paging:
    def __init__(self, stores: Stores, reader: Reader, reranking: Reranking) -> None:
        self._stores, self._reader, self._reranking = stores, reader, reranking

    def plan(self, request: PageRequest) -> PagePlan:
        """Never fails: without the cache, the plan is for the engine's order."""
        window = self._stores.settings.window
        start = window if request.cursor else request.start  # A cursor that no pin knows is past the window.
        plan = PagePlan(request=request, list_key=request.list_key(), window=window, start=start)
        key = pin_key(plan.list_key, request.search_id)
        try:
            view = self._reader.view(self._rank_request(request, []), request.options.synthetic, [key])
            return planned(plan, view, view.values[0])
        except RerankerError:
            return plan.in_engine_order("mode_off" if self._reader.state.mode == "off" else "cache_unavailable")
        except Exception:
            log.exception("Planning a page failed, so the engine's order was returned")
            return plan.in_engine_order("ranking_fault")

    def arrange(self, plan: PagePlan, hits: Sequence[Hit], also: Sequence[Hit] = ()) -> ArrangedPage:
        """The page, from the hits of the plan's `span` and the documents of its `also`."""
        request, also = plan.request, also[:MAX_RECALLED]
        recalled = self._stores.engine.keys(also)
        if plan.reason:
            page = list(hits[len(plan.also) - len(also) :][: request.size])
            ranked = self._rank_request(request, page[: plan.window])
            generation = plan.view.generation.id if plan.view else None
            outcome = Outcome(range(len(ranked.docs)), task=request.task, generation=generation)
            return ArrangedPage(plan, page, ranked, outcome, plan.reason, recalled)

        first = plan.span.start
        window, rest = hits[: plan.window - first], hits[plan.window - first :]
        for hit in also:  # It starts level with the window's last hit. Its evidence must do the rest.
            hit["_score"] = window[-1].get("_score") if window else 1.0
        candidates = [*window, *also]
        ranked = self._rank_request(request, candidates, len(also))
        outcome = self._reranking.rank(ranked, request.options, plan.view)  # Even if pinned, for the experts.
        reason = None if plan.pin else outcome.reason
        if reason:
            listed, recalled = list(window), []
        else:
            if (order := _order(plan, ranked.docs, outcome.order)) != outcome.order:
                outcome = replace(outcome, order=order, teams=())
            listed = rearranged(candidates, order) if outcome.reason else outcome.apply(candidates)
        page = [*listed, *rest][plan.start - first :][: request.size]
        return ArrangedPage(plan, page, ranked, outcome, reason, recalled)

    def finish(self, page: ArrangedPage, cursors: Sequence[str] = ()) -> Verdict:
        """Log what was shown, and pin the order. `cursors` are those of the span's hits, in the engine's order."""
        plan, search_id, pin_fault = page.plan, None, page.plan.pin_fault
        if page.reason != "mode_off":
            pin = self._extended(plan.pin, page) if plan.pin else self._first_pin(page)
            if cursors and not page.reason:
                pin = replace(pin, cursors=_positions(plan, cursors, pin))
            search_id = pin.search_id
            # A first sight of a page past the window says nothing of how the window is to be ordered.
            if pin_fault != "unavailable" and (plan.pin or page.reason != "beyond_window"):
                try:
                    save_pin(self._stores.cache, plan.list_key, pin)
                except RerankerError:
                    pin_fault = pin_fault if plan.pin else "unavailable"
        return Verdict(
            search_id=search_id,
            reranked=not page.reason,
            reason=page.reason,
            within_page=plan.within_page and not page.reason,
            pin=pin_fault,
            task=page.outcome.task,
            experts=page.outcome.experts,
            experts_reason=page.outcome.experts_reason,
        )

    def abandon(self, plan: PagePlan, reason: str) -> None:
        """The page is being served in the engine's order without us. If it starts a list, the rest must follow it."""
        if not plan.request.continues and plan.reason != "mode_off":
            with suppress(RerankerError):
                save_pin(self._stores.cache, plan.list_key, Pin(None, reason, ()))

    def _rank_request(self, request: PageRequest, hits: Sequence[Hit], recalled: int = 0) -> RankRequest:
        docs, scores = self._stores.engine.keys(hits), [hit.get("_score") for hit in hits]
        return RankRequest(
            request.query, docs, scores, request.user, request.task, groups=request.groups, recalled=recalled
        )

    def _first_pin(self, page: ArrangedPage) -> Pin:
        plan, docs = page.plan, page.ranked.docs
        shown = plan.start + plan.request.size
        search_id = self._reranking.log(page.ranked, plan.request.options, page.outcome, shown)
        order = [docs[hit] for hit in page.outcome.order]
        return Pin(search_id, page.reason, order, page.recalled, plan.within_page, basis=_basis(plan, docs))

    def _extended(self, pin: Pin, page: ArrangedPage) -> Pin:
        shown = seen_through(pin.order, self._stores.engine.keys(page.hits))[:MAX_HITS]
        self._reranking.log_page(pin.search_id, shown)
        return replace(pin, order=shown) if len(shown) > len(pin.order) else pin


def _order(plan: PagePlan, docs: Sequence[str], afresh: Sequence[int]) -> Sequence[int]:
    """The order to serve, given the one that the ranker would choose now."""
    if plan.pin:
        unseen = [docs[hit] for hit in afresh] if plan.within_page else []
        return following([*plan.pin.order, *unseen], docs)
    if plan.previous and _is_return(plan, plan.previous, docs, afresh):
        pinned, size = following(plan.previous.order, docs), plan.request.size
        first_page = set(pinned[:size])
        return [hit for hit in afresh if hit in first_page] + pinned[size:]
    return afresh


def _is_return(plan: PagePlan, previous: Pin, docs: Sequence[str], afresh: Sequence[int]) -> bool:
    """Whether all that has happened since the same search was last made is that its person read its first page.

    A front end that sends no search id asks for the first page again in just this way, on Back or on a reload. So
    what was read may rise, but no hit changes pages.
    """
    size, read = plan.request.size, plan.view.context.fresh.keys() if plan.view else set()
    shown = set(previous.order[:size])
    newcomers = {docs[hit] for hit in afresh[:size]} - shown
    return previous.basis == _basis(plan, docs) and not read.isdisjoint(shown) and read.isdisjoint(newcomers)


def _basis(plan: PagePlan, docs: Sequence[str]) -> str:
    view, size = plan.view, plan.request.size
    if not (view and plan.request.user) or plan.reason == "mode_shadow":
        return ""
    return digest_of(view.generation.id, view.context.activity.profiles, size, docs[:size])


def _positions(plan: PagePlan, cursors: Sequence[str], pin: Pin) -> dict[str, int]:
    """Where to go on from each cursor. Hits that tie share one, so the page's last decides what its own means."""
    first = plan.span.start
    positions = {cursor: position for position, cursor in enumerate(cursors[: plan.window - first], first + 1)}
    served = cursors[: plan.start + plan.request.size - first]
    return {**positions, **pin.cursors, served[-1]: first + len(served)}
