"""The id of a search that we served carries the search's context.

Searches are logged from a buffer, and a visit may reach another worker first, or outlive a worker that is killed.
With the context in the id, the visit needs neither the journal nor the cache to know its user, query and task.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import UTC, datetime
from random import randbytes

import msgspec

from reranker.core.events import Collection, Feedback, Name, Query, Search

PREFIX = "rr1."

_Context = tuple[bytes, datetime, Name | None, Name | None, Query, Collection | None, bool]
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Context).decode


def new_search_id(search: Search) -> str:
    context = randbytes(6), search.time, search.user, search.task, search.query, search.collection, search.synthetic
    return PREFIX + urlsafe_b64encode(_encode(context)).decode().rstrip("=")


def search_from_id(id: str | None) -> Search | None:
    """The search, less its hits, or None if the id is not one of ours."""
    if not (id and id.startswith(PREFIX)):
        return None
    try:
        _, time, user, task, query, collection, synthetic = _decode(urlsafe_b64decode(id[len(PREFIX) :] + "=="))
    except (ValueError, msgspec.DecodeError):
        return None
    if time.tzinfo is not UTC:
        return None
    return Search(id=id, time=time, user=user, task=task, query=query, collection=collection, synthetic=synthetic)


def named_search(event: Feedback) -> str | None:
    """The id of the search that an event reports, or that it is a visit from."""
    return event.id if isinstance(event, Search) else event.search
