"""The id of a search that we served carries the search's context, encrypted and signed.

Searches are logged from a buffer, and a visit may reach another worker first, or outlive a worker that is killed.
With the context in the id, the visit needs neither the journal nor the cache to know its user, query and task.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from os import urandom

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from reranker.core.events import Feedback, Search

PREFIX = "rr2."
KEY_BYTES, NONCE_BYTES = 32, 12


class _Context(msgspec.Struct, array_like=True, gc=False):
    time: datetime | None
    user: str | None
    client: str | None
    task: str | None
    query: str
    collection: str | None
    synthetic: bool


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Context).decode


class SearchIds:
    """Makes and reads the ids of one installation, whose keys are kept in the journal.

    A worker that starts while the journal is down makes ids with a key of its own, which is added to the rest later.
    """

    def __init__(self) -> None:
        self._own_key, self._own_key_used = urandom(KEY_BYTES), False
        self._ciphers = [AESGCM(self._own_key)]
        self.is_shared = False
        self.read = lru_cache(maxsize=64)(self._read)  # Several steps of a visit ask about the same id.

    def wanted_keys(self, stored: bytes) -> bytes:
        """Return the keys that the journal should hold, end to end, given those that it does."""
        needs_own = not stored or (self._own_key_used and self._own_key not in stored)
        return stored + self._own_key if needs_own else stored

    def share(self, stored: bytes) -> None:
        """Take up the journal's keys. The first makes ids from now on."""
        self._ciphers = [AESGCM(stored[at : at + KEY_BYTES]) for at in range(0, len(stored), KEY_BYTES)]
        self.is_shared = True
        self.read = lru_cache(maxsize=64)(self._read)

    def new(self, search: Search) -> str:
        self._own_key_used |= not self.is_shared
        context, nonce = msgspec.convert(search, _Context, from_attributes=True), urandom(NONCE_BYTES)
        return _as_text(nonce + self._ciphers[0].encrypt(nonce, _encode(context), None))

    def _read(self, id: str | None) -> Search | None:
        """Return the search, less its hits, or None if the id is not exactly one that we made."""
        for cipher in self._ciphers if id and id.startswith(PREFIX) else ():
            with suppress(ValueError, InvalidTag):
                sealed = urlsafe_b64decode(f"{id}=="[len(PREFIX) :])
                context = _decode(cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], None))
                # Base64 has several spellings of the same bytes, and each would count as a search of its own.
                return Search(id=id, **msgspec.structs.asdict(context)) if id == _as_text(sealed) else None
        return None


def named_search(event: Feedback) -> str | None:
    """The id of the search that an event reports, or that it is a visit from."""
    return event.id if isinstance(event, Search) else event.search


def _as_text(sealed: bytes) -> str:
    return PREFIX + urlsafe_b64encode(sealed).decode().rstrip("=")
