"""Finding what a person typed, in query DSL."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from reranker.core.text import words

# Where compound queries keep the queries that give the score. Filters and exclusions are not among them.
_SCORING = {
    "bool": ("must", "should"),
    "boosting": ("positive",),
    "dis_max": ("queries",),
    "function_score": ("query",),
    "script_score": ("query",),
    "nested": ("query",),
    "has_child": ("query",),
    "has_parent": ("query",),
    "pinned": ("organic",),
    "rule": ("organic",),
}
_ON_ONE_FIELD = {"match", "match_phrase", "match_phrase_prefix", "match_bool_prefix"}
_ON_MANY_FIELDS = {"multi_match", "combined_fields", "simple_query_string", "semantic"}

_OPERAND = r'"[^"]*"|\([^()]*\)|[\[{][^\[\]{}]*[\]}]|[^\s()]+'
_SYNTAX = re.compile(
    rf"(?<![^\s(])(?:(?:[-!]|NOT\s+)(?:[\w.]+:)?(?:{_OPERAND})"  # An exclusion,
    rf"|\+?(?P<field>[\w.]+):(?P<value>{_OPERAND})"  # a clause on a field,
    r"|(?:AND|OR|&&|\|\|)(?=\s))"  # or an operator.
)
_FUZZINESS_OR_BOOST = re.compile(r"(?<!\\)[~^][\d.]*")
_LONGEST = 20_000  # A longer query string was not typed, and is not worth the time that parsing it takes.


def query_text(query: Any, text_fields: Collection[str]) -> str | None:
    """The text that most scoring clauses look for, or the first of equals. Titles and bodies count double."""
    votes: Counter[str] = Counter()
    for text, weight in _texts(query, text_fields):
        if isinstance(text, str) and words(text):
            votes[text] += weight
    return max(votes, key=votes.__getitem__, default=None)


def _texts(query: Any, text_fields: Collection[str]) -> Iterator[tuple[object, int]]:
    if isinstance(query, list):
        for clause in query:
            yield from _texts(clause, text_fields)
    for kind, options in query.items() if isinstance(query, dict) else ():
        if not isinstance(options, dict):
            continue
        for place in _SCORING.get(kind, ()):
            yield from _texts(options.get(place), text_fields)
        if kind in _ON_ONE_FIELD:
            for field, text in options.items():
                yield text.get("query") if isinstance(text, dict) else text, 1 + _is_text(field, text_fields)
        elif kind in _ON_MANY_FIELDS:
            yield options.get("query"), 2
        elif kind == "query_string" and isinstance(text := options.get("query"), str) and len(text) <= _LONGEST:
            yield _free_text(text, text_fields), 2


def _free_text(query_string: str, text_fields: Collection[str]) -> str:
    def kept(syntax: re.Match[str]) -> str:
        return syntax["value"] if _is_text(syntax["field"] or "", text_fields) else ""

    return " ".join(_SYNTAX.sub(kept, _FUZZINESS_OR_BOOST.sub("", query_string)).split())


def _is_text(field: str, text_fields: Collection[str]) -> bool:
    return field in text_fields or field.rpartition(".")[0] in text_fields
