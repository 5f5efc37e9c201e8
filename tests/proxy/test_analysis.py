"""The parts of the proxy that only read a request."""

import json
from contextlib import suppress
from urllib.parse import quote, unquote_to_bytes

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reranker.web.proxy.analysis import PassThrough, page_of, parsed
from reranker.web.proxy.filter_path import FilterPath
from reranker.web.proxy.paths import requoted, search_endpoint
from reranker.web.proxy.query_text import query_text
from reranker.web.proxy.replies import encode

FIELDS = ("title", "body")
NAMES = st.sampled_from(
    ["query", "bool", "must", "match", "query_string", "title", "sort", "size", "from", "stored_fields", "_score"]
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
        start, size = page_of(body, params)
        assert start >= 0 < size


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
        ({"sort": ["_score", "date"]}, {}, "sorted"),
        ({"sort": {"_score": "asc"}}, {}, "sorted"),
        ({}, {"sort": "date:desc"}, "sorted"),
        ({}, {"scroll": "1m"}, "cursor"),
        ({"pit": {"id": "x"}}, {}, "cursor"),
        ({"search_after": [1]}, {}, "cursor"),
        ({"size": 5}, {"size": "0"}, "no_page"),
        ({"size": True}, {"size": "5"}, "unreadable"),
        ({"retriever": {}}, {}, "unsupported"),
        ({"ext": {"ubi": {}}}, {}, "unsupported"),
        ({"query": {"bool": {"should": [{"knn": {}}]}}}, {}, "unsupported"),
        ({}, {"search_pipeline": "mine"}, "unsupported"),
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


@given(st.text(min_size=1), st.sampled_from(["wiki", "<logs-{now/d}>"]))
def test_any_id_gets_its_quoting_back(id, index):
    segments = ["", index, "_doc", id]
    path = requoted(unquote_to_bytes("/".join(quote(segment, safe="") for segment in segments)))
    assert [unquote_to_bytes(segment).decode() for segment in path.split("/")] == segments


def test_only_the_four_search_endpoints_are_searches():
    assert search_endpoint("/a,b*/_msearch/template/") == ("a,b*", True, True)
    assert search_endpoint("/_search") == ("_all", False, False)
    for path in "/_search/scroll", "/a/_doc/_search", "/_scripts/_search", "/a/_async_search":
        assert search_endpoint(path) is None
