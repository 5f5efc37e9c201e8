"""A list's pinned order: what its first page leaves in the cache for the pages that follow.

A pin holds neither a name nor a query. Its key is a digest, and its search id is opaque.
"""

import zlib
from collections.abc import Mapping, Sequence

import msgspec

from reranker.core.events import digest
from reranker.core.history import SITTING
from reranker.storage.cache import Cache


class Pin(msgspec.Struct, frozen=True, array_like=True):
    search_id: str | None
    reason: str | None  # Why the order is the engine's. None if it is ours.
    order: Sequence[str]  # Keys: the whole window if it was fetched, and then whatever else has been shown.
    recalled: Sequence[str] = ()
    within_page: bool = False
    cursors: Mapping[str, int] = {}  # The position that each value of `search_after` stands for.
    basis: str = ""  # A digest of what the order came from, other than the person's own visits.


_decode = msgspec.msgpack.Decoder(Pin).decode
_canonical = msgspec.json.Encoder(order="deterministic").encode


def digest_of(*values: object) -> str:
    return digest(_canonical(values))


def pin_key(list_key: str, search_id: str | None = None) -> str:
    """Where the pin of that search is, or without a search id, the newest pin of the list."""
    return f"pin:{digest_of(list_key, search_id) if search_id else list_key}"


def decode_pin(stored: bytes) -> Pin:
    return _decode(zlib.decompress(stored))


def save_pin(cache: Cache, list_key: str, pin: Pin) -> None:
    keys = pin_key(list_key), pin_key(list_key, pin.search_id)
    cache.put(dict.fromkeys(keys, zlib.compress(msgspec.msgpack.encode(pin), 1)), SITTING.seconds)
