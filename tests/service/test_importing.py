"""An import stores all of a file or none of it, and holds up nobody."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from reranker.core.errors import InvalidInput
from reranker.core.events import Consent, Visit
from reranker.core.history import History
from reranker.service.feedback import importing
from reranker.service.feedback.importing import import_events
from tests.worker import START, reading

LOG = [Visit(id=f"v{n}", time=START, user=f"u{n % 3}", query="leave", doc="d1") for n in range(30)]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(importing, "BATCH", 10)
    monkeypatch.setattr(importing, "CHUNK", 5)


def test_a_bad_file_changes_nothing(start):
    def events():
        yield from [Consent(user="ana", opted_out=True), *LOG]
        raise InvalidInput("Line 32 is bad.")

    worker = start()
    with pytest.raises(InvalidInput):
        import_events(worker.stores, events())
    assert list(worker.stores.journal.events()) == []


@pytest.mark.parametrize("stage", ["reading", "writing"])
def test_live_writes_succeed_in_the_middle_of_an_import(start, monkeypatch, stage):
    importer, live = start(), start()
    append, appends = importer.stores.journal.append, []

    def write_live():
        assert live.report(*reading("ana", "d4"))["new"] == 2
        live.call("PUT", "/_rerank/users/bo/consent", {"opted_out": True})
        live.call("DELETE", "/_rerank/users/u0")
        live.stores.shared.broadcast(lambda state: replace(state, mode="off"))

    def events():
        yield from LOG[:15]
        if stage == "reading":
            write_live()
        yield from LOG[15:]

    def interrupted(batch):
        appends.append(batch)
        if stage == "writing" and len(appends) == 3:
            write_live()
        return append(batch)

    monkeypatch.setattr(importer.stores.journal, "append", interrupted)
    import_events(importer.stores, events())
    visitors = [visit.user for visit in live.stores.journal.events(kind=Visit) if visit.doc == "d1"]
    assert sorted(visitors) == ["u1"] * 10 + ["u2"] * 10
    assert live.rerank()["reason"] == "mode_off"


@pytest.mark.parametrize("user", [None, "ana"])
def test_files_that_each_number_their_rows_from_1_lose_no_visit_and_add_none_twice(start, user):
    def month(days, docs):
        time = START + timedelta(days=days)
        return [Visit(id=str(row), time=time, user=user, query="leave", doc=doc) for row, doc in enumerate(docs, 1)]

    stores, march, april = start().stores, month(0, "abc"), month(31, "acd")
    assert [import_events(stores, file)[1] for file in (march, april, march + april)] == [3, 3, 0]
    import_events(stores, [replace(april[0], dwell=60)])
    visits = History.of(stores.journal.events()).visits
    assert sorted((visit.time.month, visit.doc, visit.dwell) for visit in visits) == [
        *[(3, doc, None) for doc in "abc"],
        *[(4, "a", 60), (4, "c", None), (4, "d", None)],
    ]
    stores.journal.expire(START + timedelta(days=1))
    assert import_events(stores, april)[1] == 0
