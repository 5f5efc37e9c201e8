"""The embedded cache: one SQLite file of loose values, and an immutable one for each generation.

Any file may be deleted or damaged while in use. Each call looks at the folder's modification time, and surveys the
files when it has changed. A values file that has lost a part is replaced under a new name, since SQLite finds a
file's log by name, and would mix the old with the new.
"""

import fcntl
import os
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from io import BytesIO
from math import inf
from pathlib import Path
from typing import TypeVar

from reranker.core.batches import batched
from reranker.core.errors import Conflict, Unavailable
from reranker.storage.files import GenerationFiles, make_private
from reranker.storage.sqlite import Database, closed_before_fork, error_code, failing_as_unavailable, padded

T = TypeVar("T")

SCHEMA = """
    CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, expires REAL NOT NULL, value BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS by_expiry ON entries (expires);
"""
# What is found comes as two cells, its sizes and its bytes, since each cell of a result gives up the GIL.
LOOK_UP = """SELECT group_concat(ifnull(length(value), -1)), CAST(ifnull(group_concat(value, ''), '') AS BLOB)
    FROM (VALUES {keys}) LEFT JOIN {rows}"""
VALUES = "entries ON key = column1 AND expires > ?"
RECORDS = "records ON key = column1"
SWAP = """INSERT OR REPLACE INTO entries SELECT ?1, ?2, ?3
    WHERE (SELECT value FROM entries WHERE key = ?1 AND expires > ?4) IS ?5"""
SWEEP = "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries WHERE expires <= ? LIMIT ?)"
DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CANTOPEN}

MAX_KEYS = 128  # In one statement.
WRITE_TIMEOUT = 2.0
SWEEP_SECONDS, SWEEP_ROWS = 1.0, 500  # So that no one write pays for much.
CLOCK_TICK_NS = 20_000_000  # Two changes this close together can leave a folder with one modification time.


class SqliteCache:
    def __init__(self, data_dir: Path) -> None:
        if sqlite3.sqlite_version_info < (3, 37):  # Before that, group_concat ends at a zero byte.
            found = sqlite3.sqlite_version
            raise Conflict(f"The embedded cache needs SQLite 3.37 or later, and this is {found}. Set `redis_url`.")
        self._files = GenerationFiles(data_dir.absolute() / "cache")
        self._folder = str(self._files.folder)
        self._surveyed: int | None = None  # The folder's modification time at the last survey.
        self._values: Database | None = None
        self._generations: dict[str, Database] = {}
        self._inodes: dict[Database, list[int | None]] = {}
        self._next_sweep = 0.0
        closed_before_fork.add(self)

    def read(
        self, keys: Sequence[str], generation: str = "", records: Sequence[str] = ()
    ) -> tuple[list[bytes | None], list[bytes | None]]:
        values = self._with_values(lambda database: _look_up(database, VALUES, keys, time.time()))
        return values, self._records(generation, records) if records else []

    def put(self, values: Mapping[str, bytes], seconds: float | None = None) -> None:
        rows = [(key, _expiry(seconds), value) for key, value in values.items()]
        self._write("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)

    def swap(self, key: str, old: bytes | None, new: bytes, seconds: float | None = None) -> bool:
        return self._write(SWAP, [(key, _expiry(seconds), new, time.time(), old)]) == 1

    def delete(self, keys: Sequence[str]) -> None:
        self._write("DELETE FROM entries WHERE key = ?", [(key,) for key in keys])
        self._with_values(lambda database: database.empty_log(patience=0))  # It may be a person's history.

    def load(self, generation: str, batches: Iterable[Mapping[str, bytes]]) -> None:
        with (
            failing_as_unavailable(self._files.folder),
            self._files.draft(generation) as draft,
            closing(sqlite3.connect(draft)) as connection,
        ):
            connection.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; CREATE TABLE records (key TEXT, value BLOB)"
            )
            for batch in batches:
                connection.executemany("INSERT INTO records VALUES (?, ?)", batch.items())
            connection.execute("CREATE INDEX by_key ON records (key)")
            connection.commit()

    def generations(self) -> list[str]:
        with failing_as_unavailable(self._files.folder):
            return self._files.ids()

    def unload(self, generation: str) -> None:
        with failing_as_unavailable(self._files.folder):
            self._files.delete(generation)

    def close(self) -> None:
        databases = self._inodes
        self._values, self._generations, self._inodes = None, {}, {}
        for database in databases:
            database.close()

    def _records(self, generation: str, keys: Sequence[str]) -> list[bytes | None]:
        if database := self._generations.get(generation):
            try:
                return _look_up(database, RECORDS, keys)
            except Unavailable as error:
                self._discard_if_damaged(database, error)
        return [None] * len(keys)

    def _write(self, sql: str, rows: Sequence[Sequence[object]]) -> int:
        """Row by row: a transaction would hold the lock while its thread queues for the GIL, and stall the rest."""

        def write(database: Database) -> int:
            with database.connection() as connection:
                now, limit = time.time(), SWEEP_ROWS + len(rows)
                if now >= self._next_sweep and connection.execute(SWEEP, (now, limit)).rowcount < limit:
                    self._next_sweep = now + SWEEP_SECONDS
                return connection.executemany(sql, rows).rowcount

        return self._with_values(write)

    def _with_values(self, action: Callable[[Database], T]) -> T:
        database = self._values
        if database is None or self._modified() != self._surveyed:
            database = self._survey()
        try:
            return action(database)
        except Unavailable as error:
            self._discard_if_damaged(database, error)
            return action(self._survey())

    def _modified(self) -> int:
        try:
            return os.stat(self._folder).st_mtime_ns  # noqa: PTH116 (a Path would double the cost)
        except OSError:
            return 0

    def _survey(self) -> Database:
        """Let go of files that are no longer the ones in the folder, and take up those that are."""
        with self._locked():
            make_private(self._files.folder)
            modified = self._modified()
            settled = abs(time.time_ns() - modified) > CLOCK_TICK_NS
            kept = {database.path: database for database, seen in self._inodes.items() if _inodes(database) == seen}
            if self._values and self._values.path not in kept:
                _remove(self._values)
            values = self._values if self._values and self._values.path in kept else self._open_values()
            paths = {id: self._files.path(id) for id in self._files.ids()}
            self._generations = {id: kept.get(path) or Database(path, immutable=True) for id, path in paths.items()}
            known = self._inodes
            self._inodes = {db: known.get(db) or _inodes(db) for db in (values, *self._generations.values())}
            for database in known.keys() - self._inodes.keys():
                database.close()
            self._values, self._surveyed = values, modified if settled else None
            return values

    def _open_values(self) -> Database:
        folder = self._files.folder
        path = min(folder.glob("values-*.sqlite"), default=folder / f"values-{secrets.token_hex(8)}.sqlite")
        existed = path.exists()
        database = Database(path, lambda new: new.executescript(SCHEMA), durable=False, timeout=WRITE_TIMEOUT)
        try:
            database.query("SELECT 1 FROM entries LIMIT 1")  # From here on its log is open, and has an inode.
        except Unavailable as error:
            if not existed or error_code(error) == sqlite3.SQLITE_BUSY:
                raise
            _remove(database)
            return self._open_values()
        return database

    def _discard_if_damaged(self, database: Database, error: Unavailable) -> None:
        cut_short = getattr(error.__cause__, "sqlite_errorcode", 0) == sqlite3.SQLITE_IOERR_SHORT_READ
        with self._locked():
            if _inodes(database) != self._inodes.get(database):
                return  # It went from under us, and what has its name now is another file.
            if not (cut_short or error_code(error) in DAMAGE):
                raise error
            _remove(database)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Keep out other threads and processes. The lock is on the data folder, which outlives the cache's."""
        data_dir = self._files.folder.parent
        with failing_as_unavailable(self._files.folder):
            make_private(data_dir)
            descriptor = os.open(data_dir, os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                yield
            finally:
                os.close(descriptor)


def _parts(database: Database) -> list[Path]:
    return [Path(f"{database.path}{ending}") for ending in ("", "-wal", "-shm")]


def _inodes(database: Database) -> list[int | None]:
    return [_inode(part) for part in _parts(database)]


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


def _remove(database: Database) -> None:
    for part in _parts(database):
        part.unlink(missing_ok=True)


def _expiry(seconds: float | None) -> float:
    return inf if seconds is None else time.time() + seconds


@lru_cache
def _statement(rows: str, count: int) -> tuple[str, tuple[None, ...]]:
    """A statement with room for `count` keys, and the padding that fills the rest of it."""
    return LOOK_UP.format(keys=",".join(["(?)"] * padded(count)), rows=rows), (None,) * (padded(count) - count)


def _look_up(database: Database, rows: str, keys: Sequence[str], *last: float) -> list[bytes | None]:
    if not 0 < len(keys) <= MAX_KEYS:
        return [value for batch in batched(keys, MAX_KEYS) for value in _look_up(database, rows, batch, *last)]
    sql, padding = _statement(rows, len(keys))
    [(sizes, content)] = database.query(sql, (*keys, *padding, *last))
    found = BytesIO(content)
    values = [None if size == "-1" else found.read(int(size)) for size in sizes.split(",")]
    return values[: len(keys)]
