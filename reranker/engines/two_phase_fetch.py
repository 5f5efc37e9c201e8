"""A search in two phases: the window's ids and scores, and then sources and highlights for one page of it."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from reranker.core.documents import Hit
from reranker.engines.query_dsl import PAGING, PER_DOCUMENT, PER_HIT, PER_SEARCH, Body, without

_EVERYTHING: Body = {"match_all": {}}
_INCIDENTAL = PER_HIT | PER_SEARCH | PAGING
# The rest may depend on which other documents match, as `collapse` does, or show the narrowed query, as `explain` does.
_SPLITTABLE = _INCIDENTAL | PER_DOCUMENT | {"runtime_mappings"}


def can_split(body: Body) -> bool:
    """Whether the second phase, narrowed to one page, would give the same hits as the whole search."""
    return body.keys() <= _SPLITTABLE


def deciding(body: Body) -> Body:
    """The part of a search that decides its hits and their order. Front ends often vary the rest from page to page."""
    return without(body, _INCIDENTAL)


def ids_only(body: Body, id_fields: Sequence[str]) -> Body:
    """The search with no more of each hit than its score and what identifies it."""
    return without(body, PER_HIT) | {"_source": [*id_fields] or False}


def only(body: Body, hits: Sequence[Hit]) -> Body:
    """The search narrowed to some of its hits. Scores are not to be taken from it."""
    ids = defaultdict(list)
    for hit in hits:
        ids[hit["_index"]].append(hit["_id"])
    each = [
        {"bool": {"filter": [{"term": {"_index": index}}, {"terms": {"_id": values}}]}} for index, values in ids.items()
    ]
    anywhere = {"terms": {"_id": list(chain.from_iterable(ids.values()))}}
    narrowed = {
        "query": {"bool": {"must": body.get("query", _EVERYTHING), "filter": anywhere}},
        # In the query, a clause on `_index` would make highlighting a quarter slower.
        "post_filter": {"bool": {"filter": [body.get("post_filter", _EVERYTHING), {"bool": {"should": each}}]}},
        "from": 0,
        "size": len(hits),
        "track_total_hits": False,
    }
    return without(body, PER_SEARCH | {"min_score"}) | narrowed


def places(hits: Sequence[Hit], wholes: Sequence[Hit]) -> list[int | None]:
    """Find each hit of the first phase among those of the second. Custom routing can put one id in an index twice."""

    def identity(hit: Hit) -> tuple[str, str, str | None]:
        return hit["_index"], hit["_id"], hit.get("_routing")

    found = {identity(whole): place for place, whole in enumerate(wholes)}
    return [found.get(identity(hit)) for hit in hits]
