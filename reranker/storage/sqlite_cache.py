"""The embedded cache: one SQLite file of loose values, and an immutable one for each generation.

A file that is damaged or deleted is replaced. A values file gets a new name then, since SQLite finds a file's log by
name, and would mix the old with the new.
"""

import secrets
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from io import BytesIO
from itertools import chain
from math import inf
from pathlib import Path
from typing import Any, TypeVar

import apsw
import msgspec

from reranker.core.batches import batched
from reranker.core.errors import Unavailable
from reranker.core.sqlite import Database, failing_as_unavailable, writing
from reranker.storage.files import GenerationFiles, locked

T = TypeVar("T")

SCHEMA = """
    CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, expires REAL NOT NULL, value BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS by_expiry ON entries (expires);
"""
# One row, with the values' lengths and the values end to end. For each further row we would give up the GIL.
LOOK_UP = """SELECT json_group_array(length(held.value)), CAST(group_concat(held.value, '') AS BLOB)
    FROM json_each(?) AS asked LEFT JOIN {} AS held ON held.key = asked.value"""
VALUES, RECORDS = LOOK_UP.format("entries") + " AND expires > ?", LOOK_UP.format("records")
SWAP = """INSERT OR REPLACE INTO entries SELECT ?1, ?2, ?3
    WHERE (SELECT value FROM entries WHERE key = ?1 AND expires > ?4) IS ?5"""
SWEEP = "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries WHERE expires <= ? LIMIT ?)"
DAMAGE = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, apsw.CantOpenError)

WRITE_TIMEOUT = 2.0
SWEEP_SECONDS, SWEEP_ROWS = 1.0, 500  # So that no one write pays for much.
CHECK_SECONDS = 0.02  # How long a values file may be gone before it is missed.


class SqliteCache:
    def __init__(self, data_dir: Path) -> None:
        self._files = GenerationFiles(data_dir.absolute() / "cache")
        self._values: Database | None = None
        self._generation: tuple[tuple[str, int], Database] | None = None  # The last one read, by id and version.
        self._next_check = self._next_sweep = 0.0

    def read(
        self, keys: Sequence[str], generation: str = "", records: Sequence[str] = ()
    ) -> tuple[list[bytes | None], list[bytes | None]]:
        values = self._with_values(lambda database: _look_up(database, VALUES, keys, time.time())) if keys else []
        return values, self._records(generation, records) if records else []

    def put(self, values: Mapping[str, bytes], seconds: float | None = None) -> None:
        for rows in batched(((key, _expiry(seconds), value) for key, value in values.items()), SWEEP_ROWS):
            self._write(f"INSERT OR REPLACE INTO entries VALUES {','.join(['(?,?,?)'] * len(rows))}", [*chain(*rows)])

    def swap(self, key: str, old: bytes | None, new: bytes, seconds: float | None = None) -> bool:
        return self._write(SWAP, (key, _expiry(seconds), new, time.time(), old)) == 1

    def delete(self, keys: Sequence[str]) -> None:
        self._write("DELETE FROM entries WHERE key IN (SELECT value FROM json_each(?))", [_as_json(keys)])

    def load(self, generation: str, batches: Iterable[Mapping[str, bytes]], size: int = 0) -> None:
        with (
            failing_as_unavailable(self._files.folder),
            self._files.draft(generation) as draft,
            closing(apsw.Connection(str(draft))) as connection,
        ):
            connection.pragma("journal_mode", "OFF")
            connection.pragma("synchronous", "OFF")
            with writing(connection):
                connection.execute("CREATE TABLE records (key TEXT, value BLOB)")
                for batch in batches:
                    connection.executemany("INSERT INTO records VALUES (?, ?)", batch.items())
                connection.execute("CREATE UNIQUE INDEX by_key ON records (key)")

    def generations(self) -> list[str]:
        with failing_as_unavailable(self._files.folder):
            return self._files.ids()

    def unload(self, generation: str) -> None:
        with failing_as_unavailable(self._files.folder):
            self._files.delete(generation)

    def scrub(self) -> None:
        self._with_values(lambda database: database.empty_log(patience=0.5))
        with failing_as_unavailable(self._files.folder):
            self._files.remove_abandoned_drafts()

    def close(self) -> None:
        for database in filter(None, (self._values, self._generation and self._generation[1])):
            database.close()
        self._values = self._generation = None

    def _records(self, generation: str, keys: Sequence[str]) -> list[bytes | None]:
        path, opened = self._files.path(generation), self._generation
        try:
            version = generation, path.stat().st_mtime_ns
            if not opened or opened[0] != version:
                opened = self._generation = version, Database(path, immutable=True)
            return _look_up(opened[1], RECORDS, keys)
        except OSError:
            pass
        except Unavailable as error:
            if not _is_damage(error):
                raise
            self.unload(generation)
        return [None] * len(keys)

    def _write(self, sql: str, parameters: Sequence[Any]) -> int:
        """Write with one statement: a transaction would hold the lock while its thread queues for the GIL."""

        def write(database: Database) -> int:
            with database.connection() as connection:
                if (now := time.time()) >= self._next_sweep:
                    connection.execute(SWEEP, (now, limit := SWEEP_ROWS + len(parameters)))
                    self._next_sweep = now + SWEEP_SECONDS * (connection.changes() < limit)
                connection.execute(sql, parameters)
                return connection.changes()

        return self._with_values(write)

    def _with_values(self, action: Callable[[Database], T]) -> T:
        database = self._values
        if database is None or (time.monotonic() >= self._next_check and not self._is_whole(database)):
            database = self._open_values(lost=database)
        try:
            return action(database)
        except Unavailable as error:
            if not _is_damage(error):
                raise
            return action(self._open_values(lost=database))

    def _is_whole(self, database: Database) -> bool:
        if whole := all(map(Path.exists, _parts(database))):
            self._next_check = time.monotonic() + CHECK_SECONDS
        return whole

    def _open_values(self, lost: Database | None) -> Database:
        """Open the folder's values file, or a new one. The lock is on the data folder, which outlives the cache's."""
        folder = self._files.folder
        with failing_as_unavailable(folder), locked(folder.parent):
            if lost:
                _remove(lost)
            while True:
                found = min(folder.glob("values-*.sqlite"), default=None)
                path = found or folder / f"values-{secrets.token_hex(8)}.sqlite"
                database = Database(path, lambda new: new.execute(SCHEMA), durable=False, timeout=WRITE_TIMEOUT)
                try:
                    database.query("SELECT 1 FROM entries LIMIT 1")
                except Unavailable as error:
                    if not (found and _is_damage(error)):
                        raise
                    _remove(database)
                else:
                    self._values = database
                    return database


def _is_damage(error: Unavailable) -> bool:
    cause = error.__cause__
    return isinstance(cause, DAMAGE) or getattr(cause, "extendedresult", 0) == apsw.SQLITE_IOERR_SHORT_READ


def _parts(database: Database) -> list[Path]:
    return [Path(f"{database.path}{ending}") for ending in ("", "-wal", "-shm")]


def _remove(database: Database) -> None:
    for part in _parts(database):
        part.unlink(missing_ok=True)
    database.close()


def _expiry(seconds: float | None) -> float:
    return inf if seconds is None else time.time() + seconds


def _look_up(database: Database, sql: str, keys: Sequence[str], *more: float) -> list[bytes | None]:
    [(lengths, values)] = database.query(sql, (_as_json(keys), *more))
    read = BytesIO(values or b"").read
    return [None if length is None else read(length) for length in msgspec.json.decode(lengths)]


def _as_json(keys: Sequence[str]) -> str:
    return msgspec.json.encode(keys).decode()
