"""What a search's first page leaves in the cache for its later pages."""

import zlib
from collections.abc import Sequence

import msgspec

from reranker.core.events import digest
from reranker.core.history import SITTING
from reranker.storage.cache import Cache


class Pin(msgspec.Struct, frozen=True, array_like=True):
    search_id: str | None
    reason: str | None  # Why the order is the engine's. None if it is ours.
    order: Sequence[str]  # Keys: the whole window if the order is ours, and then whatever else has been shown.
    recalled: Sequence[str] = ()


_decode = msgspec.msgpack.Decoder(Pin).decode
_canonical = msgspec.json.Encoder(order="deterministic").encode


def pin_key(*identity: object) -> str:
    return f"pin:{digest(_canonical(identity))}"


def decode_pin(stored: bytes) -> Pin:
    return _decode(zlib.decompress(stored))


def save_pin(cache: Cache, key: str, pin: Pin) -> None:
    cache.put({key: zlib.compress(msgspec.msgpack.encode(pin), 1)}, SITTING.seconds)
