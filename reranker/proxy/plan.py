"""Reading one search: whether it is ordered by relevance, what it looks for, and how its hits can be fetched."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from reranker.core.documents import Hit
from reranker.core.events import MAX_QUERY_LENGTH
from reranker.engines import two_phase_fetch
from reranker.engines.query_dsl import as_list, members
from reranker.engines.templates import Body
from reranker.proxy.parsing import Params, PassThrough
from reranker.proxy.query_text import search_text
from reranker.proxy.replies import cursor_of
from reranker.proxy.widening import NEAREST_NEIGHBOURS, can_widen

DEFAULT_SIZE = 10

_VECTORS = NEAREST_NEIGHBOURS | {"query_vector", "query_value", "sparse_vector", "neural_sparse"}
_DESCENDING: list[Any] = ["desc", {"order": "desc"}, {}]
_COSTLY = {"highlight", "script_fields"}
# `q` replaces the body's query, `explain` would show ours, and a filter changes which neighbours are nearest.
_UNNARROWABLE = NEAREST_NEIGHBOURS | {"q", "explain"}
_FIELD_LISTS = ("fields", "docvalue_fields", "stored_fields")
_SOURCE_CHOICES = {"_source", "_source_includes", "_source_excludes", "stored_fields"}
_DECIDING_PARAMS = ("q", "df", "default_operator", "analyzer", "routing", "sort", "search_pipeline")
_VARYING_MEMBERS = {"search_after", "pit", "ext", "profile"}  # They differ between the pages of one list.


class Site(msgspec.Struct, frozen=True):
    """The settings that a plan depends on."""

    window: int
    text_fields: Collection[str]
    id_fields: Sequence[str]  # Those that identify a document, where `_id` does not.


class SearchPlan(msgspec.Struct, frozen=True, kw_only=True):
    body: Body
    text: str
    start: int
    size: int
    cursor: str | None
    identity: object  # All that decides which hits there are, and in what order.
    can_widen: bool
    has_two_phases: bool  # Whether the page's hits can be fetched apart from the window's ids.
    has_costly_hits: bool
    id_fields: Sequence[str]
    added_fields: Sequence[str]  # The id fields that only we ask for. They are taken out of the hits again.

    def window(self, span: range, ids_only: bool) -> Body:
        body = _without_cursor(self.body)
        body = two_phase_fetch.ids_only(body, self.id_fields) if ids_only else body
        return self._with_id(body) | {"from": span.start, "size": len(span)}

    def page(self, heads: Sequence[Hit]) -> Body:
        """Asks for one more than is wanted, to learn whether an id is shared."""
        return two_phase_fetch.only(self._with_id(_without_cursor(self.body)), heads) | {"size": len(heads) + 1}

    def unwidened(self) -> Body | None:
        """None where the search can go just as it came."""
        return self._with_id(self.body) | {"from": self.start, "size": self.size} if self.added_fields else None

    def _with_id(self, body: Body) -> Body:
        return body | {"fields": [*as_list(body.get("fields")), *self.added_fields]} if self.added_fields else body


def plan(body: Body, params: Params, site: Site, stated_text: str | None = None) -> SearchPlan:
    """Raises `PassThrough` unless the search is one whose hits can be reordered."""
    used = members(body)
    start, size = page_of(body, params)
    text = stated_text or search_text(body, params, site.text_fields)
    if not text and _VECTORS.isdisjoint(used):
        raise PassThrough("no_query_text")
    deciding = {name: value for name, value in two_phase_fetch.deciding(body).items() if name not in _VARYING_MEMBERS}
    return SearchPlan(
        body=body,
        text=(text or "")[:MAX_QUERY_LENGTH],
        start=start,
        size=size,
        cursor=cursor_of(msgspec.json.encode(body["search_after"])) if "search_after" in body else None,
        identity=(deciding, [*map(params.get, _DECIDING_PARAMS)]),
        can_widen=can_widen(body, params, used, site.window),
        has_two_phases=two_phase_fetch.can_split(_without_cursor(body)) and _UNNARROWABLE.isdisjoint([*params, *used]),
        has_costly_hits=not _COSTLY.isdisjoint(body),
        id_fields=site.id_fields,
        added_fields=[field for field in site.id_fields if _hides(field, body, params)],
    )


def check_params(params: Params) -> None:
    if "scroll" in params:
        raise PassThrough("cursor")
    if params.get("format", "json") != "json":
        raise PassThrough("unsupported")


def page_of(body: Body, params: Params) -> tuple[int, int]:
    """The `from` and `size` of a search that is ordered by relevance."""
    check_params(params)
    if "slice" in body:
        raise PassThrough("cursor")
    if not _is_by_relevance(body, params):
        raise PassThrough("sorted")
    if "_none_" in f"{body.get('stored_fields')} {params.get('stored_fields')}":
        raise PassThrough("unsupported")
    start, size = _count("from", 0, body, params), _count("size", DEFAULT_SIZE, body, params)
    if not size:
        raise PassThrough("no_page")
    if start and "search_after" in body:  # The cluster refuses the two together.
        raise PassThrough("cursor")
    return start, size


def _without_cursor(body: Body) -> Body:
    return {name: value for name, value in body.items() if name != "search_after"}


def _is_by_relevance(body: Body, params: Params) -> bool:
    """Whatever follows the score only breaks ties. A retriever may have a sort of its own."""
    in_url = [name.removesuffix(":desc") for name in str(params.get("sort") or "").split(",") if name]
    sorts = [[*as_list(body.get("sort")), *in_url], *map(as_list, members(body.get("retriever")).get("sort", ()))]
    return all(_is_descending_score(sort[0]) for sort in sorts if sort)


def _is_descending_score(sort: Any) -> bool:
    if isinstance(sort, dict):
        return next(iter(sort), None) == "_score" and sort["_score"] in _DESCENDING
    return bool(sort == "_score")


def _count(name: str, default: int, body: Body, params: Params) -> int:
    """The URL overrides the body, but the cluster checks both."""
    given = [str(source[name]) for source in (body, params) if name in source]
    if not all(text.isascii() and text.isdigit() and len(text) < 10 for text in given):
        raise PassThrough("unreadable")
    return int(given[-1]) if given else default


def _hides(field: str, body: Body, params: Params) -> bool:
    """Whether the search may return hits without the field."""
    if _SOURCE_CHOICES.isdisjoint([*body, *params]) and "script_fields" not in body:
        return False
    asked = [each for name in _FIELD_LISTS for source in (body, params) for each in _listed(source.get(name))]
    return not any(fnmatchcase(field, str(each.get("field") if isinstance(each, dict) else each)) for each in asked)


def _listed(value: Any) -> list[Any]:
    return value.split(",") if isinstance(value, str) else as_list(value)
