import json
from datetime import UTC, datetime

import pytest
from elasticsearch.helpers import bulk

from reranker.cluster.results import scan
from reranker.core.errors import InvalidInput, RerankerError
from reranker.core.history import History
from reranker.formats import ReadOptions, parse_events, read_events, read_ubi_indices

TIME = "2026-03-02T09:00:00.000+0000"
QUERY = {"query_id": "q", "client_id": "c", "user_query": "leave", "timestamp": TIME, "query": "{}"}
QUERY["query_response_hit_ids"] = ["7", "8", "9"]


def action(name, doc, ordinal=1, **attributes):
    attributes |= {"object": {"object_id": doc}, "position": {"ordinal": ordinal}}
    context = {"query_id": "q", "client_id": "c", "user_id": "ana", "timestamp": TIME}
    return {"action_name": name, "event_attributes": attributes, **context}


ACTIONS = [
    action("impression", 7, 2),
    action("impression", 8, 1),
    action("impression", 9, 4),
    action("on_hover", 8),
    action("resultClick", 7),
    action("dwell", 7, dwell_ms=48_500),
    action("download", 7),
    {"action_name": "click", "timestamp": TIME},
]


def assert_is_the_session(events):
    history = History.of(events)
    [search], [visit] = history.searches, history.visits
    assert (search.id, search.query, search.hits, search.shown) == ("q", "leave", ["7", "8", "9"], ["8", "7"])
    assert (visit.user, visit.query, visit.doc, visit.dwell, visit.saved) == ("ana", "leave", "7", 48.5, True)
    assert search.client == visit.client == "c"
    assert search.time == visit.time == datetime(2026, 3, 2, 9, tzinfo=UTC)


def test_queries_and_events_sent_apart_join_into_one_search_and_visit():
    assert_is_the_session(parse_events(json.dumps(ACTIONS).encode()) + parse_events(json.dumps(QUERY).encode()))


def test_exported_hits_give_the_same_events_as_a_request(saved):
    path = saved("\n".join(json.dumps({"_id": "x", "_source": each}) for each in [QUERY, *ACTIONS]), "ubi.ndjson")
    assert list(read_events(path, ReadOptions())) == parse_events(json.dumps([QUERY, *ACTIONS]).encode())


def test_a_bulk_file_gives_its_records(read):
    lines = [line for each in [QUERY, *ACTIONS] for line in ({"index": {"_index": "ubi"}}, each)]
    assert_is_the_session(read("\n".join(map(json.dumps, lines)), "ubi.ndjson"))


@pytest.mark.parametrize(
    ("field", "queries_name", "setting", "visits"),
    [
        ("brand", None, None, 0),
        ("brand", "sku", None, 0),
        ("_id", None, None, 1),
        ("sku", "sku", None, 1),
        ("sku", None, "sku", 1),
    ],
)
def test_a_click_is_a_visit_only_if_it_names_a_document(read, field, queries_name, setting, visits):
    click = action("click", 7)
    click["event_attributes"]["object"]["object_id_field"] = field
    body = json.dumps([click, QUERY | {"object_id_field": queries_name}])
    named = [setting] if setting else []
    for events in read(body, "ubi.json", id_fields=named), parse_events(body.encode(), named):
        assert len(History.of(events).visits) == visits


def test_a_table_has_paths_as_its_column_names_and_the_user_can_be_mapped(saved):
    path = saved(f"action_name,timestamp,query_id,client_id,event_attributes.object.object_id\nclick,{TIME},q,c,7\n")
    [visit] = read_events(path, ReadOptions(columns={"user": "client_id"}))
    assert (visit.search, visit.user, visit.doc) == ("q", "c", "7")


def test_a_bad_member_is_named_as_ubi_names_it():
    with pytest.raises(InvalidInput, match="`timestamp` 'soon'"):
        parse_events(json.dumps(action("click", 7) | {"timestamp": "soon"}).encode())


@pytest.fixture
def read_indices(connection):
    def read(*indices, **columns):
        return list(read_ubi_indices(lambda index: scan(connection, index, {}), indices, ReadOptions(columns=columns)))

    return read


def test_indices_are_read_whole_and_bad_records_are_left_out_loudly(read_indices, connection, index_name, caplog):
    queries, events = f"{index_name}-queries", f"{index_name}-events"
    records = [*ACTIONS, *[action("scroll", 7)] * 1200, action("click", 9, dwell=-1)]
    bulk(connection.client, [{"_index": events, "_source": record} for record in records], refresh=True)
    bulk(connection.client, [{"_index": queries, "_source": QUERY}], refresh=True)
    assert_is_the_session(read_indices(queries, events))
    assert f"Left out 1 unreadable records of {events}" in caplog.text
    by_client = read_indices(queries, events, user="client_id")
    assert {event.user for event in by_client if event.client} == {"c"}
    with pytest.raises(InvalidInput, match="no column 'employee'"):
        read_indices(queries, queries, user="employee")


def test_a_missing_index_is_named(read_indices, index_name):
    with pytest.raises(RerankerError, match=index_name):
        read_indices(index_name)
