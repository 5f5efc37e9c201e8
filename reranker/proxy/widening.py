"""Whether a search can be asked for more hits without a change to its matches, their order, its totals or its facets.

What is not known to be safe is not. Such a search is sent as it came, and reordered within its page.
"""

from collections.abc import Mapping
from typing import Any

import msgspec

from reranker.engines.query_dsl import as_list, members
from reranker.engines.templates import FILTERABLE, Body
from reranker.proxy.parsing import Params

NEAREST_NEIGHBOURS = frozenset({"knn", "neural"})

_SAFE_MEMBERS = (FILTERABLE - {"terminate_after"}) | {
    *("aggs", "aggregations", "suggest", "explain", "runtime_mappings", "search_after", "knn")
}
_UNSAFE_PARAMS = frozenset({"search_pipeline", "terminate_after"})
# Queries that find as many hits as `size` asks for, and queries that could hide one of those.
_UNSAFE_QUERIES = frozenset({"hybrid", "semantic", "agentic", "template", "wrapper"})


def can_widen(body: Body, params: Params, used: Mapping[str, list[Any]], window: int) -> bool:
    """`used` is every member of the body, by name."""
    return (
        body.keys() <= _SAFE_MEMBERS
        and _UNSAFE_PARAMS.isdisjoint(params)
        and _UNSAFE_QUERIES.isdisjoint(used)
        and all(_has_fixed_k(each) for name in NEAREST_NEIGHBOURS for each in used.get(name, ()))
        and all(_keeps_order(rescorer, window) for rescorer in as_list(body.get("rescore")))
    )


def _has_fixed_k(searches: Any) -> bool:
    """Elasticsearch has `k` beside the field's name, and OpenSearch under it. Left out, it follows `size`."""
    return all(isinstance(search, dict) and "k" in members(search | {"filter": None}) for search in as_list(searches))


def _keeps_order(rescorer: Any, window: int) -> bool:
    """A rescorer that covers only part of the window must not sink what it rescored below what it did not."""
    if not isinstance(rescorer, dict):
        return False
    if type(size := rescorer.get("window_size")) is int and size >= window:
        return True
    options = rescorer.get("query")
    return (
        isinstance(options, dict)
        and options.get("score_mode", "total") in ("total", "max")
        and not any(_is_negative(options.get(name, 1)) for name in ("query_weight", "rescore_query_weight"))
    )


def _is_negative(number: Any) -> bool:
    return b"-" in msgspec.json.encode(number)[:2]
