"""What an erasure reaches, and what it leaves alone."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from reranker.core.events import TaskProfile
from reranker.service.feedback.exporting import exported_events
from reranker.service.feedback.importing import import_events
from reranker.service.models import generations
from reranker.service.models.training import retrain
from tests.worker import START, crowd, reading

KILLED_SAVE = """
import os, pathlib, sys
from reranker.storage.sqlite_cache import SqliteCache
from reranker.storage.sqlite_journal import SqliteJournal

def records():
    yield {f"r{n}": b"zoe-quill" * 1_000 for n in range(1_000)}
    os.kill(os.getpid(), 9)

def chunks():
    yield b"zoe-quill" * 10_000
    SqliteCache(folder).load("g", records())

SqliteJournal(folder := pathlib.Path(sys.argv[1])).save_generation("g", chunks())
"""


@pytest.fixture
def worker(start):
    worker = start()
    worker.service.jobs.stop()
    return worker


def erase(worker, user):
    return worker.call("DELETE", f"/_rerank/users/{user}")


def test_an_erasure_reaches_the_drafts_of_a_killed_training(worker):
    worker.report(*reading("zoe-quill", "d4"))
    subprocess.run([sys.executable, "-c", KILLED_SAVE, worker.settings.data_dir])
    assert sum(file.endswith(".draft") for file in worker.files_with("zoe-quill")) == 2
    erase(worker, "zoe-quill")
    assert worker.files_with("zoe-quill") == []


def test_forgetting_an_unknown_name_touches_no_model_and_names_the_near_spellings(worker):
    worker.report(*crowd("d2"), *reading("priya", "d4"), *reading("priyam", "d4"))
    kept = [worker.train().id for _ in range(2)]
    assert erase(worker, "Priya") == {"erased": 0, "similar": ["priya", "priyam"]}
    assert not worker.stores.shared.read().needs_training
    assert generations.roll_back(worker.stores).generation == kept[0]


def test_someone_whom_only_a_generation_still_knows_is_erased_from_it(worker):
    worker.report(*crowd("d2"))
    worker.train()
    worker.stores.journal.expire(START + timedelta(seconds=30))
    assert erase(worker, "p0")["erased"] == 0
    assert worker.stores.shared.read().needs_purge


@pytest.mark.parametrize(("minutes", "first", "notice"), [(60, "d2", "was rebuilt"), (-60, "d0", "no generation")])
def test_an_erasure_does_not_undo_a_rollback(worker, minutes, first, notice):
    worker.report(*crowd("d2"))
    worker.train()
    worker.report(*crowd("d6", people=20, minutes=minutes))
    worker.train()
    generations.roll_back(worker.stores)
    erase(worker, "p1")
    retrain(worker.stores, repair=True)
    state = worker.stores.shared.read()
    assert (worker.order()[0], state.needs_training) == (first, False)
    assert notice in generations.rollback_notice(state)
    worker.train()
    assert (worker.order()[0], generations.rollback_notice(worker.stores.shared.read())) == ("d6", None)


def test_a_training_ends_although_erasures_keep_coming(worker, monkeypatch):
    worker.report(*crowd("d2", people=9))
    publish, erased = generations.publish, []

    def overtaken(*arguments):
        erased.append(f"p{len(erased)}")
        erase(worker, erased[-1])
        return publish(*arguments)

    monkeypatch.setattr(generations, "publish", overtaken)
    id = worker.train().id
    assert generations.people_of(worker.stores, id) & set(erased) == {erased[-1]}
    assert worker.stores.shared.read().needs_purge
    assert worker.scores(user=erased[-1]) == worker.scores(user="stranger")


def test_a_generation_from_a_fast_clock_does_not_shut_out_the_next(worker, monkeypatch):
    class Fast(datetime):
        @classmethod
        def now(cls, tz):
            return datetime.now(tz) + timedelta(days=1)

    worker.report(*crowd("d2"))
    with monkeypatch.context() as tomorrow:
        tomorrow.setattr(generations, "datetime", Fast)
        early = worker.train().id
    assert early > f"{datetime.now(UTC) + timedelta(hours=23):%Y%m%d-%H}"
    assert worker.train().id == worker.stores.shared.read().generation
    assert generations.roll_back(worker.stores).generation == early


def test_a_deleted_or_replaced_profile_is_destroyed(worker):
    worker.call("PUT", "/_rerank/users/ana/profiles/xylophone", {"description": "marimba"})
    for description in "glockenspiel", "drums":
        worker.call("PUT", "/_rerank/users/ana/profiles/kept", {"description": description})
    backup = list(exported_events(worker.stores))
    assert worker.files_with("marimba")
    worker.call("DELETE", "/_rerank/users/ana/profiles/xylophone")
    import_events(worker.stores, backup)
    assert [entry.description for entry in exported_events(worker.stores)] == ["drums"]
    assert [worker.files_with(word) for word in ("xylophone", "marimba", "glockenspiel")] == [[]] * 3


def test_a_profile_that_was_dated_ahead_can_be_changed_and_deleted(worker):
    import_events(worker.stores, [TaskProfile(time=datetime.now(UTC) + timedelta(days=1), user="ana", name="audit")])
    worker.call("PUT", "/_rerank/users/ana/profiles/audit", {"description": "new"})
    assert worker.call("GET", "/_rerank/users/ana/profiles/audit")["description"] == "new"
    worker.call("DELETE", "/_rerank/users/ana/profiles/audit")
    assert list(exported_events(worker.stores)) == []
