"""One request through the proxy, from the caller's bytes to the cluster's reply."""

import logging
from collections.abc import Sequence
from typing import cast

import msgspec

from reranker.cluster.connection import Stream
from reranker.core.errors import Unavailable
from reranker.engines.cluster import ClusterEngine
from reranker.engines.fields import source_id_fields
from reranker.proxy.context import Context
from reranker.proxy.fetch_hints import FetchHints
from reranker.proxy.fetching import Fetching
from reranker.proxy.forwarding import ClusterRequest, Forwarding, Upstream
from reranker.proxy.parsing import PassThrough
from reranker.proxy.paths import Endpoint, is_other_search
from reranker.proxy.plan import Site
from reranker.proxy.searches import Searches
from reranker.service.service import Service

log = logging.getLogger(__name__)


class Proxied(msgspec.Struct, frozen=True):
    status: int
    headers: list[tuple[str, str]]
    body: bytes | Stream
    outcomes: Sequence[str | None]  # For each search in the request, why it kept the engine's order, if it did.


class Proxy:
    def __init__(self, service: Service) -> None:
        settings, connection = service.settings, cast(ClusterEngine, service.stores.engine).connection
        self._service, self._upstream = service, Upstream(connection)
        self._site = Site(
            settings.window, settings.fields("title") + settings.fields("body"), source_id_fields(settings)
        )
        self._fetching = Fetching(service.searching.paging, FetchHints(connection))

    def forward(self, request: ClusterRequest) -> Proxied:
        """Any request but a search."""
        is_search = request.method == "POST" and is_other_search(request.path)
        return _passed_through(Forwarding(self._upstream, request), ["unsupported"] if is_search else [])

    def search(self, request: ClusterRequest, endpoint: Endpoint, body: bytes | None, context: Context) -> Proxied:
        """`body` is the request's, inflated, or None if it cannot be held. No fault of ours fails the search."""
        forwarding = Forwarding(self._upstream, request)
        try:
            if body is None or not _is_json(request, body):
                raise PassThrough("unreadable")
            searches = Searches(self._service, self._site, self._fetching, forwarding, endpoint, context)
            reply, outcomes = searches.answer(body)
        except PassThrough as passed:
            return _passed_through(forwarding, passed.reasons)
        except Unavailable:  # The cluster itself, since a cache that is down only costs the order.
            raise
        except Exception:
            log.exception("A search could not be reranked, so it was passed through")
            return _passed_through(forwarding, ["proxy_fault"])
        return Proxied(reply.status, forwarding.relayed(reply, _headline(outcomes)), reply.body, outcomes)


def _passed_through(forwarding: Forwarding, outcomes: Sequence[str]) -> Proxied:
    stream = forwarding.as_it_came(is_search=bool(outcomes))
    return Proxied(stream.status, forwarding.relayed(stream, _headline(outcomes)), stream, outcomes)


def _headline(outcomes: Sequence[str | None]) -> str | None:
    """The one outcome that stands for a multi-search: that of its hits, not of its facet queries."""
    return "reranked" if None in outcomes else max(outcomes, key=lambda outcome: outcome != "no_page", default=None)


def _is_json(request: ClusterRequest, body: bytes) -> bool:
    """Both ways. With no Accept, the cluster replies in the request's format."""
    accepted, sent = request.headers.get("accept", "*/*"), request.headers.get("content-type", "")
    return ("json" in accepted or "*/*" in accepted) and ("json" in sent or not (body or sent))
