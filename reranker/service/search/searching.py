"""Search, rerank, and return one page, in an order that holds from page to page."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import asdict, replace

from reranker.core.documents import Hit
from reranker.core.errors import Unavailable
from reranker.engines.engine import Access, Matches, TextSearch
from reranker.ranking.hits import additions, count_pinned
from reranker.ranking.ranker import RankRequest
from reranker.service.search.experts import People
from reranker.service.search.page_plan import PageRequest
from reranker.service.search.paging import Paging, Verdict
from reranker.service.search.reading import Reader
from reranker.service.search.reranking import Options, Reranking
from reranker.service.stores import Stores


class Page(Verdict, kw_only=True):
    total: int
    partial: bool = False  # Some shards failed or ran out of time, so there may be more matches.
    hits: list[Hit]  # Each with its `_engine_rank`, from 1. That of a recalled document is None.


class Searching:
    def __init__(self, stores: Stores, reader: Reader, reranking: Reranking) -> None:
        self._stores, self._reader, self._reranking = stores, reader, reranking
        self.paging = Paging(stores, reader, reranking)

    def search(
        self,
        search: TextSearch,
        user: str | None,
        task: str | None,
        options: Options,
        access: Access,
        groups: Sequence[str] = (),
        search_id: str | None = None,
    ) -> Page:
        """With the `search_id` of an earlier page, any page continues that list, and nothing is ranked afresh."""
        if search.sort != "relevance":
            matches = self._matches(search, access)
            verdict = Verdict(search_id=None, reranked=False, reason="sorted", task=task, experts=())
            return Page(**asdict(verdict), total=matches.total, partial=matches.partial, hits=matches.hits)
        request = PageRequest(
            query=search.query,
            user=user,
            task=task,
            groups=groups,
            options=options if search.size else replace(options, log=False),  # A count shows nobody anything.
            start=search.start,
            size=search.size,
            search_id=search_id,
            identity=(replace(search, start=0, size=0), dict(access.credentials), access.filter),
            collections=self._stores.engine.collections(search.index or self._stores.settings.index),
            recall=True,
        )
        plan = self.paging.plan(request)
        span, ids_only = plan.span, len(plan.span) > 2 * search.size
        window = replace(search, start=span.start, size=len(span), also=plan.also, ids_only=ids_only)
        matches = self._matches(window, access)
        page = self.paging.arrange(plan, matches.hits, matches.also)
        hits = self._completed(search, page.hits, access) if ids_only else page.hits
        total, partial = matches.total + len(page.recalled), matches.partial or len(hits) < len(page.hits)
        return Page(**asdict(self.paging.finish(page)), total=total, partial=partial, hits=hits)

    def experts(
        self, search: TextSearch, user: str | None, task: str | None, options: Options, access: Access
    ) -> People:
        """Drawn only from the hits that this caller can see."""
        engine = self._stores.engine
        hits = engine.search(replace(search, start=0, size=self._stores.settings.window, ids_only=True), access).hits
        hits = hits[count_pinned([hit.get("_score") for hit in hits]) :]
        request = RankRequest(search.query, engine.keys(hits), [hit.get("_score") for hit in hits], user, task)
        with suppress(Unavailable):
            if hits:
                view, experts = self._reader.view(request), self._reranking.experts
                features = view.features()
                named = experts.name(view, features, options.method or "auto", options.experts)
                reason = experts.why_none(view) if options.experts and not named else None
                return People(
                    experts=named, experts_reason=reason, tasks=experts.by_task(view, features, options.experts)
                )
        return People(experts=(), tasks=())

    def _matches(self, search: TextSearch, access: Access) -> Matches:
        matches = self._stores.engine.search(search, access)
        for rank, hit in enumerate(matches.hits, start=search.start + 1):
            hit["_engine_rank"] = rank
        for hit in matches.also:
            hit["_engine_rank"] = None
        return matches

    def _completed(self, search: TextSearch, page: list[Hit], access: Access) -> list[Hit]:
        """The page with its sources and highlights, less any hit that has gone meanwhile."""
        wholes = iter(self._stores.engine.complete(search, [hit for hit in page if hit["_engine_rank"]], access))
        paired = [(hit, next(wholes) if hit["_engine_rank"] else hit) for hit in page]
        return [whole | additions(hit) for hit, whole in paired if whole]
