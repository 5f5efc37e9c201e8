"""From a stored search template to a search that is safe to run.

A template is rendered with a stand-in for the query, and the real text goes into the parsed result. So no
template can mistake the text for JSON or for operators, one rendering serves every query, and the clauses that match
text can be told from those that filter.
"""

import re
import secrets
from collections.abc import Mapping
from typing import Any

from reranker.core.errors import InvalidInput
from reranker.engines.engine import Filter
from reranker.engines.query_dsl import ON_MANY_FIELDS, ON_ONE_FIELD, SCORING_CLAUSES, WITH_OPERATORS

Body = dict[str, Any]

STAND_IN = f"text{secrets.token_hex(8)}"
QUERY = f"{STAND_IN}0x"
_STAND_INS = re.compile(rf"{STAND_IN}\d+x")

# What only shapes or trims the hits of `query`. Anything else might get round a filter on it, as `knn` does by
# finding hits of its own and `runtime_mappings` by redefining the filtered field.
FILTERABLE = frozenset(
    "query post_filter from size sort rescore collapse min_score indices_boost highlight _source fields stored_fields "  # noqa: SIM905
    "docvalue_fields script_fields track_total_hits track_scores timeout terminate_after version seq_no_primary_term "
    "stats".split()
)
UNUSED = frozenset({"aggs", "aggregations", "suggest", "profile", "explain"})

_ON_ONE_FIELD = ON_ONE_FIELD | {"term", "prefix", "fuzzy"}


def held_back(query: str, params: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The parameters to render with, and the text for each stand-in: the query, and whatever could be JSON."""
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
    """A copy, with the texts in place of their stand-ins."""
    if isinstance(node, str):
        return _STAND_INS.sub(lambda found: texts.get(found[0], found[0]), node)
    if isinstance(node, list):
        return [filled(item, texts) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        filled(key, texts): filled(value, _without_operators(texts) if key in WITH_OPERATORS else texts)
        for key, value in node.items()
    }


def restricted(body: Body, filters: list[Filter]) -> Body:
    """The same search, finding only what passes the filters."""
    body = {key: value for key, value in body.items() if key not in UNUSED}
    if not filters:
        return body
    if unsafe := body.keys() - FILTERABLE:
        raise InvalidInput(f"The template uses `{min(unsafe)}`, so a filter cannot be applied to it safely.")
    if _mentions(body, "inner_hits"):
        raise InvalidInput("The template uses `inner_hits`, so a filter cannot be applied to it safely.")
    return body | {"query": {"bool": {"must": body.get("query", {"match_all": {}}), "filter": filters}}}


def whatever_the_text(body: Body) -> Body | None:
    """The search as if every document matched the text. None if its filters cannot be told from its matching."""
    if body.keys() - FILTERABLE - UNUSED or "query" not in body:
        return None
    try:
        return body | {"query": _matching_all(body["query"])}
    except LookupError:
        return None


def with_safe_highlights(highlight: Body) -> Body:
    """Whatever the template asks for, fragments are escaped HTML with matches in <em>."""

    def untagged(node: Any) -> Any:
        if isinstance(node, dict):
            markup = ("pre_tags", "post_tags", "tags_schema", "encoder")
            return {key: untagged(value) for key, value in node.items() if key not in markup}
        return [untagged(item) for item in node] if isinstance(node, list) else node

    return {**untagged(highlight), "encoder": "html"}


def _matching_all(query: Any) -> Any:
    if isinstance(query, list):
        return [_matching_all(item) for item in query]
    if not _mentions(query, QUERY):
        return query
    kind, options = next(iter(query.items()))
    if kind in SCORING_CLAUSES and not _mentions(options.get("must_not"), QUERY):
        places = options.keys() & {*SCORING_CLAUSES[kind], "filter"}
        return {kind: options | {place: _matching_all(options[place]) for place in places}}
    if kind in _ON_ONE_FIELD:
        options = next(iter(options.values()))
    text = options.get("query", options.get("value")) if isinstance(options, dict) else options
    # Only the bare text: "(text) AND audience:staff" is a filter as well.
    if kind in _ON_ONE_FIELD | ON_MANY_FIELDS and text == QUERY:
        return {"match_all": {}}
    raise LookupError(kind)


def _mentions(node: Any, word: str) -> bool:
    """Whether `word` is a key anywhere in `node`, or, being a stand-in, is within any text."""
    if isinstance(node, dict):
        return word in node or any(_mentions(value, word) for value in node.values())
    if isinstance(node, list):
        return any(_mentions(item, word) for item in node)
    return isinstance(node, str) and word == QUERY and word in node


def _without_operators(texts: Mapping[str, str]) -> dict[str, str]:
    def plain(text: str) -> str:
        text = re.sub(r"\b(AND|OR|NOT)\b", lambda word: word[0].lower(), text)
        return re.sub(r'[-+=&|!(){}\[\]^"~*?:\\/]', r"\\\g<0>", re.sub("[<>]", " ", text))  # < and > have no escape.

    return {stand_in: plain(text) for stand_in, text in texts.items()}
