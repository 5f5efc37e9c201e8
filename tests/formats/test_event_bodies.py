import json

import pytest

from reranker.core.errors import InvalidInput
from reranker.core.events import Search, Visit, fingerprint_of
from reranker.formats import parse_events

SEARCH, VISIT = b'{"type":"search","query":"x"}', b'{"type":"visit","doc":"d"}'


def visit_with(member):
    return VISIT[:-1] + b"," + member + b"}"


@pytest.mark.parametrize("layout", [b"[%s,%s]", b"%s\n%s\n", b"\xef\xbb\xbf%s\r\n\r\n%s", b"[\n%s,\n%s\n]"])
def test_a_body_is_an_array_or_lines(layout):
    assert parse_events(layout % (SEARCH, VISIT)) == [Search(query="x"), Visit(doc="d")]


@pytest.mark.parametrize("body", [VISIT, b'{"doc": "d"\n}', visit_with(b'"user_agent":"x","position":{"a":1}')])
def test_a_body_is_one_event_whose_unknown_members_are_ignored(body):
    assert parse_events(body) == [Visit(doc="d")]


@pytest.mark.parametrize("time", ["2026-03-02T10:00:00+0100", "2026-03-02 09:00", 1772442000, 1772442000000])
def test_a_time_is_iso_8601_or_counted_from_1970(time):
    [visit] = parse_events(json.dumps({"type": "visit", "doc": "d", "time": time}).encode())
    assert visit.time.isoformat() == "2026-03-02T09:00:00+00:00"


def test_like_reports_from_two_anonymous_clients_are_two_events_and_a_retry_is_none():
    events = parse_events(b"\n".join(visit_with(b'"client":"%s"' % client) for client in (b"a", b"b", b"a")))
    assert len({fingerprint_of(event) for event in events}) == 2


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b" ", "empty"),
        (b"\xff", "not UTF-8"),
        (VISIT + b'\n{"type":"visit"}', "line 2: no value for `doc`"),
        (b"[%s,%s]" % (VISIT, visit_with(b'"rating":0')), "index 1: `rating`"),
        (visit_with(b'"dwel":3'), "looks like `dwell`"),
        (visit_with(b'"uesr":"ana"'), "looks like `user`"),
        (visit_with(b'"dwell":NaN'), "`dwell`"),
        (visit_with(b'"dwell":1e999'), "`dwell`"),
        (visit_with(b'"dwell":true'), "`dwell`"),
        (visit_with(b'"dwell":' + b"9" * 400), "`dwell`"),
        (visit_with(b'"dwell":' + b"9" * 5000), "line 1"),
        (visit_with(b'"user":"\\ud800"'), "`user`.*surrogate"),
        (visit_with(b'"time":"0001-01-01T00:00:00+05:00"'), "`time`"),
        (visit_with(b'"time":"9999-12-31T23:59:59Z"'), "`time`"),
        (visit_with(b'"rated_at":"9999-12-31T23:59:59-05:00"'), "`rated_at`"),
        (visit_with(b'"time":"02/03/2026"'), "`time`.*ISO 8601"),
        (visit_with(b'"time":45000'), "`time`"),
        (visit_with(b'"time":"2 March 2026"'), "`time`"),
        (visit_with(b'"dwell":"1.234,5"'), "`dwell`.*not a JSON number"),
        (visit_with(b'"saved":"yes"'), "`saved`"),
        (b'{"type":"search","query":"x","hits":"a|b"}', "`hits`.*not an array"),
        (b"[%s,]" % VISIT, "not valid JSON"),
        (b"%s,\n%s" % (VISIT, VISIT), "not valid JSON"),
        pytest.param(visit_with(b'"x":' + b"[" * 100_000), "nested", id="deep member"),
        pytest.param(b"[" * 100_000, "nested", id="deep array"),
        pytest.param(json.dumps(dict.fromkeys(range(6000))).encode(), "unknown members", id="wide"),
        (b'{"type":"search","query":"x","hits":["a"],"scores":[1,2]}', "`scores` has 2"),
        (b"\0", "not valid JSON"),
    ],
)
def test_a_bad_body_is_refused_by_field_and_place(body, message):
    with pytest.raises(InvalidInput, match=message):
        parse_events(body)
