import shutil
import subprocess
import sys
import time
from contextlib import closing

import apsw
import pytest

from reranker.storage import sqlite_cache
from reranker.storage.sqlite_cache import SqliteCache

PROGRAM = """
import pathlib, sys
from reranker.storage.sqlite_cache import SqliteCache
cache = SqliteCache(pathlib.Path(sys.argv[1]))
for line in sys.stdin:
    cache.put({"reply": cache.read(["message"])[0][0] or b"nothing"})
    print(flush=True)
"""


@pytest.fixture
def cache(tmp_path):
    with closing(SqliteCache(tmp_path)) as cache:
        yield cache


@pytest.fixture
def echo(tmp_path):
    """Has another process copy the value "message" to "reply"."""
    with subprocess.Popen([sys.executable, "-c", PROGRAM, tmp_path], stdin=-1, stdout=-1, bufsize=0) as other:

        def echo():
            other.stdin.write(b"\n")
            assert other.stdout.readline() == b"\n"

        yield echo


@pytest.mark.parametrize("first", ["this process", "the other"])
@pytest.mark.parametrize("lost", ["cache", "cache/*", "cache/*.sqlite", "cache/*-wal", "cache/*-shm"])
def test_processes_go_on_together_when_files_are_deleted(tmp_path, cache, echo, lost, first):
    cache.put({"message": b"before"})
    echo()
    time.sleep(0.03)
    assert cache.read(["reply"])[0] == [b"before"]
    for path in list(tmp_path.glob(lost)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    time.sleep(sqlite_cache.CHECK_SECONDS)
    if first == "the other":
        echo()
    cache.put({"message": b"after"})
    echo()
    assert cache.read(["reply"])[0] == [b"after"]
    assert len(list(tmp_path.glob("cache/*"))) == 3


@pytest.mark.parametrize("running", [True, False])
def test_corrupt_values_are_replaced(tmp_path, cache, echo, running):
    cache.put({"message": b"before"})
    cache.scrub()  # Which empties the log into the file.
    if not running:
        cache.close()
    [path] = tmp_path.glob("cache/*.sqlite")
    subprocess.run(["cp", __file__, path], check=True)
    echo()
    assert cache.read(["reply"])[0] == [b"nothing"]


@pytest.mark.parametrize("kept", [0, 50, 4_096, 20_000])
def test_a_corrupt_generation_is_dropped_so_that_it_can_be_loaded_again(tmp_path, cache, kept):
    records = {f"r{n}": b"x" * 100 for n in range(1_000)}
    cache.load("g", [records])
    [path] = tmp_path.glob("cache/*.generation")
    path.write_bytes(path.read_bytes()[:kept])
    assert cache.read([], "g", ["r999"])[1] == [None]
    assert cache.generations() == []
    cache.load("g", [records])
    assert cache.read([], "g", ["r999"])[1] == [b"x" * 100]


def test_expired_values_are_removed(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(sqlite_cache, "SWEEP_SECONDS", 0)
    cache.put({f"pin{n}": b"x" for n in range(1_200)}, 60)
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    for _ in range(3):
        cache.put({"lasting": b"x"})
    with closing(apsw.Connection(str(*tmp_path.glob("cache/*.sqlite")))) as connection:
        assert connection.execute("SELECT key FROM entries").fetchall() == [("lasting",)]


def test_its_files_are_private(tmp_path, cache):
    cache.put({"a": b"1"})
    cache.load("g", [])
    assert sorted(path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")) == [0o600] * 4 + [0o700]
