"""Between a document, with our names for its fields, and a hit's source, with the site's."""

from collections.abc import Callable, Sequence
from typing import Any, get_args

from reranker.core.documents import Document, Hit
from reranker.core.errors import InvalidInput
from reranker.core.settings import Part, Settings
from reranker.engines.naming import Naming

MAX_ID = 512

Source = dict[str, Any]


class Fields:
    def __init__(self, settings: Settings, naming: Callable[[], Naming]) -> None:
        self._metadata, self._naming = list(settings.metadata), naming
        self._varies = any(isinstance(getattr(settings, f"{part}_field"), dict) for part in get_args(Part))
        named = {name for part in get_args(Part) for name in settings.fields(part)}
        self.used = sorted({*settings.metadata, *named} - {"_id"})

    def document(self, hit: Hit) -> Document:
        source, schema = hit.get("_source") or {}, self._naming().schema(hit.get("_index"))
        names = {name: (name,) for name in self._metadata} | schema
        named = {ours: value for ours, theirs in names.items() if (value := first_of(source, theirs)) is not None}
        texts = {name: as_text(named.get(name)) for name in ("title", "body")}
        return {**source, **named, **texts, "id": stable_id(hit, schema["id"])}

    def source(self, document: Document) -> tuple[str, Source]:
        """The `_id` and `_source` to store a document under, in the default collection."""
        id = document.get("id")
        if type(id) not in (str, int) or not 0 < len(str(id).encode()) <= MAX_ID:
            raise InvalidInput(f"A document's `id` must be text of 1 to {MAX_ID} bytes, not {id!r:.60}.")
        names: dict[str, str] = {part: fields[0] for part, fields in self._naming().schema(None).items() if fields}
        source = {names.get(name, name): value for name, value in document.items() if name != "id"}
        if (id_field := names.get("id", "_id")) != "_id" and lookup(source, id_field) is None:
            source[id_field] = id
        return str(id), source

    def described(self, hits: list[Hit]) -> list[Hit]:
        """Where the fields differ by collection, each hit says in `_fields` which are its own."""
        for hit in hits if self._varies else ():
            hit["_fields"] = self._naming().schema(hit["_index"])
        return hits


def source_id_fields(settings: Settings) -> tuple[str, ...]:
    """The id fields that a hit's source must keep."""
    return tuple(name for name in settings.fields("id") if name != "_id")


def of_type(settings: Settings, type: str | None) -> list[dict[str, Any]]:
    """The filters that keep only documents of a type, if one is given."""
    return [{"bool": {"should": [{"term": {name: type}} for name in settings.fields("type")]}}] if type else []


def stable_id(hit: Hit, id_fields: Sequence[str]) -> str:
    """The first value of the id fields that an event can name, and otherwise the hit's `_id`."""
    for field in id_fields:
        for part in (hit.get("_source"), hit.get("fields")):
            value = lookup(part, field)
            value = value[0] if isinstance(value, list) and value else value
            if type(value) in (str, int) and 0 < len(str(value)) <= MAX_ID:
                return str(value)
    return str(hit["_id"])


def first_of(source: Source, fields: Sequence[str]) -> Any:
    """The value of the first of these fields that has one."""
    return next((value for field in fields if (value := lookup(source, field)) not in (None, "", [])), None)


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
