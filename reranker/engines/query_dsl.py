"""What we know of the query DSL: the members of a search, where queries nest, and which of them look for text."""

from collections.abc import Container
from typing import Any

Body = dict[str, Any]  # Of a search.

PAGING = {"from", "size"}
# The members that say what to return with each hit, and those that are worked out once for the whole search.
PER_HIT = {"_source", "highlight", "fields", "stored_fields", "docvalue_fields", "script_fields"}
PER_HIT |= {"seq_no_primary_term", "version"}
PER_SEARCH = {"aggs", "aggregations", "suggest", "stats", "track_total_hits"}
# The members that match and score each document on its own, whichever others match.
PER_DOCUMENT = {"query", "post_filter", "sort", "rescore", "min_score", "indices_boost", "timeout", "track_scores"}

# Where each compound query keeps the queries that give its score. Filters and exclusions are not among them.
SCORING_CLAUSES = {
    "bool": ("must", "should"),
    "boosting": ("positive",),
    "constant_score": (),
    "dis_max": ("queries",),
    "function_score": ("query",),
    "script_score": ("query",),
    "nested": ("query",),
    "has_child": ("query",),
    "has_parent": ("query",),
    "pinned": ("organic",),
    "rule": ("organic",),
    "hybrid": ("queries",),
}
ON_ONE_FIELD = frozenset({"match", "match_phrase", "match_phrase_prefix", "match_bool_prefix"})
WITH_OPERATORS = frozenset({"query_string", "simple_query_string"})
ON_MANY_FIELDS = frozenset({"multi_match", "combined_fields", *WITH_OPERATORS})


def members(node: Any) -> dict[str, list[Any]]:
    """The values of every member at any depth, by name."""
    found: dict[str, list[Any]] = {}
    waiting = [node]
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            for name, value in node.items():
                found.setdefault(name, []).append(value)
            waiting += node.values()
        elif isinstance(node, list):
            waiting += [item for item in node if isinstance(item, dict)]
    return found


def without(body: Body, names: Container[str]) -> Body:
    return {name: value for name, value in body.items() if name not in names}


def as_list(value: Any) -> list[Any]:
    """The DSL takes one item wherever it takes a list of them."""
    return value if isinstance(value, list) else [] if value is None else [value]
