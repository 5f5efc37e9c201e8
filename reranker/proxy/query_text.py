"""Finding what a person typed in a search: keyword, semantic or hybrid."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from reranker.core.text import words
from reranker.engines.query_dsl import ON_MANY_FIELDS, ON_ONE_FIELD, SCORING_CLAUSES, as_list, members
from reranker.engines.templates import Body
from reranker.proxy.parsing import Params

# How much a clause's text counts, by the field that it is matched against.
TEXT, OTHER, FACET = 4, 2, 1

# Queries that turn text into a vector, and what each calls the text.
_SEMANTIC = {
    "semantic": "query",
    "sparse_vector": "query",
    "knn": "model_text",
    "text_expansion": "model_text",
    "neural": "query_text",
    "neural_sparse": "query_text",
    "agentic": "query_text",
}
_FACET_NAME = re.compile(
    r"(?:^|[._])(?:status|state|type|kind|category|tags?|lang|language|locale|department|audience|id|keyword|raw)$"
)
_TOKEN = re.compile(
    r"(?P<close>\))|(?P<sign>[-+!]?)(?:(?P<field>[\w.]+):)?"
    r'(?:(?P<open>\()|[\[{][^\[\]{}]*[\]}]|"(?P<phrase>[^"]*)"|(?P<word>(?:\\.|[^\s()"\\])+))'
)
_MODIFIER = re.compile(r"\\(.)|[~^][\d.]*|\*")
_LONGEST = 20_000  # A longer query string was not typed, and is not worth the time that parsing it takes.

Vote = tuple[object, int]


def search_text(body: Body, params: Params, text_fields: Collection[str]) -> str | None:
    """A search for the UBI plugin states its text. In any other, it is the one that the clauses vote for."""
    if stated := _elected((text, TEXT) for text in members(body.get("ext")).get("user_query", ())):
        return stated
    query = {"query_string": {"query": params["q"], "default_field": params.get("df")}} if "q" in params else None
    retriever = members(body.get("retriever"))
    stated_by_retriever = [text for name in ("query", "inference_text") for text in retriever.get(name, ())[:1]]
    queries = [
        query or body.get("query"),
        {"knn": body.get("knn")},
        *(each.get("query") for each in retriever.get("standard", ()) if isinstance(each, dict)),
        *({"knn": each} for each in retriever.get("knn", ())),
        *({"semantic": {"query": text}} for text in stated_by_retriever if isinstance(text, str)),
    ]
    return query_text(queries, text_fields)


def query_text(query: Any, text_fields: Collection[str]) -> str | None:
    """The text that most scoring clauses look for, or the longest of equals."""
    return _elected(_votes(query, text_fields))


def _elected(votes: Iterator[Vote]) -> str | None:
    totals: Counter[str] = Counter()
    for text, weight in votes:
        if isinstance(text, str) and words(text[:_LONGEST]):
            totals[text] += weight
    return max(totals, key=lambda text: (totals[text], len(text)), default=None)


def _votes(queries: Any, text_fields: Collection[str]) -> Iterator[Vote]:
    for kind, options in (clause for query in as_list(queries) if isinstance(query, dict) for clause in query.items()):
        if kind in _SEMANTIC:
            yield from ((text, TEXT) for text in members(options).get(_SEMANTIC[kind], ())[:1])
        elif not isinstance(options, dict):
            continue
        elif kind in ON_ONE_FIELD:
            for field, text in options.items():
                yield text.get("query") if isinstance(text, dict) else text, _weight(field, text_fields)
        elif kind == "query_string":
            if isinstance(text := options.get("query"), str) and len(text) <= _LONGEST:
                yield _free_text(text, [*text_fields, str(options.get("default_field"))]), TEXT
        elif kind in ON_MANY_FIELDS:
            yield options.get("query"), TEXT
        else:
            for place in SCORING_CLAUSES.get(kind, ()):
                yield from _votes(options.get(place), text_fields)


def _free_text(query_string: str, text_fields: Collection[str]) -> str:
    """The words of a Lucene query string, less its syntax, its exclusions and its clauses on other fields."""
    kept, groups, negated = [], [True], False  # `groups` says of each open bracket whether its words count.
    for token in _TOKEN.finditer(query_string):
        is_text = not token["field"] or _weight(token["field"], text_fields) == TEXT
        counts = groups[-1] and is_text and not negated and token["sign"] not in ("-", "!")
        negated = token[0] == "NOT"
        if token["open"]:
            groups.append(counts)
        elif token["close"] and len(groups) > 1:
            groups.pop()
        elif counts and token[0] not in ("AND", "OR", "NOT", "&&", "||"):
            kept.append(_MODIFIER.sub(r"\1", token["phrase"] or token["word"] or ""))
    return " ".join(" ".join(kept).split())


def _weight(field: str, text_fields: Collection[str]) -> int:
    if field in text_fields or field.rpartition(".")[0] in text_fields:
        return TEXT
    return FACET if _FACET_NAME.search(field.lower()) else OTHER
