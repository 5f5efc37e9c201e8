import csv
import io
import json
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from typing import get_args

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from reranker.core.errors import InvalidInput
from reranker.core.events import Arm, Consent, Erasure, Search, TaskProfile, Visit, decode_event, encode_event, seal
from reranker.formats import ReadOptions, parse_events, read_documents, read_events, write_events
from reranker.formats.columns import ALIASES
from reranker.formats.export import from_cell, to_cell

NOW = datetime(2026, 3, 2, tzinfo=UTC)

awkward = st.lists(st.sampled_from([*"=+-@'\" ,;|\t\r\n\0\ufeffa1", "NULL", "n/a", "doc"]), max_size=6).map("".join)
texts = awkward | st.text(max_size=8)
names = texts.filter(bool)
zones = st.sampled_from([UTC, timezone(timedelta(hours=5.5))])
times = st.none() | st.datetimes(datetime(1971, 1, 1), datetime(2999, 1, 1), timezones=zones)
amounts = st.none() | st.floats(0, 1e9) | st.just(1.234)
scores = st.floats(-1e308, 1e308)
listed = names | st.tuples(names, names)
context = {"time": times, "id": st.none() | names, "user": st.none() | names, "synthetic": st.booleans()}
context |= {"client": st.none() | names, "groups": st.lists(names, max_size=2), "self_reported": st.booleans()}
events = st.one_of(
    st.builds(Search, query=texts, shown=st.lists(listed, max_size=3), **context),
    st.builds(Search, query=texts, hits=st.tuples(listed).map(list), scores=st.tuples(st.none() | scores).map(list)),
    st.builds(Visit, doc=names, query=st.none() | texts, dwell=amounts, saved=st.none() | st.booleans(), **context),
    st.builds(Search, query=texts, arm=st.sampled_from(get_args(Arm)), arm_share=st.floats(0, 1)),
    st.builds(Visit, doc=names, search=names, rating=st.floats(1, 10), rated_at=times),
    st.builds(TaskProfile, user=names, name=names, description=texts, wanted=st.dictionaries(names, names | scores)),
    st.builds(Consent, user=names, opted_out=st.booleans(), time=times),
    st.builds(Erasure, pseudonym=names, time=times),
)


def sealed(events):
    return [seal(event, NOW)[:2] for event in events]


def written(events, format):
    stream = io.StringIO(newline="")
    assert write_events(events, stream, format) == len(events)
    return stream.getvalue()


@given(st.lists(events, min_size=1, max_size=4))
def test_every_format_gives_back_the_same_events_and_fingerprints(saved, events):
    lines, array = written(events, "jsonl"), msgspec.json.format(encode_event(events))
    table = written(events, "csv")
    files = {"e.jsonl": lines, "e.json": array, "e.csv": table, "e.csv.gz": table[1:].encode("utf-16")}
    for name, content in files.items():
        assert sealed(read_events(saved(content, name), ReadOptions())) == sealed(events), name
    assert sealed(parse_events(lines.encode())) == sealed(parse_events(array))
    stored = [event for _, event in sealed(events)]
    assert parse_events(written(stored, "jsonl").encode()) == stored


@given(st.lists(events, max_size=4))
def test_no_cell_is_a_formula_whichever_separator_a_spreadsheet_expects(events):
    table = written(events, "csv")
    cells = [cell for row in csv.reader(io.StringIO(table, newline="")) for cell in row]
    assert not [cell for cell in cells if cell.startswith(("\t", "\r"))]
    assert not [cell for cell in cells + re.split("[;\t\r\n]", table) if re.match('[" ]*[-=+@]', cell)]


@settings(max_examples=500)
@given(texts)
def test_text_survives_a_cell(text):
    assert from_cell(to_cell(text)) == text


keys = st.sampled_from([*ALIASES, "title", "body", "_source", "user_query", "timestamp", "items", "fields", "index"])
words = st.sampled_from(["visit", "search", "profile", "1,5", "31/02/2026", "1e400", "9999-12-31 23:59-12", "\ud800"])
scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts | words | st.text("0129-/:.,TZ+ ape")
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=4)
attributes = st.fixed_dictionaries({"object": st.fixed_dictionaries({"object_id": scalars}), "dwell": scalars})
starts = st.one_of(
    st.sampled_from([{"id": "a"}, {"type": "visit", "doc": "d"}, {"type": "search", "query": "x"}]),
    st.sampled_from([{"query": "x", "doc": "d"}, {"query": "x", "shown": ["a", "b"]}, {"shown": "a|b", "doc": "a|b"}]),
    st.sampled_from([{"event": "ranking", "items": []}, *({"event": e, "item": "a"} for e in ("item", "interaction"))]),
    st.just({"type": "profile", "user": "u", "name": "n"}),
    st.fixed_dictionaries({"action_name": st.sampled_from(["click", "impression"]), "event_attributes": attributes}),
)
records = st.builds(dict.__or__, starts, st.dictionaries(keys, values, max_size=2))
tables = st.lists(texts | words, max_size=6).map(lambda cells: "id,doc,time,date,dwell,hits\n" + ",".join(cells))
contents = st.binary() | (tables | (records | values).map(json.dumps)).map(lambda t: t.encode(errors="surrogatepass"))


@settings(max_examples=500)
@given(contents)
def test_any_input_gives_what_can_be_stored_or_is_refused(saved, content):
    path = saved(content, "anything")
    for read in lambda: parse_events(content), lambda: list(read_events(path, ReadOptions())):
        with suppress(InvalidInput):
            for _, event in sealed(read()):
                assert decode_event(encode_event(event)) == event
    with suppress(InvalidInput):
        for document in read_documents(path, ReadOptions()):
            assert msgspec.json.decode(msgspec.json.encode(document))["id"].encode()
