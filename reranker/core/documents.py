"""Documents, and the key that names one: its collection and id."""

from collections.abc import Iterable, Sequence
from typing import Any

from reranker.core.events import Listed

Document = dict[str, Any]  # {"id", "title", "body", ...metadata}
Hit = dict[str, Any]  # As in an Elasticsearch reply: {"_index", "_id", "_score", "_source", ...}


def document_key(collection: str, id: str) -> str:
    """Unambiguous, since neither an index nor a collection may have a slash in its name."""
    return f"{collection}/{id}"


def split_key(key: str) -> tuple[str, str]:
    collection, _, id = key.partition("/")
    return collection, id


def listed_keys(listed: Iterable[Listed], collection: str) -> list[str]:
    """The keys of a search's `hits` or `shown`."""
    prefix = document_key(collection, "")
    return [prefix + entry if isinstance(entry, str) else document_key(*entry) for entry in listed]


def as_listed(keys: Sequence[str]) -> tuple[list[Listed], str | None]:
    """The inverse of `listed_keys`, for one key or more: bare ids if they share a collection, and else pairs."""
    collection, lines = split_key(keys[0])[0], "\n".join(["", *keys])
    ids: list[Any] = lines.split("\n" + document_key(collection, ""))[1:]  # In a third of the time of a loop.
    if len(ids) == len(keys) == lines.count("\n"):
        return ids, collection
    return [split_key(key) for key in keys], None
