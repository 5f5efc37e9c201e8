"""Documents, and the key that names one: its collection and id."""

from collections.abc import Iterable, Sequence
from typing import Any

from reranker.events import Listed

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


def shared_collection(keys: Sequence[str]) -> str | None:
    """The collection that all of some keys are in, if there is one. Those between two that share a prefix share it."""
    first, last = split_key(min(keys))[0], split_key(max(keys))[0]
    return first if first == last else None


def as_listed(keys: Iterable[str], collection: str | None) -> list[Listed]:
    """The inverse of `listed_keys`, given the keys' `shared_collection`."""
    if collection is None:
        return [split_key(key) for key in keys]
    prefix = document_key(collection, "")
    return [key.removeprefix(prefix) for key in keys]
