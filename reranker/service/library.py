"""Reranking and feedback inside a Python application's own process."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import msgspec

from reranker.core.errors import InvalidInput
from reranker.core.events import Search, Visit
from reranker.core.settings import Method, Settings, load_settings
from reranker.core.validation import converted
from reranker.engines.engine import Access, Filter, TextSearch
from reranker.ranking.experts import Expert
from reranker.service.search.messages import QueryRequest, RerankReply, RerankRequest
from reranker.service.service import Service


class Reranker:
    """Reorders hits, names experts and takes feedback, through the same code as the HTTP routes.

    Make one for each process, after any fork, and share it between threads. It uses the same stores as `reranker serve`
    and `reranker train`. Bad input raises `InvalidInput`, and a store that cannot take feedback raises `Unavailable`.

        with Reranker() as reranker:
            reply = reranker.rerank("parental leave", hits, user="ana")
            reranker.report({"type": "visit", "search": reply.search_id, "doc": "d2", "dwell": 48})
    """

    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        """Without `settings`, they are read as the commands read them, and `overrides` come first."""
        if settings and overrides:
            raise InvalidInput("Give either a Settings or single settings, not both.")
        self._service = Service(settings or load_settings(**overrides)).start()

    def rerank(
        self,
        query: str,
        hits: Iterable[Mapping[str, Any]],
        *,
        user: str | int | None = None,
        task: str | int | None = None,
        groups: Sequence[str] = (),
        client: str | None = None,
        method: Method | None = None,
        experts: int = 5,
        explain: bool = False,
        log: bool = True,
    ) -> RerankReply:
        """Reorder Elasticsearch hits, as `POST /_rerank` does. The reply holds copies of them."""
        context = {"query": query, "user": user, "task": task, "groups": groups, "client": client}
        options = {"method": method, "experts": experts, "explain": explain, "log": log}
        request = converted({**context, **options, "hits": list(map(dict, hits))}, RerankRequest)
        return self._service.rerank(request, may_read_history=True)

    def experts(
        self,
        query: str,
        *,
        user: str | None = None,
        task: str | None = None,
        size: int = 10,
        filter: Filter | None = None,
        authorization: str | None = None,
    ) -> Sequence[Expert]:
        """Search, and name the people to ask about what is found. The last two arguments limit what that can be."""
        asked = converted({"query": query, "user": user, "task": task, "experts": size}, QueryRequest)
        access = Access({"authorization": authorization} if authorization else {}, filter)
        search, options = TextSearch(query=query), asked.options(may_read_history=True)
        return self._service.searching.experts(search, asked.user, asked.task, options, access).experts

    def report(self, *events: Mapping[str, Any] | Search | Visit) -> int:
        """Store searches and visits, as `POST /_rerank/events` does. Returns how many were new."""
        try:
            body = msgspec.json.encode(events)
        except (TypeError, ValueError) as error:
            raise InvalidInput(f"Bad event: {error}") from error
        return self._service.recorder.record(self._service.read_feedback(body))

    def close(self) -> None:
        """Write the searches that are still buffered, and let go of the stores."""
        self._service.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
