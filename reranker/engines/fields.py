"""Reads the fields of a hit's source, under the names that the settings give them."""

from collections.abc import Sequence
from typing import Any, get_args

from reranker.core.documents import Hit
from reranker.core.settings import Part, Settings

MAX_ID = 512

Source = dict[str, Any]


def used_fields(settings: Settings) -> list[str]:
    """Every field of a source that training reads."""
    return sorted({*settings.metadata, *(name for part in get_args(Part) for name in settings.fields(part))} - {"_id"})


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
    for field in fields:
        if (value := lookup(source, field)) not in (None, "", []):
            return value
    return None


def lookup(source: Any, field: str) -> Any:
    """Return a field's value. A dotted name may be one key, or a path through objects and lists of them."""
    if isinstance(source, list):
        return [value for item in source if (value := lookup(item, field)) is not None] or None
    if not isinstance(source, dict):
        return None
    if field in source:
        return source[field]
    head, _, rest = field.partition(".")
    return lookup(source.get(head), rest) if rest else None


def joined_text(value: Any) -> str:
    """A field's value, or all its values, as one text."""
    if isinstance(value, list):
        return " ".join(map(joined_text, value))
    return "" if value is None else str(value)
