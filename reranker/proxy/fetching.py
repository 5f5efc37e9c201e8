"""The round trips of one search. Each answer leads to another `Fetch`, or to what is `Served`.

Nothing here talks to the cluster, so the searches of a multi-search can share their round trips.
"""

from collections.abc import Sequence
from enum import Enum, auto

import msgspec
from msgspec.structs import replace

from reranker.core.documents import Hit
from reranker.engines.templates import Body
from reranker.proxy.arrange import arrange, cursors, found_again
from reranker.proxy.fetch_hints import FetchHints
from reranker.proxy.plan import SearchPlan
from reranker.proxy.replies import Answer
from reranker.service.search.page_plan import PagePlan
from reranker.service.search.paging import ArrangedPage, Paging

# Asking again in another way would not help with these, and would add to the load of a cluster in trouble.
FINAL = frozenset({401, 429, 502, 503, 504})


class Stage(Enum):
    OWN_PAGE = auto()  # The page that the caller asked for.
    WINDOW = auto()  # The whole window at once.
    WINDOW_IDS = auto()  # The first of two phases,
    PAGE_HITS = auto()  # and the second.
    EMPTY_PAGE = auto()  # Past the last hit. The caller's own search shows any error that ours would have hidden.


class Ranked(msgspec.Struct, frozen=True):
    answer: Answer
    heads: Sequence[Hit]
    page: ArrangedPage


class Fetch(msgspec.Struct, frozen=True):
    target: str
    search: SearchPlan
    plan: PagePlan
    stage: Stage = Stage.OWN_PAGE
    body: Body | None = None  # None sends the search as it came.
    ranked: Ranked | None = None


class Forward(msgspec.Struct, frozen=True):
    """A search that is sent as it came, and whose answer is served as it comes."""

    outcome: str
    body: None = None


class Served(msgspec.Struct, frozen=True):
    answer: Answer
    outcome: str | None  # Why the order is the engine's. None if it is ours.


class Fetching:
    def __init__(self, paging: Paging, hints: FetchHints) -> None:
        self._paging, self._hints = paging, hints

    def first(self, target: str, search: SearchPlan, plan: PagePlan) -> Fetch:
        """The cheapest way to the hits that the plan needs."""
        if plan.widens and not plan.pin and not self._hints.can_widen(target):
            plan = plan.unwidened()
        fetch = Fetch(target, search, plan)
        if not plan.widens:
            return replace(fetch, body=search.unwidened())
        is_costly = search.has_costly_hits or self._hints.has_large_hits(target)
        return _window(fetch, ids_only=search.has_two_phases and is_costly and len(plan.span) > 2 * search.size)

    def next(self, fetch: Fetch | Forward, answer: Answer) -> Fetch | Forward | Served:
        if isinstance(fetch, Forward):
            return Served(answer, fetch.outcome if answer.status == 200 else "cluster_error")
        if answer.status in FINAL:
            return Served(answer, "cluster_error")
        if fetch.stage is Stage.PAGE_HITS and fetch.ranked:
            return self._completed(fetch, fetch.ranked, answer)
        if answer.status != 200:
            return _after_refusal(fetch, answer)
        if fetch.stage is Stage.EMPTY_PAGE and fetch.ranked:
            was_just_added = bool(answer.heads(with_fields=False))
            return Served(answer, "beyond_window") if was_just_added else self._served(answer, fetch.ranked, None)
        return self._ranked(fetch, answer)

    def _ranked(self, fetch: Fetch, answer: Answer) -> Fetch | Served:
        search, heads = fetch.search, answer.heads(bool(fetch.search.id_fields))
        page = self._paging.arrange(fetch.plan, heads)
        ranked = Ranked(answer, heads, page)
        if fetch.stage is Stage.WINDOW:
            self._hints.weigh(fetch.target, len(heads), len(answer.body))
        if not page.hits and (fetch.stage is Stage.WINDOW_IDS or (fetch.stage is Stage.WINDOW and heads)):
            return replace(fetch, stage=Stage.EMPTY_PAGE, body=None, ranked=ranked)
        if fetch.stage is Stage.WINDOW_IDS:
            return replace(fetch, stage=Stage.PAGE_HITS, body=search.page(page.hits), ranked=ranked)
        if fetch.plan.reason and fetch.body is None:
            return self._served(answer, ranked, None)
        wholes = answer.hits(head["place"] for head in page.hits)
        return self._served(answer, ranked, arrange(search, page, heads, wholes))

    def _completed(self, fetch: Fetch, ranked: Ranked, answer: Answer) -> Fetch | Served:
        if (wholes := found_again(fetch.search, ranked.page, answer)) is None:
            return _window(fetch, ids_only=False)
        self._hints.weigh(fetch.target, len(wholes), len(answer.body))
        hits = arrange(fetch.search, ranked.page, ranked.heads, wholes)
        return self._served(ranked.answer, ranked, hits, answer.took)

    def _served(self, answer: Answer, ranked: Ranked, hits: list[Hit] | None, took: int = 0) -> Served:
        verdict = self._paging.finish(ranked.page, () if ranked.page.reason else cursors(ranked.heads))
        return Served(answer.served(hits, verdict, took), verdict.reason)


def _window(fetch: Fetch, ids_only: bool) -> Fetch:
    stage = Stage.WINDOW_IDS if ids_only else Stage.WINDOW
    return replace(fetch, stage=stage, body=fetch.search.window(fetch.plan.span, ids_only), ranked=None)


def _after_refusal(fetch: Fetch, answer: Answer) -> Fetch | Forward | Served:
    """The caller only ever sees an error that the cluster gave to the caller's own search."""
    if fetch.body is None:
        return Served(answer, "cluster_error")
    if fetch.stage is Stage.OWN_PAGE:
        return Forward("unsupported")
    return Fetch(fetch.target, fetch.search, fetch.plan.unwidened(), body=fetch.search.unwidened())
