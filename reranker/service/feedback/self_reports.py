"""What a person's own browser reports. It can claim anything, so it is believed only about that person."""

from collections.abc import Sequence

from msgspec.structs import replace

from reranker.core.errors import Forbidden
from reranker.core.events import Feedback, Groups, Search, Visit, digest, encode_event
from reranker.core.search_id import named_search
from reranker.service.stores import Stores


def as_self_reported(stores: Stores, events: Sequence[Feedback], user: str, groups: Groups) -> list[Feedback]:
    """Make a browser's events its user's, marked so that training can tell what no search of ours vouches for."""
    served = {id: stores.shared.search_ids.read(id) for id in filter(None, map(named_search, events))}
    if {event.user for event in (*events, *filter(None, served.values()))} - {None, user}:
        raise Forbidden("A token or a sign-on acts for its own user only.")
    renamed = _own_ids(stores, events, [id for id, search in served.items() if not search], user)
    reports: list[Feedback] = []
    for event in events:
        id, own = named_search(event) or "", replace(event, user=user, groups=groups, client=None, self_reported=True)
        if isinstance(own, Visit):
            # The words and the task of a search that was logged elsewhere are that search's to tell.
            told = {"query": None, "task": None} if served.get(id) else {}
            reports.append(replace(own, search=renamed.get(id, own.search), **told))
        else:
            own = replace(own, id=renamed.get(id, own.id), teams=[], generation=None, arm=None, arm_share=None)
            reports.append(replace(own, hits=[], scores=[]) if served.get(id) else own)
    return reports


def _own_ids(stores: Stores, events: Sequence[Feedback], ids: Sequence[str], user: str) -> dict[str, str]:
    """Give the searches that a browser made up new ids, apart from everyone else's.

    Any other id is that of a search that the back end reports, which a visit may name but not change.
    """
    apart = {id: digest(encode_event([user, id])) for id in ids}
    own = {apart.get(event.id or "") for event in events if isinstance(event, Search)}
    if apart:
        own |= {event.id for event in stores.journal.of_searches(apart.values()) if isinstance(event, Search)}
    return {id: other for id, other in apart.items() if other in own}
