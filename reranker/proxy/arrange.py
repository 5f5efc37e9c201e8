"""Writing a page's hits in the order that the ranker chose, from the cluster's own bytes."""

from collections.abc import Sequence

from reranker.core.documents import Hit
from reranker.engines import two_phase_fetch
from reranker.proxy.plan import SearchPlan
from reranker.proxy.replies import Answer, cursor_of, decode_members
from reranker.ranking.hits import additions
from reranker.service.search.paging import ArrangedPage

# These describe a position in the list, so they stay with the position as `_score` does. That keeps the last hit's
# `sort` a true cursor for `search_after`, whichever document has come to stand there.
_POSITIONAL = ("sort", "_rank")


def arrange(search: SearchPlan, page: ArrangedPage, heads: Sequence[Hit], wholes: Sequence[Hit]) -> list[Hit]:
    """`heads` are those of the fetched span, in the engine's order, and `wholes` the page's hits, in ours."""
    positions = heads[page.plan.start - page.plan.span.start :][: len(wholes)]
    return [
        _without(whole, search.added_fields)
        | additions(head)
        | {name: position[name] for name in _POSITIONAL if name in position and name in whole}
        for whole, head, position in zip(wholes, page.hits, positions, strict=True)
    ]


def found_again(search: SearchPlan, page: ArrangedPage, answer: Answer) -> list[Hit] | None:
    """The page's hits from the second phase of a fetch. None unless each is there exactly once."""
    heads = answer.heads(bool(search.id_fields)) if answer.status == 200 else []
    places = [place for place in two_phase_fetch.places(page.hits, heads) if place is not None]
    return answer.hits(places) if len(set(places)) == len(heads) == len(page.hits) else None


def cursors(heads: Sequence[Hit]) -> list[str]:
    return [cursor_of(head["sort"]) for head in heads if "sort" in head]


def _without(hit: Hit, added: Sequence[str]) -> Hit:
    if not added:
        return hit
    fields = {name: value for name, value in decode_members(hit.get("fields", b"{}")).items() if name not in added}
    return hit | {"fields": fields} if fields else {name: value for name, value in hit.items() if name != "fields"}
