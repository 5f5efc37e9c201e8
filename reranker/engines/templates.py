"""Turns a stored search template into a search that is safe to run.

A template is rendered with a stand-in for the query, and the real text goes into the parsed result. So no
template can mistake the text for JSON or for operators, one rendering serves every query, and the clauses that match
text can be told from those that filter.
"""

import re
import secrets
from collections.abc import Mapping
from typing import Any

from reranker.core.errors import InvalidInput
from reranker.core.settings import Settings
from reranker.engines import query_dsl as dsl
from reranker.engines.engine import Filter
from reranker.engines.query_dsl import Body as Body

STAND_IN = f"text{secrets.token_hex(8)}"
QUERY = f"{STAND_IN}0x"
_STAND_INS = re.compile(rf"{STAND_IN}\d+x")

# What only shapes or trims the hits of `query`. Anything else might get round a filter on it, as `knn` does by
# finding hits of its own and `runtime_mappings` by redefining the filtered field.
FILTERABLE = dsl.PER_DOCUMENT | dsl.PER_HIT | dsl.PAGING | {"collapse", "terminate_after", "track_total_hits", "stats"}
UNUSED = {"aggs", "aggregations", "suggest", "profile", "explain"}

_ON_ONE_FIELD = dsl.ON_ONE_FIELD | {"term", "prefix", "fuzzy"}
# A Painless script for sorting. A list of sort fields would put all the documents of one schema before the next's.
_FIRST_VALUE = "for (name in params.names) if (doc.containsKey(name) && !doc[name].empty) return doc[name].value{}; "


def field_params(settings: Settings) -> dict[str, Any]:
    """What a search template is told of the fields. `more_fields` are those after the first title and body."""
    (title, *titles), (body, *bodies) = settings.fields("title"), settings.fields("body")
    more = {name: {"name": name, "boost": 1, "fragments": 1} for name in bodies}
    more |= {name: {"name": name, "boost": 2, "fragments": 0} for name in titles}
    others = [field for name, field in more.items() if name not in (title, body)]
    return {"title_field": title, "body_field": body, "more_fields": others}


def sort_clause(settings: Settings, sort: str) -> dict[str, Any]:
    """Newest first, or by title. Documents without a value come last."""
    if sort == "date":
        names, order, mapped, kind = list(settings.fields("date")), "desc", "date", "number"
        source = _FIRST_VALUE.format(".toInstant().toEpochMilli()") + "return Long.MIN_VALUE;"
    else:
        names = [f"{name}.keyword" for name in settings.fields("title")]
        order, mapped, kind = "asc", "keyword", "string"
        source = _FIRST_VALUE.format(".toLowerCase()") + "return '\uffff';"
    if len(names) == 1:
        return {names[0]: {"order": order, "unmapped_type": mapped}}
    return {"_script": {"type": kind, "order": order, "script": {"source": source, "params": {"names": names}}}}


def with_stand_ins(query: str, params: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Replace the query, and any parameter that could pass for JSON. Returns the parameters and the replaced texts."""
    texts = {QUERY: query}

    def hold(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: hold(value) for key, value in node.items()}
        if isinstance(node, list):
            return [hold(item) for item in node]
        if isinstance(node, str) and any(risk in node for risk in ('"', "\\", STAND_IN)):
            texts[stand_in := f"{STAND_IN}{len(texts)}x"] = node
            return stand_in
        return node

    return {**hold(dict(params)), "query": QUERY if query.strip() else "", "from": 0, "size": 10}, texts


def filled(node: Any, texts: Mapping[str, str]) -> Any:
    """Copy a rendered search, with the texts in place of their stand-ins."""
    if isinstance(node, str):
        return _STAND_INS.sub(lambda found: texts.get(found[0], found[0]), node)
    if isinstance(node, list):
        return [filled(item, texts) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        filled(key, texts): filled(value, _without_operators(texts) if key in dsl.WITH_OPERATORS else texts)
        for key, value in node.items()
    }


def restricted(body: Body, filters: list[Filter]) -> Body:
    """The same search, finding only what passes the filters."""
    body = dsl.without(body, UNUSED)
    if not filters:
        return body
    if unsafe := (body.keys() - FILTERABLE) | (dsl.members(body).keys() & {"inner_hits"}):
        raise InvalidInput(f"The template uses `{min(unsafe)}`, so a filter cannot be applied to it safely.")
    return body | {"query": {"bool": {"must": body.get("query", {"match_all": {}}), "filter": filters}}}


def matching_any_text(body: Body) -> Body | None:
    """The search as if every document matched the text. None if its filters cannot be told from its matching."""
    if body.keys() - FILTERABLE - UNUSED or "query" not in body:
        return None
    try:
        return body | {"query": _matching_all(body["query"])}
    except LookupError:
        return None


def untagged(node: Any) -> Any:
    """Drop a highlight's own markup at every depth, so that its matches are always in <em>."""
    if isinstance(node, dict):
        kept = dsl.without(node, ("pre_tags", "post_tags", "tags_schema", "encoder"))
        return {key: untagged(value) for key, value in kept.items()}
    return [untagged(item) for item in node] if isinstance(node, list) else node


def _matching_all(query: Any) -> Any:
    """Replace each clause that looks for the query's text by `match_all`, or raise LookupError."""
    if isinstance(query, list):
        return [_matching_all(item) for item in query]
    if QUERY not in repr(query):
        return query
    kind, options = next(iter(query.items()))
    if kind in dsl.SCORING_CLAUSES and QUERY not in repr(options.get("must_not")):
        places = options.keys() & {*dsl.SCORING_CLAUSES[kind], "filter"}
        return {kind: options | {place: _matching_all(options[place]) for place in places}}
    if kind in _ON_ONE_FIELD:
        options = next(iter(options.values()))
    text = options.get("query", options.get("value")) if isinstance(options, dict) else options
    # Only the bare text: "(text) AND audience:staff" is a filter as well.
    if kind in _ON_ONE_FIELD | dsl.ON_MANY_FIELDS and text == QUERY:
        return {"match_all": {}}
    raise LookupError(kind)


def _without_operators(texts: Mapping[str, str]) -> dict[str, str]:
    def plain(text: str) -> str:
        text = re.sub(r"\b(AND|OR|NOT)\b", lambda word: word[0].lower(), text)
        return re.sub(r'[-+=&|!(){}\[\]^"~*?:\\/]', r"\\\g<0>", re.sub("[<>]", " ", text))  # < and > have no escape.

    return {stand_in: plain(text) for stand_in, text in texts.items()}
