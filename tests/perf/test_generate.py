from itertools import islice

import msgspec
import pytest
from click.testing import CliRunner

from perf.generate import World, main
from reranker.core.events import Visit, decode_event


def test_the_command_writes_a_valid_log_of_its_own_documents_and_the_same_one_each_time(tmp_path):
    for folder in "ab":
        result = CliRunner().invoke(main, [str(tmp_path / folder), "--events", "3000", "--documents", "1003"])
        assert result.exit_code == 0
    for name in ("docs.jsonl", "events.jsonl"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()

    docs = {msgspec.json.decode(line)["id"] for line in (tmp_path / "a/docs.jsonl").read_bytes().splitlines()}
    events = [decode_event(line) for line in (tmp_path / "a/events.jsonl").read_bytes().splitlines()]
    visits = [event for event in events if isinstance(event, Visit)]
    assert (len(docs), len({event.id for event in events})) == (1003, 3000)
    assert 1300 < len(visits) < 1700
    assert {visit.doc for visit in visits} <= docs
    assert {visit.search for visit in visits} <= {event.id for event in events}


@pytest.mark.parametrize(("documents", "hits"), [(20, 20), (1003, 1), (1003, 100), (1003, 900), (1003, 1003)])
def test_requests_differ_and_hold_distinct_known_hits_for_people_with_histories(documents, hits):
    world = World(events=500, people=1000, documents=documents)
    docs = {document["id"] for document in world.documents()}
    visitors = {event["user"] for event in world.events() if event["type"] == "visit"}
    requests = [request for stream in (0, 1) for request in islice(world.requests(hits, stream), 40)]
    assert len(set(map(msgspec.json.encode, requests))) == 80
    for request in requests:
        assert request["user"] in visitors
        assert len({hit["_id"] for hit in request["hits"]} & docs) == hits
