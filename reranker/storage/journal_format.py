"""What both journals record about an event, and how each refuses a format from a later release."""

from reranker.core.errors import Conflict
from reranker.core.events import Consent, Erasure, Event, Search, TaskProfile, Visit

# What is left of an erased event has the kind "x".
KINDS: dict[type[Event], str] = {Search: "s", Visit: "v", TaskProfile: "p", Consent: "c", Erasure: "e"}


def user_and_search(event: Event) -> tuple[str | None, str | None]:
    """The person and the search that an event can be looked up by."""
    return getattr(event, "user", None), event.id if type(event) is Search else getattr(event, "search", None)


def check_format(found: int, newest: int, where: str) -> None:
    if found > newest:
        raise Conflict(
            f"The journal {where} has format {found}, from a newer release of reranker than this one, "
            f"which reads format {newest}. It was left as it is: upgrade reranker to use it."
        )
