"""What the rest of the service may ask of a search engine, and the part of the answer that both engines share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, get_args

import msgspec

from reranker.core.documents import Document, Hit
from reranker.core.errors import InvalidInput
from reranker.core.events import MAX_HITS
from reranker.core.settings import Part, Settings
from reranker.engines.collections import Collections
from reranker.engines.fields import MAX_ID, Source, first_of, joined_text, lookup, stable_id

Filter = dict[str, Any]  # Elasticsearch query DSL.


class Access(msgspec.Struct, frozen=True):
    """A caller's rights: the credential headers to send to the cluster, and a permission filter."""

    credentials: Mapping[str, str] = {}
    filter: Filter | None = None

    @property
    def filters(self) -> list[Filter]:
        return [] if self.filter is None else [self.filter]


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

    def check_page(self) -> None:
        if min(self.start, self.size) < 0 or self.start + self.size > MAX_HITS:
            raise InvalidInput(f"A page must lie within the first {MAX_HITS:,} hits.")


class Matches(msgspec.Struct, frozen=True):
    total: int
    hits: list[Hit]  # With `_source`, and `highlight` fragments of escaped HTML in which matches are <em>.
    also: list[Hit] = []  # Those of `TextSearch.also` that pass the filters and do not match the text.
    partial: bool = False  # Some shards failed or ran out of time.


class Engine(ABC):
    """Documents are named by their keys. A method that takes an `Access` returns only what that caller may see."""

    def __init__(self, settings: Settings, catalogue: Collections) -> None:
        self._settings, self.catalogue = settings, catalogue
        self.keys, self.collections = catalogue.keys, catalogue.behind
        self._fields_vary = any(isinstance(getattr(settings, f"{part}_field"), dict) for part in get_args(Part))

    @abstractmethod
    def search(self, search: TextSearch, access: Access) -> Matches: ...

    @abstractmethod
    def complete(self, search: TextSearch, hits: Sequence[Hit], access: Access) -> list[Hit | None]:
        """Add the source and highlights to each hit of an `ids_only` search. One that is no longer found is None."""

    @abstractmethod
    def fetch(self, keys: Sequence[str], access: Access) -> list[Hit]:
        """Return the documents that exist and are visible, in the order asked for."""

    @abstractmethod
    def similar(self, hit: Hit, size: int, access: Access) -> list[Hit]:
        """Find other documents that share the words of a fetched one."""

    @abstractmethod
    def indices(self, collection: str) -> list[str]:
        """List the indices that make up a collection now, as far as the service's own credentials show."""

    @abstractmethod
    def index(self, documents: Iterable[Document]) -> int:
        """Add or replace documents in the default collection, with the service's own credentials."""

    @abstractmethod
    def corpus(self, wanted: Collection[str], others: int) -> Iterator[tuple[str, Document]]:
        """Yield the wanted documents for training, and up to so many more from their collections and the default."""

    @abstractmethod
    def close(self) -> None: ...

    def document(self, hit: Hit) -> Document:
        """Return a hit's source, with the site's fields also under our names: `id`, `title`, `author` and so on."""
        source, schema = hit.get("_source") or {}, self.catalogue.naming().schema(hit.get("_index"))
        names = {name: (name,) for name in self._settings.metadata} | schema
        named = {ours: value for ours, theirs in names.items() if (value := first_of(source, theirs)) is not None}
        texts = {name: joined_text(named.get(name)) for name in ("title", "body")}
        return {**source, **named, **texts, "id": stable_id(hit, schema["id"])}

    def _as_hit(self, document: Document) -> Hit:
        """The reverse of `document`: put a document in the default index, under the site's names for its fields."""
        id = document.get("id")
        if type(id) not in (str, int) or not 0 < len(str(id).encode()) <= MAX_ID:
            raise InvalidInput(f"A document's `id` must be text of 1 to {MAX_ID} bytes, not {id!r:.60}.")
        names: Source = {part: fields[0] for part, fields in self.catalogue.naming().schema(None).items() if fields}
        source = {names.get(name, name): value for name, value in document.items() if name != "id"}
        if (id_field := names.get("id", "_id")) != "_id" and lookup(source, id_field) is None:
            source[id_field] = id
        return {"_index": self._settings.index, "_id": str(id), "_source": source}

    def _with_field_names(self, hits: list[Hit]) -> list[Hit]:
        """Where the fields differ by collection, have each hit say in `_fields` which are its own."""
        for hit in hits if self._fields_vary else ():
            hit["_fields"] = self.catalogue.naming().schema(hit["_index"])
        return hits
