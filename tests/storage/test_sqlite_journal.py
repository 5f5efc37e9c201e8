import shutil
import subprocess
import sys
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import get_args

import apsw
import pytest

from reranker.core.errors import Conflict, Unavailable
from reranker.core.events import Consent, Event, Search, Visit, decode_event
from reranker.core.sqlite import MAX_IDLE
from reranker.storage import sqlite_journal
from reranker.storage.sqlite_journal import SqliteJournal

FIXTURES = Path(__file__).parent / "fixtures"
START = datetime(2026, 3, 2, tzinfo=UTC)


@pytest.fixture
def journal(tmp_path):
    with closing(SqliteJournal(tmp_path)) as journal:
        yield journal


def visits(count, user="ana"):
    return [Visit(id=f"v{n}", time=START, user=user, doc="d") for n in range(count)]


def contents(folder):
    """Read by another process, since closing a file here would release SQLite's locks on it."""
    return subprocess.run(["cat", *folder.iterdir()], capture_output=True, check=True).stdout


def test_a_journal_of_the_first_format_opens_whole(tmp_path):
    shutil.copy(FIXTURES / "format-1.sqlite", tmp_path / "journal.sqlite")
    events = list(map(decode_event, (FIXTURES / "format-1.jsonl").read_bytes().splitlines()))
    assert set(map(type, events)) == set(get_args(Event))
    erased = Search(id="s3", time=START, user="cy", query="pension")
    with closing(SqliteJournal(tmp_path)) as journal:
        assert list(journal.events()) == events
        assert journal.append([*events, erased]) == 0
        assert journal.of_user("ana", Visit) == [events[1]]
        assert len(journal.of_searches(["s1"])) == len(journal.choices()) == 3
        assert journal.get("example") == b"value"
        assert journal._database.query("PRAGMA user_version") == [(2,)]
        assert list(journal.events(since=events[0].time))


def test_a_search_of_a_hundred_hits_comes_back_whole_from_under_two_kilobytes(journal):
    random, searches = Random(0), []
    for n in range(500):
        hits = [random.randbytes(5).hex() for _ in range(100)]
        scores = sorted((round(20 * random.random(), 6) for _ in hits), reverse=True)
        query = '\0 "hits":[ \n'
        searches.append(Search(id=f"{n:0120}", time=START, query=query, hits=hits, scores=scores, shown=hits[:10]))
    journal.append(searches)
    assert list(journal.events()) == searches
    [(size,)] = journal._database.query("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    assert size / len(searches) < 2_000


@pytest.mark.parametrize(
    ("make", "message"),
    [
        ("PRAGMA user_version = 3; PRAGMA application_id = 1383231083; PRAGMA journal_mode = WAL", "newer release"),
        ("CREATE TABLE recipes (name)", "not a reranker journal"),
        (None, "not a reranker journal"),
    ],
)
def test_a_file_that_we_cannot_read_is_refused_untouched(tmp_path, make, message):
    path = tmp_path / "journal.sqlite"
    if make:
        with closing(apsw.Connection(str(path))) as connection:
            connection.execute(make).fetchall()
    else:
        path.write_text("Somebody's notes.\n" * 100)
    before = contents(tmp_path), path.stat().st_mode
    with pytest.raises(Conflict, match=message):
        SqliteJournal(tmp_path)
    assert (contents(tmp_path), path.stat().st_mode) == before


def test_the_data_folder_is_private(tmp_path):
    with closing(SqliteJournal(tmp_path / "data")) as journal:
        journal.append(visits(1))
        journal.save_generation("g", [b"chunk"])
        modes = [(path.is_dir(), path.stat().st_mode & 0o777) for path in tmp_path.rglob("*")]
    assert sorted(modes) == [(False, 0o600)] * 4 + [(True, 0o700)] * 2


def test_an_append_that_fails_stores_nothing(journal):
    def stream():
        yield from visits(3_000)
        raise ValueError("a bad line")

    with pytest.raises(ValueError, match="a bad line"):
        journal.append(stream())
    assert list(journal.events()) == []
    assert journal.append(visits(3)) == 3


def test_reading_sees_one_snapshot_and_blocks_no_writer(journal):
    journal.append(visits(1_000))
    reading = journal.events()
    next(reading)
    journal.append(visits(1_000, "bo"))
    assert [event.user for event in reading] == ["ana"] * 999


def test_acknowledged_appends_survive_a_kill(tmp_path, journal):
    program = """
import itertools, pathlib, sys
from reranker.core.events import Visit
from reranker.storage.sqlite_journal import SqliteJournal
journal = SqliteJournal(pathlib.Path(sys.argv[1]))
for n in itertools.count():
    journal.append([Visit(id=str(n), doc="a"), Visit(id=str(n), doc="b")])
    print(n, flush=True)
"""
    journal.close()
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], stdout=subprocess.PIPE) as writer:
        acknowledged = [writer.stdout.readline() for _ in range(30)]
        writer.kill()
        acknowledged += writer.stdout.readlines()
    ids = [int(event.id) for event in journal.events()]
    assert ids == sorted([*range(len(ids) // 2)] * 2)
    assert len(ids) // 2 > int(acknowledged[-1])


def test_a_full_disk_is_unavailable_and_loses_nothing(journal):
    journal.append(visits(2, "bo"))
    journal._database.query("PRAGMA max_page_count = 20")  # SQLite then fails just as it does on a full disk.
    with pytest.raises(Unavailable, match="full"):
        journal.append(visits(3_000))
    assert len(list(journal.events())) == 2
    journal._database.query("PRAGMA max_page_count = 20000")
    assert journal.append(visits(3_000)) == 3_000


@pytest.mark.parametrize(("expiry", "seed"), [(False, 3), (True, 3), (True, 4), (True, 5)])
def test_nothing_of_an_erased_person_is_left_on_the_disk(tmp_path, journal, expiry, seed):
    random = Random(seed)
    events = []
    for n in range(1_500):
        user = random.choice(["rumpelstiltskin", "bo"])
        when, id = START + timedelta(days=random.randrange(10)), f"{n} {user}"
        hits = [random.randbytes(3).hex() for _ in range(random.choice([0, 5, 50, 900]))]
        events.extend(
            [Search(id=id, time=when, user=user, query=user, hits=hits), Visit(time=when, search=id, doc="d")]
        )
    for start in range(0, len(events), 50):
        journal.append(events[start : start + 50])
    if expiry:
        journal.expire(START + timedelta(days=7))
    journal.append([Consent(user="bo")])
    kept = journal.of_user("bo")
    assert b"rumpel" in contents(tmp_path)
    journal.erase("rumpelstiltskin")
    assert b"rumpel" not in contents(tmp_path)
    assert journal.of_user("bo") == kept


def test_an_erasure_is_not_acknowledged_while_a_reader_keeps_old_pages(tmp_path, journal, monkeypatch):
    monkeypatch.setattr(sqlite_journal, "READERS_PATIENCE", 0)
    journal.append(visits(5, "rumpelstiltskin"))
    with closing(journal.events()) as reading:
        next(reading)
        with pytest.raises(Unavailable, match="Erase again"):
            journal.erase("rumpelstiltskin")
    journal.erase("rumpelstiltskin")
    assert b"rumpel" not in contents(tmp_path)


def test_any_damage_to_a_generation_is_noticed(tmp_path, journal):
    journal.save_generation("g", [b"first", b"", b"second"])
    [path] = (tmp_path / "generations").iterdir()
    whole = path.read_bytes()
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 0x80]) + whole[place + 1 :]
        for damaged in (flipped, whole[:place], whole[:place].ljust(len(whole), b"\0")):
            path.write_bytes(damaged)
            with pytest.raises(Unavailable, match="damaged"):
                list(journal.load_generation("g"))


def test_scrubbing_removes_the_draft_of_a_killed_save_and_spares_a_live_one(tmp_path, journal):
    killed = tmp_path / "generations" / "killed.draft"

    def chunks():
        killed.touch()
        journal.scrub()
        yield b"chunk"

    journal.save_generation("g", chunks())
    assert not killed.exists()
    assert list(journal.load_generation("g")) == [b"chunk"]


def test_expiry_frees_the_room_and_loses_nothing_else(journal):
    lasting = [Consent(time=START, user="bo", opted_out=True)]
    erased = visits(3, "cy")
    journal.append(lasting + erased)
    journal.erase("cy")
    pages = []
    for day in range(6):
        today = START + timedelta(days=day)
        events = [Visit(id=f"{day}-{n}", time=today, user="ana", doc="d") for n in range(2_000)]
        journal.append(events)
        assert journal.expire(today) == (2_000 if day else 0)
        assert sorted(map(repr, journal.events())) == sorted(map(repr, lasting + events))
        pages += journal._database.query("PRAGMA page_count")[0]
    assert pages[-1] < 1.1 * pages[2]
    assert journal.append(erased) == 0


def test_the_bundled_sqlite_has_no_wal_reset_bug():
    assert apsw.SQLITE_VERSION_NUMBER >= 3_051_003


def test_threads_leave_few_connections_behind(journal):
    journal.append(visits(2))
    together = threading.Barrier(30)

    def read():
        for _ in journal.events():
            together.wait()

    threads = [threading.Thread(target=read) for _ in range(together.parties)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(journal._database._idle) == MAX_IDLE
