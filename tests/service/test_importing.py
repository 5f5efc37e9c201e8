"""An import stores all of a file or none of it, and holds up nobody."""

import pytest
from msgspec.structs import replace

from reranker.core.errors import InvalidInput
from reranker.core.events import Consent, Visit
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
