"""Collections as events and operators name them: by a name that may since have been changed or moved."""

from typing import TypeVar

from msgspec.structs import replace

from reranker.core.events import Feedback, Listed, Search, Visit
from reranker.engines.naming import Naming

AnyFeedback = TypeVar("AnyFeedback", bound=Feedback)


def resolved(event: AnyFeedback, naming: Naming, default: str) -> AnyFeedback:
    """The event with each name as its lasting collection. One that names none and means `default` is left so."""
    collection = naming.resolve(event.collection)
    if collection != (event.collection or default):
        event = replace(event, collection=collection)
    if isinstance(event, Search) and (tuple in map(type, event.hits) or tuple in map(type, event.shown)):
        return replace(event, hits=_resolved(event.hits, naming), shown=_resolved(event.shown, naming))
    return event


def stamped(event: AnyFeedback, naming: Naming) -> AnyFeedback:
    """A new event that names no collection means today's default. It must say so if older ones mean another."""
    if naming.default == naming.unnamed or event.collection or (isinstance(event, Visit) and event.search):
        return event
    return replace(event, collection=naming.default)


def _resolved(listed: list[Listed], naming: Naming) -> list[Listed]:
    return [entry if isinstance(entry, str) else (naming.resolve(entry[0]), entry[1]) for entry in listed]
