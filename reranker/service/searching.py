"""Search, rerank, and return one page, in an order that holds from page to page."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from reranker.documents import Hit
from reranker.engines.engine import Access, TextSearch
from reranker.ranking.experts import Expert, TaskExperts
from reranker.ranking.ranker import Ask
from reranker.service.reading import Reader
from reranker.service.reranking import Options, Reranking
from reranker.service.site import Site

RECALLED = 10


class Page(msgspec.Struct, kw_only=True, omit_defaults=True):
    search_id: str | None
    reranked: bool
    reason: str | None = None
    task: str | None
    total: int
    hits: list[Hit]
    experts: Sequence[Expert]


class People(msgspec.Struct, frozen=True):
    experts: Sequence[Expert] = ()
    tasks: Sequence[TaskExperts] = ()


class Searching:
    def __init__(self, site: Site, reader: Reader, reranking: Reranking) -> None:
        self._site, self._reader, self._reranking = site, reader, reranking

    def search(self, search: TextSearch, user: str | None, task: str | None, options: Options, access: Access) -> Page:
        engine, end = self._site.engine, search.start + search.size
        if search.sort != "relevance":
            matches = engine.search(search, access)
            return Page(
                search_id=None,
                reranked=False,
                reason="sorted",
                task=task,
                total=matches.total,
                hits=matches.hits,
                experts=[],
            )
        window = self._site.settings.window
        matches = engine.search(replace(search, start=0, size=max(window, end)), access)
        hits = matches.hits[:window]
        ask = Ask(search.query, engine.keys(hits), [hit.get("_score") for hit in hits], user, task)
        outcome = self._reranking.rank(ask, options)
        return Page(
            search_id=self._reranking.log(ask, options, outcome, end),
            reranked=not outcome.reason,
            reason=outcome.reason,
            task=outcome.task,
            total=matches.total,
            hits=(outcome.apply(hits) + matches.hits[window:])[search.start : end],
            experts=outcome.experts,
        )

    def experts(
        self, search: TextSearch, user: str | None, task: str | None, options: Options, access: Access
    ) -> People:
        """Drawn only from the hits that this caller can see."""
        engine = self._site.engine
        hits = engine.search(replace(search, start=0, size=self._site.settings.window), access).hits
        view = self._reader.view(Ask(search.query, engine.keys(hits), [hit.get("_score") for hit in hits], user, task))
        if not (hits and (naming := self._reranking.naming(view))):
            return People()
        evidence = view.evidence()
        name = evidence.thesis_experts if options.method == "thesis" else evidence.experts
        return People(name(naming, options.experts), evidence.experts_by_task(naming, options.experts))
