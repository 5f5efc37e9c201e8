"""Between a document, with our names for its fields, and a hit's source, with the site's."""

from typing import Any

from reranker.core.documents import Document, Hit
from reranker.core.errors import InvalidInput
from reranker.core.settings import Settings

MAX_ID = 512

Source = dict[str, Any]


class Fields:
    def __init__(self, settings: Settings) -> None:
        self._id_field = source_id_field(settings)
        self._names = {name: name for name in settings.metadata} | {
            "title": settings.title_field,
            "body": settings.body_field,
            "author": settings.author_field,
            "date": settings.date_field,
            "type": settings.type_field,
        }
        self.used = sorted({*self._names.values(), *filter(None, [self._id_field])})

    def document(self, hit: Hit) -> Document:
        source = hit.get("_source") or {}
        named = {ours: value for ours, theirs in self._names.items() if (value := lookup(source, theirs)) is not None}
        texts = {name: as_text(named.get(name)) for name in ("title", "body")}
        return {**source, **named, **texts, "id": stable_id(hit, self._id_field)}

    def source(self, document: Document) -> tuple[str, Source]:
        """The `_id` and `_source` to store a document under."""
        id = document.get("id")
        if type(id) not in (str, int) or not 0 < len(str(id).encode()) <= MAX_ID:
            raise InvalidInput(f"A document's `id` must be text of 1 to {MAX_ID} bytes, not {id!r:.60}.")
        source = {self._names.get(name, name): value for name, value in document.items() if name != "id"}
        if self._id_field and lookup(source, self._id_field) is None:
            source[self._id_field] = id
        return str(id), source


def source_id_field(settings: Settings) -> str | None:
    """`id_field`, unless it only says that `_id` may be read as a doc value."""
    return None if settings.id_field == "_id" else settings.id_field


def stable_id(hit: Hit, id_field: str | None) -> str:
    """The value of `id_field` if the hit has one that an event can name, and otherwise its `_id`."""
    if id_field:
        for part in (hit.get("_source"), hit.get("fields")):
            value = lookup(part, id_field)
            value = value[0] if isinstance(value, list) and value else value
            if type(value) in (str, int) and 0 < len(str(value)) <= MAX_ID:
                return str(value)
    return str(hit["_id"])


def lookup(source: Any, field: str) -> Any:
    """A dotted name may be one key, or a path through objects and lists of them."""
    if isinstance(source, list):
        return [value for item in source if (value := lookup(item, field)) is not None] or None
    if not isinstance(source, dict):
        return None
    if field in source:
        return source[field]
    head, _, rest = field.partition(".")
    return lookup(source.get(head), rest) if rest else None


def as_text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(as_text, value))
    return "" if value is None else str(value)
