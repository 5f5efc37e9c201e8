"""One page of a search, for whoever does the fetching.

The first page ranks afresh and pins its order. A later page fetches the window again, with the caller's rights of
that moment, and lays it out as the pin says. Hits past the window keep the engine's order.
"""

import logging
from collections.abc import Collection, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from reranker.core.documents import Hit, split_key
from reranker.core.errors import RerankerError
from reranker.core.events import MAX_HITS
from reranker.ranking.experts import Expert
from reranker.ranking.hits import rearranged
from reranker.ranking.paging import following, seen_through
from reranker.ranking.ranker import RankRequest
from reranker.ranking.recall import useful_documents
from reranker.service.feedback.recording import Recorder
from reranker.service.search.pins import Pin, decode_pin, pin_key, save_pin
from reranker.service.search.reading import Reader, View
from reranker.service.search.reranking import Options, Outcome, Reranking
from reranker.service.stores import Stores

RECALL_CANDIDATES, RECALLED = 30, 10  # Most candidates turn out to match the text anyway.

log = logging.getLogger(__name__)


class PageRequest(msgspec.Struct, frozen=True, kw_only=True):
    query: str
    user: str | None
    task: str | None
    options: Options
    start: int
    size: int
    identity: object  # The credentials, and all else that decides which hits there are and in what order.
    collections: Collection[str] | None = None  # Those that the hits can come from, if that is known.
    recall: bool = False


class Verdict(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What a reply says of its order."""

    search_id: str | None
    reranked: bool
    reason: str | None = None
    # Given when this page may repeat or skip hits of the search's other pages.
    pin: Literal["expired", "unavailable"] | None = None
    task: str | None
    experts: Sequence[Expert]
    experts_reason: str | None = None


class Paging:
    def __init__(self, stores: Stores, reader: Reader, reranking: Reranking, recorder: Recorder) -> None:
        self.stores, self.reader, self.reranking, self.recorder = stores, reader, reranking, recorder

    def turn(self, request: PageRequest) -> "Turn":
        return Turn(self, request)


class Turn:
    """Fetch the hits of `span` and the documents of `also`, `arrange` them, and `finish` if the page is served."""

    def __init__(self, paging: Paging, request: PageRequest) -> None:
        self._paging, self._request, self._window = paging, request, paging.stores.settings.window
        self._keys_of = paging.stores.engine.keys
        options = request.options
        self._key = pin_key(
            request.identity, request.query, request.user, request.task, options.method, options.log, options.synthetic
        )
        self._ask = RankRequest(request.query, [], [], request.user, request.task)
        self._outcome = Outcome((), task=request.task)
        self._view: View | None = None
        self._pin: Pin | None = None
        self._pin_fault: Literal["expired", "unavailable"] | None = None
        self._page: list[str] = []
        self._recalled: list[str] = []
        self.finished = False
        self.also: Sequence[str] = ()
        self.reason: str | None = None  # Why the page is in the engine's order, as far as is known yet.
        try:
            self._plan(paging.reader.view(self._ask, options.synthetic, [self._key] if request.start else []))
        except RerankerError:
            self.give_up("mode_off" if paging.reader.state.mode == "off" else "cache_unavailable")
        except Exception:
            log.exception("Planning a page failed, so the engine's order was returned")
            self.give_up("ranking_fault")

    @property
    def span(self) -> range:
        """The engine's ranks to fetch. Past the window, each recalled document has pushed the hits along by one."""
        start, end = self._request.start, self._request.start + self._request.size
        if self.reason:
            return range(start - len(self.also), end)
        return range(max(self._window, end))

    @property
    def recalled(self) -> int:
        return len(self._recalled)

    def give_up(self, reason: str) -> None:
        """Settle for the engine's order, and so for fetching just the page."""
        self.reason, self.also = reason, ()
        strays = self._request.start and not (self._pin and self._pin.reason)
        if reason == "cache_unavailable" or (strays and reason != "mode_off"):
            self._pin_fault = "unavailable"

    def arrange(self, hits: Sequence[Hit], also: Sequence[Hit] = ()) -> list[Hit]:
        """The page: some of these very hits, with their scores dealt out again and our members added."""
        request, first = self._request, self.span.start
        also = also[:RECALLED]
        if self.reason:
            listed, first = list(hits), first + len(also)
        else:
            listed = self._reordered(hits[: self._window], also)
            also = also if len(listed) > len(hits[: self._window]) else ()
            listed += hits[self._window :]
        page = listed[request.start - first :][: request.size]
        self._page, self._recalled = self._keys_of(page), self._keys_of(also)
        if self.reason:
            scores = [hit.get("_score") for hit in page[: self._window]]
            self._ask = replace(self._ask, docs=self._page[: self._window], scores=scores)
            self._outcome = Outcome(range(len(scores)), task=request.task, generation=self._outcome.generation)
        return page

    def finish(self) -> Verdict:
        """Log what was shown, and pin the order."""
        search_id, self.finished = None, True
        if self.reason != "mode_off":
            pin = self._extended(self._pin) if self._pin else self._first_pin()
            search_id = pin.search_id
            # A first sight of a page past the window says nothing of how the window is to be ordered.
            if self._pin_fault != "unavailable" and (self._pin or self.reason != "beyond_window"):
                self._save(pin)
        return Verdict(
            search_id=search_id,
            reranked=not self.reason,
            reason=self.reason,
            pin=self._pin_fault,
            task=self._outcome.task,
            experts=self._outcome.experts,
            experts_reason=self._outcome.experts_reason,
        )

    def abandon(self, reason: str) -> None:
        """The page is being served in the engine's order without us. If it is the first, the rest must follow it."""
        if not self._request.start and self.reason != "mode_off":
            self._save(Pin(None, reason, ()))

    def _plan(self, view: View) -> None:
        request, mode = self._request, view.state.mode_for(self._request.user)
        self._view, self._outcome.generation = view, view.generation.id
        if mode == "off":
            self.reason = "mode_off"
            return
        if request.start:
            pin = decode_pin(view.values[0]) if view.values[0] else None
            # An operator who turns our order off means at once.
            self._pin = pin if pin and (pin.reason or mode == "on") else None
            self._pin_fault = None if self._pin else "expired"
        if self._pin:
            self.reason, self.also = self._pin.reason, self._pin.recalled
        elif mode == "shadow":
            self.reason = "mode_shadow"
        elif not _has_evidence(view, request.collections):
            self.reason = "no_evidence"
        elif request.recall:
            terms = view.generation.ranker.terms(request.query)
            room = min(RECALL_CANDIDATES, MAX_HITS - self._window)  # A logged search can hold no more.
            self.also = useful_documents(terms, view.generation.read)[:room]
        if not self.reason and request.start >= self._window + len(self.also):
            self.reason = "beyond_window"

    def _reordered(self, window: Sequence[Hit], also: Sequence[Hit]) -> list[Hit]:
        """A recalled document starts level with the window's last hit. Its evidence must do the rest."""
        for hit in also:
            hit["_score"] = window[-1].get("_score") if window else 1.0
        hits = [*window, *also]
        scores = [hit.get("_score") for hit in hits]
        self._ask = replace(self._ask, docs=self._keys_of(hits), scores=scores, recalled=len(also))
        self._outcome = outcome = self._paging.reranking.rank(self._ask, self._request.options, self._view)
        if self._pin:  # Ranked all the same, for the explanations and the experts.
            outcome.order = following(self._pin.order, self._ask.docs)
            return rearranged(hits, outcome.order) if outcome.reason else outcome.apply(hits)
        self.reason = outcome.reason
        if outcome.reason:
            self.also = ()
            return list(window)
        return outcome.apply(hits)

    def _first_pin(self) -> Pin:
        request, ask, outcome = self._request, self._ask, self._outcome
        search_id = self._paging.reranking.log(ask, request.options, outcome, request.start + request.size)
        return Pin(search_id, self.reason, [ask.docs[hit] for hit in outcome.order], self._recalled)

    def _extended(self, pin: Pin) -> Pin:
        """Report the search again with a longer `shown`. Reports of one search merge, and the longest list stands."""
        shown = seen_through(pin.order, self._page)[:MAX_HITS]
        self._paging.reranking.log_page(pin.search_id, shown)
        return replace(pin, order=shown) if len(shown) > len(pin.order) else pin

    def _save(self, pin: Pin) -> None:
        try:
            save_pin(self._paging.stores.cache, self._key, pin)
        except RerankerError:
            if not self._pin:
                self._pin_fault = "unavailable"


def _has_evidence(view: View, collections: Collection[str] | None) -> bool:
    if view.knows_nothing:
        return False
    if collections is None or view.asker.activity.profiles:
        return True
    learned = view.generation.ranker.model.collections
    return any(name in learned for name in collections) or any(split_key(d)[0] in collections for d in view.asker.fresh)
