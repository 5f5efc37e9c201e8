"""Consent at an event's own time, names in any letter case, and what a search id is believed to say."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import pytest

import reranker
from reranker.core.errors import Unavailable
from reranker.core.events import Consent, Search, Visit
from reranker.core.search_id import SearchIds
from reranker.service.feedback.exporting import exported_events
from reranker.service.feedback.importing import import_events
from reranker.service.privacy.consents import Consents
from reranker.storage.sqlite_journal import SqliteJournal
from tests.worker import START, reading


def choose(worker, user, **choices):
    return worker.call("PUT", f"/_rerank/users/{user}/consent", choices)


def visits(worker, user):
    return [visit["doc"] for visit in worker.call("GET", f"/_rerank/users/{user}")["visits"]]


def now():
    return datetime.now(UTC).isoformat()


def test_only_the_writer_appends_to_the_journal():
    sources = Path(reranker.__file__).parent.rglob("*.py")
    assert [file.name for file in sources if re.search(r"journal\.append\(", file.read_text())] == ["writer.py"]


def test_an_opt_out_covers_every_letter_case_and_only_its_own_spelling_withdraws_it(start):
    worker = start()
    choose(worker, "Noor", opted_out=True, volunteer=True)
    assert worker.report(*reading("noor", "d4"), *reading("NOOR", "d4"))["new"] == 0
    assert worker.call("GET", "/_rerank/users/noor/consent") == {"opted_out": True, "volunteer": False}
    assert worker.client.put("/_rerank/users/noor/consent", json={"opted_out": False}).status_code == 409
    choose(worker, "noor", volunteer=True)
    choose(worker, "Noor", opted_out=False)
    assert worker.call("GET", "/_rerank/users/noor/consent") == {"opted_out": False, "volunteer": True}


@pytest.mark.parametrize("opted_out", [True, False])
def test_a_request_overrules_a_consent_that_was_dated_ahead(start, opted_out):
    worker = start()
    ahead = Consent(time=datetime.now(UTC) + timedelta(minutes=10), user="ana", opted_out=not opted_out)
    import_events(worker.stores, [ahead])
    assert choose(worker, "ana", opted_out=opted_out)["opted_out"] is opted_out
    import_events(worker.stores, [ahead])
    visit = {"type": "visit", "user": "ana", "query": "leave", "doc": "d4", "time": now()}
    assert worker.report(visit)["new"] == (not opted_out)
    choose(worker, "ana", opted_out=False)
    assert worker.report(visit)["new"] == 0


def test_what_was_done_while_opted_out_is_not_stored_after_opting_in(start):
    worker = start()
    before = worker.rerank(user="ana")["search_id"]
    choose(worker, "ana", opted_out=True)
    during, then = worker.rerank(user="ana")["search_id"], now()
    choose(worker, "ana", opted_out=False)
    worker.service.recorder.flush()
    worker.report(
        {"type": "search", "id": during, "query": "parental leave", "shown": ["d1"]},
        {"type": "visit", "search": during, "doc": "d1"},
        {"type": "visit", "search": before, "doc": "d2", "time": then},
        {"type": "search", "id": "own", "user": "ana", "query": "xylophone", "time": then},
        {"type": "visit", "search": "own", "doc": "d3"},
        {"type": "visit", "search": before, "doc": "d4"},
    )
    stored = list(worker.stores.journal.events())
    assert [event.doc for event in stored if isinstance(event, Visit)] == ["d4"]
    assert {event.id for event in stored if isinstance(event, Search)} <= {before}


@pytest.mark.parametrize("seed", range(5))
def test_a_person_is_opted_out_exactly_when_their_last_choice_said_so(seed):
    random = Random(seed)
    history = [Consent(time=START + timedelta(hours=n), user="ana", opted_out=random.random() < 0.5) for n in range(9)]
    consents = Consents(random.sample(history, len(history)))
    assert not consents.opted_out_at("ana", START.timestamp() - 1)
    for consent in history:
        assert {consents.opted_out_at("Ana", consent.timestamp + later) for later in (0, 3_599)} == {consent.opted_out}


def test_an_export_restores_the_history_of_someone_who_has_since_opted_out(start, tmp_path):
    worker, restored = start(), start(data_dir=tmp_path / "restored")
    worker.report(*reading("ana", "d4"))
    choose(worker, "ana", opted_out=True)
    import_events(restored.stores, exported_events(worker.stores))
    assert list(exported_events(restored.stores)) == list(exported_events(worker.stores))
    assert import_events(restored.stores, [Visit(time=START, user="ana", query="leave", doc="d5")]) == (1, 0)


def test_a_search_id_tells_nothing_and_no_edit_of_it_is_believed(start, tmp_path):
    worker = start()
    id = worker.rerank("xylophone", user="ana")["search_id"]
    foreign = start(data_dir=tmp_path / "elsewhere").rerank("forged", user="ana")["search_id"]
    edits = [id[:at] + other + id[at + 1 :] for at in range(len(id)) for other in "AB" if other != id[at]]
    worker.report(*({"type": "visit", "search": each, "doc": "d1"} for each in [*edits, f"{id}=", id[:-3], foreign]))
    worker.report({"type": "visit", "search": id, "doc": "d2"})
    assert visits(worker, "ana") == ["d2"]
    assert SearchIds().read(id) is None


def test_an_id_of_release_0_1_is_believed_only_as_far_as_the_journal_bears_it_out(start):
    worker, (logged, forged) = start(), ("rr1.lsQGAAAAAAAA", "rr1.l8QA1v9ppVGQo2FuYcCmZm9yZ2VkoWPC")
    import_events(worker.stores, [Search(id=logged, time=START, user="ana", query="leave", hits=["d1"])])
    worker.report({"type": "visit", "search": logged, "doc": "d1"}, {"type": "visit", "search": forged, "doc": "d2"})
    assert visits(worker, "ana") == ["d1"]


def test_a_browser_can_neither_reword_a_search_of_ours_nor_add_to_its_hits(start):
    worker = start()
    id = worker.rerank(user="ana", groups=["hr"])["search_id"]
    token = {"X-Reranker-Token": worker.call("POST", "/_rerank/tokens", {"user": "ana", "groups": ["hr"]})["token"]}
    claims = {"query": "expenses", "groups": ["board"]}
    search = {"type": "search", "id": id, "hits": [f"own{n}" for n in range(50)]} | claims
    worker.call(
        "POST", "/_rerank/events", [search, {"type": "visit", "search": id, "doc": "d1"} | claims], headers=token
    )
    worker.service.recorder.flush()
    search, visit = exported_events(worker.stores)
    assert (search.hits[0], search.groups, search.self_reported) == ("d0", ["hr"], False)
    assert (visit.query, visit.groups, visit.self_reported) == ("parental leave", ["hr"], True)


def test_an_id_that_was_made_while_the_journal_was_down_is_read_once_it_is_back(start, monkeypatch):
    def down(*arguments):
        raise Unavailable("For now.")

    other = start()
    with monkeypatch.context() as outage:
        outage.setattr(SqliteJournal, "get", down)
        late = start()
        id = late.rerank(user="ana")["search_id"]
    for worker in late, other:
        worker.service.jobs.refill()
    assert other.stores.shared.search_ids.read(id).user == "ana"
