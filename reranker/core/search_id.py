"""The id of a search that we served carries the search's context, encrypted and signed.

Searches are logged from a buffer, and a visit may reach another worker first, or outlive a worker that is killed.
With the context in the id, the visit needs neither the journal nor the cache to know its user, query and task.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import datetime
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
    """Makes and reads the ids of one installation."""

    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(key)

    def new(self, search: Search) -> str:
        context, nonce = msgspec.convert(search, _Context, from_attributes=True), urandom(NONCE_BYTES)
        return _as_text(nonce + self._cipher.encrypt(nonce, _encode(context), None))

    def read(self, id: str | None) -> Search | None:
        """Return the search, less its hits, or None if the id is not exactly one that we made."""
        if not (id and id.startswith(PREFIX)):
            return None
        try:
            sealed = urlsafe_b64decode(id[len(PREFIX) :] + "==")
            context = _decode(self._cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], None))
        except (ValueError, InvalidTag):
            return None
        # Base64 has several spellings of the same bytes, and each would count as a search of its own.
        return Search(id=id, **msgspec.structs.asdict(context)) if id == _as_text(sealed) else None


def named_search(event: Feedback) -> str | None:
    """The id of the search that an event reports, or that it is a visit from."""
    return event.id if isinstance(event, Search) else event.search


def _as_text(sealed: bytes) -> str:
    return PREFIX + urlsafe_b64encode(sealed).decode().rstrip("=")
