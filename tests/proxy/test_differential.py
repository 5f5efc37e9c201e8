"""Generated searches, sent both to the cluster and through the proxy."""

import json
import os
from collections import Counter
from urllib.parse import urlencode

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.proxy import corpus
from tests.proxy.corpus import ndjson

one = st.sampled_from


def some(most, **choices):
    """A few of the members, each with one of its values."""
    members = [(name.rstrip("_") if name == "from_" else name, values) for name, values in choices.items()]
    member = one(members).flatmap(lambda pair: st.tuples(st.just(pair[0]), one(pair[1])))
    return st.lists(member, max_size=most).map(dict)


TEXTS = one(["leave", "leave", "parental leave", "pay leave", "leave policy", "absent"])
FILTERS = one([{"term": {"type": "form"}}, {"range": {"pages": {"gte": 3}}}, {"match": {"title": "holiday"}}])
LEAVES = TEXTS.flatmap(
    lambda text: one(
        [
            {"match": {"body": text}},
            {"match": {"body": {"query": text, "_name": "text", "boost": 1.5}}},
            {"multi_match": {"query": text, "fields": ["title^2", "body"]}},
            {"query_string": {"query": f"({text}) AND NOT type:news"}},
            {"simple_query_string": {"query": text}},
            {"nested": {"path": "notes", "query": {"match": {"notes.text": text}}, "inner_hits": {}}},
        ]
    )
)
QUERIES = LEAVES | st.one_of(
    st.builds(lambda text, filter: {"bool": {"must": text, "filter": [filter]}}, LEAVES, FILTERS),
    st.builds(lambda text, filter: {"bool": {"should": [text], "must_not": filter}}, LEAVES, FILTERS),
    st.builds(lambda text: {"function_score": {"query": text, "field_value_factor": {"field": "pages"}}}, LEAVES),
)
SHAPES = some(
    4,
    highlight=[corpus.HIGHLIGHT, {"fields": {"*": {}}}, {"require_field_match": False, "fields": {"title": {}}}],
    _source=[False, ["title"], {"excludes": ["body", "sku"]}],
    fields=[["type"], ["s*"], [{"field": "pages"}]],
    docvalue_fields=[["pages"]],
    stored_fields=[["sku"]],
    aggs=[{"types": {"terms": {"field": "type"}}}, {"top": {"top_hits": {"size": 1}}}],
    post_filter=[{"terms": {"type": ["form", "guide"]}}],
    track_total_hits=[True, False, 5],
    min_score=[0.3],
    sort=["_score", [{"_score": "desc"}], [], ["_score", {"pages": "desc"}]],
    collapse=[{"field": "pages"}],
    suggest=[{"spelling": {"text": "leeve", "term": {"field": "body"}}}],
    rescore=[
        {"window_size": 50, "query": {"rescore_query": {"match": {"title": "form"}}}},
        {"window_size": 2, "query": {"rescore_query": {"match": {"title": "form"}}}},
        {"window_size": 3, "query": {"rescore_query": {"match": {"title": "leave"}}, "score_mode": "min"}},
    ],
    script_fields=[{"double": {"script": "doc['pages'].value * 2"}}],
    explain=[True],
    version=[True],
)
ODDITIES = one(
    [
        {"sort": [{"pages": "asc"}, "sku"]},
        {"sort": ["_score", "sku"], "search_after": [0.5, "s2"]},
        {"sort": ["_score", "sku"], "search_after": [{}]},
        {"terminate_after": 6},
        {"ext": {}},
        {"sort": ["sku"], "search_after": ["s2"]},
        {"stored_fields": "_none_"},
        {"query": {"match_all": {}}},
        {"size": 0},
        {"size": -1},
        {"size": "ten"},
        {"from": 9_999, "size": 5},
        {"unknown": 1},
        {"highlight": {"fields": {"body": {"type": "none"}}}},
        {"highlight": {"fields": 7}},
        {"aggs": {"bad": {"terms": {"field": "body"}}}},
        {"post_filter": {"range": {"pages": {"gte": "many"}}}},
    ]
)
PAGES = st.fixed_dictionaries(
    {}, optional={"from": one([0, 0, 3, 8, "9", 10, 28, 50]), "size": one([1, 4, 4, "3", 12])}
)
BODIES = st.builds(
    lambda query, shape, page, odd: {"query": query} | shape | page | odd,
    QUERIES,
    SHAPES,
    PAGES,
    st.integers(0, 5).flatmap(lambda draw: ODDITIES if draw == 3 else st.just({})),
)
ANYWHERE = {"typed_keys": ["true"], "rest_total_hits_as_int": ["true"], "pretty": ["true"]}
PARAMS = some(
    2, **ANYWHERE, q=["leave", "title:form leave"], _source_includes=["type"], _source=["false"], explain=["true"]
)
FILTER_PATHS = [
    "hits.hits._source.title",
    "hits.total,hits.hits._id,aggregations",
    "**.highlight",
    "hits.hits",
    "hits.hits._s*",
    "-hits.hits._source",
    "-hits.hits._id",
    "hits,-hits.hits.highlight",
    "nothing",
]
TIMING_AND_OURS = {"took", "reranker", "_rerank_score"}


def written(index, endpoint, body, params):
    if endpoint.startswith("_m"):
        params = {name: value for name, value in params.items() if name in {*ANYWHERE, "filter_path"}}
        if "filter_path" in params:
            patterns = params["filter_path"].split(",")
            params["filter_path"] = ",".join(f"{'-' * (p[0] == '-')}responses.{p.lstrip('-')}" for p in patterns)
    bodies = [body, {"size": 0, "aggs": {"n": {"max": {"field": "pages"}}}}]
    if endpoint.endswith("template"):
        bodies = [{"source": "{{#toJson}}search{{/toJson}}", "params": {"search": each}} for each in bodies]
    content = ndjson({}, bodies[0], {"index": index}, bodies[1]) if endpoint.startswith("_m") else bodies[0]
    return f"/{index}/{endpoint}?{urlencode(params)}", content


def comparable(node):
    if isinstance(node, dict):
        return {name: comparable(value) for name, value in node.items() if name not in TIMING_AND_OURS}
    return [comparable(item) for item in node] if isinstance(node, list) else node


def both(front, path, content):
    direct, proxied = front.direct(path, content), front.proxied(path, content)
    assert proxied.status_code == direct.status, proxied.text
    assert "proxy_fault" not in proxied.headers["Server-Timing"]
    return comparable(json.loads(direct.body)), comparable(proxied.json), proxied.headers["Server-Timing"].split('"')[1]


def differ_only_in_order(ours, theirs):
    """Whether any hit has moved. Scores and sort values stay where they were."""
    for positional in "_score", "sort":
        assert [hit.pop(positional, None) for hit in ours] == [hit.pop(positional, None) for hit in theirs]
    assert sorted(ours, key=lambda hit: hit.get("_id", "")) == sorted(theirs, key=lambda hit: hit.get("_id", ""))
    return ours != theirs


def take_hits(reply):
    first = reply.get("responses", [reply])[0]
    return first.get("hits", {}).pop("hits", [])


@pytest.fixture
def endpoints(distribution):
    templates = ["_search/template", "_msearch/template"] if "templates" in distribution.features else []
    return one(["_search", "_search", "_msearch", *templates])


@pytest.fixture
def sharded(open_front, connection, index_name, distribution):
    corpus.create(connection, index_name, shards=2, distribution=distribution)
    return lambda **values: open_front(index=index_name, **values)


def examples(count):
    """RERANKER_TEST_EFFORT=10 tries ten times as many."""
    count *= int(os.environ.get("RERANKER_TEST_EFFORT", 1))
    return settings(max_examples=count, suppress_health_check=list(HealthCheck), database=None)


@pytest.mark.parametrize("evidence", ["none", "of_other_documents"])
def test_with_no_evidence_on_the_hits_the_replies_are_equal(sharded, endpoints, evidence):
    """Evidence on a document that is never a hit makes the proxy widen each search, and leave its order alone."""
    front, outcomes = sharded(), Counter()
    if evidence != "none":
        front.read("gone")

    @examples(150)
    @given(endpoints, BODIES, PARAMS, some(1, filter_path=FILTER_PATHS), some(1, from_=["2"], size=["3", "x"]))
    def check(endpoint, body, params, filter_path, page):
        direct, proxied, outcome = both(front, *written(front.index, endpoint, body, params | filter_path | page))
        assert proxied == direct
        outcomes[outcome] += 1

    check()
    assert outcomes["no_evidence" if evidence == "none" else "reranked"] > outcomes.total() / 4, outcomes


@pytest.mark.parametrize("id_field", [None, "sku"])
def test_with_evidence_only_order_and_scores_differ(sharded, endpoints, id_field):
    front, moved = sharded(id_field=id_field), []
    prefix = "s" if id_field == "sku" else "d"
    front.learn(f"{prefix}7")
    for number in 4, 5, 8:
        front.read(f"{prefix}{number}")

    @examples(30)
    @given(endpoints, BODIES, PARAMS, one([4, 4, 7, 25]))
    def check(endpoint, body, params, size):
        theirs, ours = [], []
        for start in [0, *range(size, 13, size), -1]:
            page = {"from": start, "size": size} if start >= 0 else {"from": (12 // size + 1) * size, "size": 40}
            direct, proxied, _ = both(front, *written(front.index, endpoint, body | page, params))
            theirs += take_hits(direct)
            ours += take_hits(proxied)
            assert proxied == direct
        moved.append(differ_only_in_order(ours, theirs))

    check()
    assert sum(moved) > len(moved) / 4


@pytest.fixture
def well_read(sharded):
    front = sharded()
    for number in 2, 5, 8:
        front.read(f"d{number}")
    return front


def test_paging_by_cursor_finds_what_the_cluster_finds(well_read, endpoints):
    moved = []
    tie_breakers = one([["_score", "sku"], [{"_score": "desc"}, {"pages": "desc"}, {"sku": "desc"}]])

    @examples(20)
    @given(endpoints, QUERIES, SHAPES, tie_breakers, one([4, 7, 12]))
    def check(endpoint, query, shape, sort, size):
        theirs, ours, cursor = [], [], {}
        while cursor is not None:
            body = shape | {"query": query, "sort": sort, "size": size} | cursor
            direct, proxied, _ = both(well_read, *written(well_read.index, endpoint, body, {}))
            theirs += take_hits(direct)
            ours += (page := take_hits(proxied))
            for reply in direct, proxied:  # Within the window it is that of the list, as when paging by `from`.
                reply.get("responses", [reply])[0].get("hits", {}).pop("max_score", None)
            assert proxied == direct
            cursor = {"search_after": page[-1]["sort"]} if page and "collapse" not in shape else None
        if "collapse" not in shape:  # With which the cluster gives a first page, and refuses a cursor.
            moved.append(differ_only_in_order(ours, theirs))

    check()
    assert sum(moved) > len(moved) / 4


@pytest.mark.needs("knn")
def test_vector_and_hybrid_searches_find_what_the_cluster_finds(well_read, endpoints, distribution, request):
    moved, neighbours = [], one([3, 12, 30]).map(lambda k: corpus.nearest(distribution, k))
    if "hybrid" in distribution.features:
        pipeline = request.getfixturevalue("normalising")
        well_read.direct(f"/{well_read.index}/_settings", {"index.search.default_pipeline": pipeline}, "PUT").json()
        mixed = st.builds(
            lambda near, text: {"query": {"hybrid": {"queries": [near["query"], text], "pagination_depth": 20}}},
            neighbours,
            LEAVES,
        )
    else:
        sized = st.just({"knn": {"field": "vector", "query_vector": [1, 0]}})
        mixed = st.builds(lambda near, text: near | {"query": text}, neighbours | sized, LEAVES)

    @examples(30)
    @given(endpoints, neighbours | mixed, SHAPES, one([4, 7, 25]))
    def check(endpoint, search, shape, size):
        theirs, ours = [], []
        for start in range(0, 13, size):
            body = search | shape | {"from": start, "size": size}
            direct, proxied, _ = both(well_read, *written(well_read.index, endpoint, body, {}))
            theirs += take_hits(direct)
            ours += take_hits(proxied)
            assert proxied == direct
        moved.append(differ_only_in_order(ours, theirs))

    check()
    assert sum(moved) > len(moved) / 4
