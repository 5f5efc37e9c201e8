"""Which searches can be reordered safely. What is not known to be safe is not."""

import json
from collections.abc import Mapping
from typing import Any, Literal, NoReturn

import msgspec

from reranker.engines.templates import FILTERABLE, Body

Params = Mapping[str, Any]  # Those of the URL, or the header line of a multi-search.
Reason = Literal["no_query_text", "no_page", "sorted", "cursor", "unsupported", "unreadable"]

DEFAULT_SIZE = 10

_CURSORS = {"scroll", "search_after", "pit", "slice"}
_SAFE_MEMBERS = (FILTERABLE - {"terminate_after"}) | {"aggs", "aggregations", "suggest", "explain", "runtime_mappings"}
# A pipeline or an early stop may treat a longer list differently, and another format cannot be read.
_UNSAFE_PARAMS = {"search_pipeline", "terminate_after", "format"}
# Queries that find as many hits as `size` asks for.
_SIZED_QUERIES = {"knn", "neural", "hybrid"}
_BY_SCORE: list[Any] = ["_score", {"_score": "desc"}, {"_score": {"order": "desc"}}, {"_score": {}}]


class PassThrough(Exception):
    """The search is to go to the cluster as it came."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason


def parsed(text: bytes) -> Body:
    """A JSON object that means the same once it is encoded again: no member is doubled, and no decimal rounded."""
    try:
        body = _decode(text.decode())
        msgspec.json.encode(body)  # Fails on half of a surrogate pair.
    except (ValueError, RecursionError) as error:
        raise PassThrough("unreadable") from error
    if not isinstance(body, dict):
        raise PassThrough("unreadable")
    return body


def check_params(params: Params) -> None:
    if not _CURSORS.isdisjoint(params):
        raise PassThrough("cursor")
    if not _UNSAFE_PARAMS.isdisjoint(params):
        raise PassThrough("unsupported")


def page_of(body: Body, params: Params) -> tuple[int, int]:
    """The `from` and `size` of a search that is safe to reorder."""
    check_params(params)
    if not _CURSORS.isdisjoint(body):
        raise PassThrough("cursor")
    if not _is_by_score(body, params):
        raise PassThrough("sorted")
    without_ids = "_none_" in f"{body.get('stored_fields')} {params.get('stored_fields')}"
    if without_ids or not body.keys() <= _SAFE_MEMBERS or has_member(body.get("query"), _SIZED_QUERIES):
        raise PassThrough("unsupported")
    start, size = _count("from", 0, body, params), _count("size", DEFAULT_SIZE, body, params)
    if not size:
        raise PassThrough("no_page")
    return start, size


def _is_by_score(body: Body, params: Params) -> bool:
    """With even a tie-breaker, hits carry sort values that a caller may use as a cursor."""
    sorts = list(sort) if isinstance(sort := body.get("sort", []), list) else [sort]
    sorts += [params["sort"].removesuffix(":desc")] if isinstance(params.get("sort"), str) else []
    return not sorts or (len(sorts) == 1 and sorts[0] in _BY_SCORE)


def _count(name: str, default: int, body: Body, params: Params) -> int:
    """The URL overrides the body, but the cluster checks both."""
    given = [str(source[name]) for source in (body, params) if name in source]
    if not all(text.isascii() and text.isdigit() and len(text) < 10 for text in given):
        raise PassThrough("unreadable")
    return int(given[-1]) if given else default


def has_member(node: Any, names: set[str]) -> bool:
    if isinstance(node, dict):
        return not names.isdisjoint(node) or any(has_member(value, names) for value in node.values())
    return isinstance(node, list) and any(has_member(item, names) for item in node if isinstance(item, dict))


def _without_doubles(members: list[tuple[str, Any]]) -> Body:
    if len(body := dict(members)) < len(members):
        raise ValueError("a member is doubled")
    return body


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


_decode = json.JSONDecoder(object_pairs_hook=_without_doubles, parse_float=msgspec.Raw, parse_constant=_not_json).decode
