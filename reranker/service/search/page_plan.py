"""Deciding, before the engine is asked, which of its hits a page needs and which order they are to follow."""

from collections.abc import Collection, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from reranker.core.documents import split_key
from reranker.core.events import MAX_HITS
from reranker.ranking.recall import useful_documents
from reranker.service.search.pins import Pin, decode_pin, digest_of
from reranker.service.search.reading import View
from reranker.service.search.reranking import Options

RECALL_CANDIDATES = 30  # Most turn out to match the text anyway.

PinFault = Literal["expired", "unavailable"]


class PageRequest(msgspec.Struct, frozen=True, kw_only=True):
    query: str
    user: str | None
    task: str | None
    groups: Sequence[str] = ()
    options: Options
    start: int
    size: int
    cursor: str | None = None  # Stands for `start` in a search that pages by `search_after`.
    search_id: str | None = None  # Of the list to continue. Without one, a later page continues the newest.
    identity: object  # The credentials, and all else that decides which hits there are and in what order.
    collections: Collection[str] | None = None  # Those that the hits can come from, if that is known.
    can_widen: bool = True  # Whether asking for more hits leaves the matches, totals and facets as they are.
    recall: bool = False

    @property
    def continues(self) -> bool:
        return bool(self.start or self.cursor or self.search_id)

    def list_key(self) -> str:
        """Names the lists that this request could continue."""
        options = self.options
        kind = options.client, options.method, options.log, options.synthetic
        return digest_of(self.identity, self.query, self.user, self.task, self.groups, kind)


class PagePlan(msgspec.Struct, frozen=True, kw_only=True):
    """Fetch the hits of `span` and the documents of `also`, and hand them to `Paging.arrange`."""

    request: PageRequest
    list_key: str
    window: int
    start: int
    view: View | None = None
    reason: str | None = None  # Why the page is in the engine's order, if that is known already.
    within_page: bool = False  # The hits may move, but only within the engine's own page.
    also: Sequence[str] = ()
    pin: Pin | None = None  # The list that this page continues.
    previous: Pin | None = None  # The list that this search repeats, if its person has read something since.
    pin_fault: PinFault | None = None

    @property
    def widens(self) -> bool:
        return not (self.reason or self.within_page)

    @property
    def span(self) -> range:
        """The engine's ranks to fetch. Past the window, each recalled document has pushed the hits along by one."""
        end = self.start + self.request.size
        return range(max(self.window, end)) if self.widens else range(self.start - len(self.also), end)

    def in_engine_order(self, reason: str) -> "PagePlan":
        """For a page whose list could not be looked up."""
        may_stray = reason == "cache_unavailable" or (self.request.continues and reason != "mode_off")
        return replace(self, reason=reason, pin_fault="unavailable" if may_stray else None)

    def unwidened(self) -> "PagePlan":
        """For a page whose window turns out not to be available."""
        return replace(self, within_page=True, also=(), pin_fault="unavailable" if self.pin else self.pin_fault)


def planned(plan: PagePlan, view: View, stored_pin: bytes | None) -> PagePlan:
    """The plan in the light of what the cache holds."""
    request, mode = plan.request, view.state.mode_for(plan.request.user)
    plan = replace(plan, view=view, within_page=not request.can_widen)
    if mode == "off":
        return replace(plan, reason="mode_off")
    pin = decode_pin(stored_pin) if stored_pin and (request.continues or view.context.fresh) else None
    if not request.continues:
        plan = replace(plan, previous=pin)
    elif pin and (pin.reason or mode == "on"):  # An operator who turns our order off means at once.
        start = pin.cursors.get(request.cursor, plan.start) if request.cursor else plan.start
        plan = replace(plan, pin=pin, start=start, reason=pin.reason, within_page=pin.within_page, also=pin.recalled)
    elif request.can_widen:
        plan = replace(plan, pin_fault="expired")
    if not plan.pin:
        plan = _new_list(plan, view, is_shadow=mode == "shadow")
    is_past = not plan.reason and plan.start >= plan.window + len(plan.also)
    return replace(plan, reason="beyond_window") if is_past else plan


def _new_list(plan: PagePlan, view: View, is_shadow: bool) -> PagePlan:
    if is_shadow:
        return replace(plan, reason="mode_shadow")
    if not _has_evidence(view, plan.request.collections):
        return replace(plan, reason="no_evidence")
    if not plan.request.recall:
        return plan
    terms = view.generation.ranker.terms(plan.request.query)
    room = min(RECALL_CANDIDATES, MAX_HITS - plan.window)  # A logged search can hold no more.
    return replace(plan, also=useful_documents(terms, view.generation.read)[:room])


def _has_evidence(view: View, collections: Collection[str] | None) -> bool:
    if view.knows_nothing:
        return False
    if collections is None or view.context.activity.profiles:
        return True
    learned = view.generation.ranker.model.collections
    return any(name in learned for name in collections) or any(
        split_key(d)[0] in collections for d in view.context.fresh
    )
