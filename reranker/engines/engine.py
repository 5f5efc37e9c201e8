"""The engine: where the documents are."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol

import msgspec

from reranker.core.documents import Document, Hit
from reranker.engines.collections import Collections

Filter = dict[str, Any]  # Elasticsearch query DSL.


class Access(msgspec.Struct, frozen=True):
    """A caller's rights: the credential headers to send to the cluster, and a permission filter."""

    credentials: Mapping[str, str] = {}
    filter: Filter | None = None


class TextSearch(msgspec.Struct, frozen=True, kw_only=True):
    query: str
    start: int = 0
    size: int = 10
    index: str | None = None  # The default collection unless given.
    template: str | None = None  # The stored template of the settings unless given.
    params: dict[str, Any] = {}  # Further parameters for the template.
    filters: list[Filter] = []
    sort: Literal["relevance", "date", "title"] = "relevance"
    # Documents to return as well if they pass every filter, though they may not match the text.
    also: Sequence[str] = ()
    ids_only: bool = False  # The hits need have only their keys and scores. See `Engine.complete`.


class Matches(msgspec.Struct, frozen=True):
    total: int
    hits: list[Hit]  # With `_source`, and `highlight` fragments of escaped HTML in which matches are <em>.
    also: list[Hit] = []  # Those of `TextSearch.also` that pass the filters and do not match the text.
    partial: bool = False  # Some shards failed or ran out of time.


class Engine(Protocol):
    """Documents are named by their keys. What takes an `Access` returns only what that caller may see."""

    @property
    def catalogue(self) -> Collections:
        """The collections: what their names stand for, and the means to settle and move them."""

    def search(self, search: TextSearch, access: Access) -> Matches: ...

    def complete(self, search: TextSearch, hits: Sequence[Hit], access: Access) -> list[Hit | None]:
        """Each hit of an `ids_only` search with its source and highlights, or None if the search no longer finds it."""

    def fetch(self, keys: Sequence[str], access: Access) -> list[Hit]:
        """The documents that exist and are visible, in the order asked for."""

    def similar(self, hit: Hit, size: int, access: Access) -> list[Hit]:
        """Other documents that share the words of a fetched one."""

    def keys(self, hits: Sequence[Hit]) -> list[str]:
        """Each hit's key, from memory. The first hit of an index waits up to a second for the cluster's aliases.

        It never fails for want of the cluster.
        """

    def collections(self, target: str) -> Collection[str] | None:
        """Those that a search of an index expression can reach, or None if that is not known. It never waits."""

    def indices(self, collection: str) -> list[str]:
        """Those that make up a collection now, as far as the service's own credentials show."""

    def document(self, hit: Hit) -> Document:
        """A hit's source, with the fields that the settings name as `id`, `title`, `body`, `author` and so on."""

    def index(self, documents: Iterable[Document]) -> int:
        """Add or replace documents in the default collection, with the service's own credentials."""

    def corpus(self, wanted: Collection[str], others: int) -> Iterator[tuple[str, Document]]:
        """For training: the wanted documents, and up to so many more from their collections and the default one."""

    def close(self) -> None: ...
