"""The parts of the proxy that only read a request."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reranker.proxy.filter_path import FilterPath
from reranker.proxy.parsing import PassThrough, parsed
from reranker.proxy.plan import Site, page_of, plan
from reranker.proxy.query_text import query_text
from reranker.proxy.replies import cursor_of, encode

FIELDS = ("title", "body")
SITE = Site(window=100, text_fields=FIELDS, id_fields=())
LEAVE = {"match": {"body": "leave"}}
VECTOR = {"field": "vector", "query_vector": [1, 0]}
NAMES = st.sampled_from(
    "query bool must match query_string title sort size from stored_fields _score knn k retriever standard rescore "  # noqa: SIM905
    "search_after ext user_query semantic q".split()
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text() | NAMES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=12,
)
OBJECTS = st.dictionaries(NAMES, JSON, max_size=3)
OTHER = {"match": {"title": "a filter's value"}}
WRAPPERS = [
    lambda query: {"bool": {"must": query, "filter": [OTHER, OTHER], "must_not": OTHER}},
    lambda query: {"bool": {"should": [{"term": {"type": "form"}}, query]}},
    lambda query: {"function_score": {"functions": [{"filter": OTHER, "weight": 2}], "query": query}},
    lambda query: {"boosting": {"negative": OTHER, "positive": query}},
    lambda query: {"dis_max": {"queries": [{"constant_score": {"filter": OTHER}}, query]}},
    lambda query: {"nested": {"path": "notes", "query": query}},
    lambda query: {"pinned": {"ids": ["1"], "organic": query}},
]


@given(st.lists(st.sampled_from(WRAPPERS), max_size=5), st.text().map("a{}".format))
def test_the_text_is_found_however_it_is_wrapped(wrappers, text):
    query = {"bool": {"must": [{"match": {"department": "legal"}}, {"match": {"title.english": {"query": text}}}]}}
    for wrap in wrappers:
        query = wrap(query)
    assert query_text(query, FIELDS) == text


@pytest.mark.parametrize(
    ("query_string", "text"),
    [
        ("parental leave", "parental leave"),
        ("parental AND leave~2 -draft", "parental leave"),
        ('leave AND type:form AND NOT "old policy" date:[2020 TO *]', "leave"),
        ("title:leave^3 +audience:(staff OR board) -title:draft", "leave"),
        ("e-mail NOTICE", "e-mail NOTICE"),
        ("((travel insurance) NOT ())", "travel insurance"),
        ('(travel) NOT ((old) OR (draft form)) AND site:(hr OR (it)) "e\\-mail"^2', "travel e-mail"),
        ("type:form", None),
        ("*", None),
    ],
)
def test_a_query_string_gives_its_free_text(query_string, text):
    assert query_text({"query_string": {"query": query_string}}, FIELDS) == text


@given(OBJECTS, OBJECTS)
def test_any_json_is_analysed_or_passed_through(body, params):
    assert json.loads(encode(parsed(json.dumps(body).encode()))) == body
    assert isinstance(query_text(body, FIELDS), str | None)
    with suppress(PassThrough):
        search = plan(body, params, SITE, stated_text=None if params else "leave")
        assert search.start >= 0 < search.size


def test_decimals_keep_every_digit():
    assert (
        encode(parsed(b'{"a": 0.12345678901234567890123, "b": 1e400}')) == b'{"a":0.12345678901234567890123,"b":1e400}'
    )


@pytest.mark.parametrize(
    "text", [b'{"a": {"b": 1, "b": 2}}', b'{"a": NaN}', b"{} // why", b"[]", b"\xff", b"[" * 9_999]
)
def test_what_might_change_on_the_way_is_not_parsed(text):
    with pytest.raises(PassThrough):
        parsed(text)


@pytest.mark.parametrize(
    ("body", "params", "reason"),
    [
        ({"sort": ["date", "_score"]}, {}, "sorted"),
        ({"retriever": {"standard": {"sort": "date"}}}, {}, "sorted"),
        ({"sort": {"_score": "asc"}}, {}, "sorted"),
        ({}, {"sort": "date:desc"}, "sorted"),
        ({}, {"scroll": "1m"}, "cursor"),
        ({"slice": {"id": 0, "max": 2}}, {}, "cursor"),
        ({"size": 5}, {"size": "0"}, "no_page"),
        ({"size": True}, {"size": "5"}, "unreadable"),
        ({}, {"format": "yaml"}, "unsupported"),
        ({"stored_fields": ["_none_"]}, {}, "unsupported"),
    ],
)
def test_what_cannot_be_reordered_safely_is_passed_through(body, params, reason):
    with pytest.raises(PassThrough) as passed:
        page_of(body, params)
    assert passed.value.reason == reason


def test_the_url_overrides_the_body():
    assert page_of({"from": "20", "size": 5, "sort": "_score"}, {"size": "7"}) == (20, 7)


@given(st.lists(st.sampled_from(["hits", "*", "**", "_id", "_s*", "took"]), min_size=1, max_size=4).map(".".join))
def test_a_widened_filter_keeps_what_ranking_needs(pattern):
    widened = FilterPath(FilterPath(pattern, multi=False).widened, multi=False)
    assert all(widened.keeps(("hits", "hits", member)) for member in ("_index", "_id", "_score"))
    assert widened.keeps(("took",)) == FilterPath(pattern, multi=False).keeps(("took",))


@pytest.mark.parametrize("facet", ["status", "workflow", "ticket.category"])
def test_a_facet_beside_the_text_is_not_taken_for_it(facet):
    clauses = [{"match": {facet: "open"}}, {"match": {"summary": "travel insurance"}}]
    for must in clauses, clauses[::-1]:
        assert query_text({"bool": {"must": must}}, FIELDS) == "travel insurance"
    assert query_text([{"match": {"status": "in progress"}}, {"match": {"summary": "vpn"}}], FIELDS) == "vpn"


EMBEDDED = {"field": "vector", "query_vector_builder": {"text_embedding": {"model_id": "m", "model_text": "leave"}}}
STANDARD = {"standard": {"query": LEAVE, "filter": OTHER}}


@pytest.mark.parametrize(
    ("body", "params", "can_widen"),
    [
        ({"query": LEAVE, "sort": ["_score", {"updated": "desc"}], "search_after": [1, 2]}, {}, True),
        ({"query": LEAVE}, {"sort": "_score:desc,updated"}, True),
        ({"query": LEAVE, "knn": VECTOR | {"k": 5}}, {}, True),
        ({"query": LEAVE, "knn": [VECTOR | {"k": 5}, VECTOR | {"filter": {"term": {"k": 1}}}]}, {}, False),
        ({"knn": EMBEDDED}, {}, False),
        ({"query": {"knn": EMBEDDED}}, {}, False),
        ({"query": {"neural": {"vector": {"query_text": "leave", "k": 20, "filter": OTHER}}}}, {}, True),
        ({"query": {"neural_sparse": {"tokens": {"query_text": "leave"}}}}, {}, True),
        ({"query": {"sparse_vector": {"field": "tokens", "query": "leave"}}}, {}, True),
        ({"query": {"semantic": {"field": "meaning", "query": "leave"}}}, {}, False),
        ({"query": {"hybrid": {"queries": [{"knn": {"vector": {"vector": [1], "k": 3}}}, LEAVE]}}}, {}, False),
        ({"retriever": {"rrf": {"retrievers": [{"knn": VECTOR}, STANDARD]}}}, {}, False),
        ({"retriever": {"linear": {"retrievers": [{"retriever": {"knn": EMBEDDED}}]}}}, {}, False),
        ({"retriever": {"rrf": {"query": "leave", "fields": ["title"]}}}, {}, False),
        ({"retriever": {"text_similarity_reranker": {"inference_text": "leave", "retriever": {}}}}, {}, False),
        ({"query": LEAVE}, {"search_pipeline": "mine"}, False),
        ({"query": OTHER, "ext": {"ubi": {"user_query": "leave"}}}, {}, False),
        ({"query": LEAVE, "pit": {"id": "x"}}, {}, False),
        ({"query": LEAVE, "terminate_after": 5}, {}, False),
        ({"query": LEAVE, "rescore": {"window_size": 20, "learning_to_rank": {"model_id": "m"}}}, {}, False),
        ({"query": LEAVE, "rescore": {"window_size": 100, "learning_to_rank": {"model_id": "m"}}}, {}, True),
        ({"query": LEAVE, "rescore": {"query": {"rescore_query": OTHER}}}, {}, True),
        ({"query": LEAVE, "rescore": {"query": {"rescore_query": OTHER, "score_mode": "multiply"}}}, {}, False),
        ({"query": LEAVE, "rescore": {"query": {"rescore_query": OTHER, "query_weight": -0.5}}}, {}, False),
    ],
)
def test_every_search_by_relevance_has_its_text_found_and_is_widened_only_if_that_is_safe(body, params, can_widen):
    search = plan(parsed(json.dumps(body).encode()), params, SITE)
    assert (search.text, search.can_widen) == ("leave", can_widen)


def test_a_vector_needs_no_text():
    assert plan({"knn": VECTOR}, {}, SITE).text == ""
    with pytest.raises(PassThrough, match="no_query_text"):
        plan({"query": {"match_all": {}}}, {}, SITE)


def test_a_cursor_is_known_however_a_client_spells_its_numbers():
    assert cursor_of(b"[1.0, -9223372036854775808, null]") == cursor_of(b"[1,-9223372036854776000,null]")
    assert cursor_of(b'[1.0, "a"]') != cursor_of(b'[1.0, "b"]')
