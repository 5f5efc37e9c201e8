"""Telling whole results from partial ones, and reading every hit of a search."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self, cast

from elasticsearch import ApiError, Elasticsearch, helpers

from reranker.cluster.connection import Connection, cluster_errors
from reranker.core.errors import Unavailable

Json = dict[str, Any]


def shortfall(reply: Json) -> str | None:
    """Why a search's reply has only some of the hits that there are, if it has."""
    shards, clusters = reply["_shards"], reply.get("_clusters", {})
    if reply.get("timed_out"):
        return "it ran out of time"
    if missing := max(shards["failed"], shards["total"] - shards["successful"]):
        return f"{missing} of {shards['total']} shards failed"
    if missing := sum(clusters.get(state, 0) for state in ("skipped", "partial", "failed")):
        return f"{missing} of {clusters['total']} clusters did not answer in full"
    return None


def whole(reply: Json) -> Json:
    """The reply, for a caller that would take a missing document for a deleted one."""
    if cause := shortfall(reply):
        raise Unavailable(f"The cluster gave only partial results: {cause}.")
    return reply


def scan(connection: Connection, index: str | list[str], body: Json, **options: Any) -> Iterator[Json]:
    """Every hit of one snapshot. It raises `Unavailable` rather than give only some."""
    pages, read = _WholePages(connection.client), 0
    with cluster_errors():
        for hit in helpers.scan(
            cast(Elasticsearch, pages), body, index=index, preserve_order="sort" in body, **options
        ):
            read += 1
            yield hit
    if read < pages.total:
        raise Unavailable(f"The cluster gave only partial results: {read:,} of {pages.total:,} documents.")


class _WholePages:
    """The client as `helpers.scan` uses it. Left alone, the helper overlooks a page that timed out or came short."""

    def __init__(self, client: Elasticsearch) -> None:
        self._client, self.total = client, 0

    def options(self, **_: object) -> Self:
        return self

    def search(self, **request: Any) -> Json:
        page = whole(self._client.search(**request).body)
        self.total = page["hits"]["total"]["value"]
        return page

    def scroll(self, **request: Any) -> Json:
        return whole(self._client.scroll(**request).body)

    def clear_scroll(self, **request: Any) -> None:
        with suppress(ApiError, Unavailable):  # Then it is left to expire.
            self._client.clear_scroll(**request)
