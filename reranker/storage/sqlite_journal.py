"""The journal as one SQLite file in the data folder, with the generations in files beside it."""

import secrets
import sqlite3
import struct
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import blake2b
from math import inf
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from reranker.core.batches import batched
from reranker.core.errors import Conflict, NotFound, Unavailable, Unusable
from reranker.core.events import (
    Consent,
    Erasure,
    Event,
    Feedback,
    TaskProfile,
    decode_event,
    in_utc,
    seal,
)
from reranker.storage.files import GenerationFiles, flush
from reranker.storage.journal_format import FORMAT, KINDS, check_format, user_and_search
from reranker.storage.sqlite import Database, error_code, failing_as_unavailable, padded

APPLICATION_ID = int.from_bytes(b"Rrnk")
CHOICE = "kind IN ('p', 'c', 'e')"  # See KINDS.
# `search` and `person` are digests: they are short, and they keep names and queries out of the indices. An index costs
# a page write for every event, so one serves both to find a search's events and to turn away repeats.
SCHEMA = (
    "CREATE TABLE events (search INT NOT NULL, fingerprint INT, person INT, kind TEXT, time REAL, body BLOB)",
    "CREATE UNIQUE INDEX by_search ON events (search, fingerprint)",
    "CREATE INDEX by_person ON events (person, kind, time)",
    f"CREATE INDEX choices ON events (kind) WHERE {CHOICE}",
    "CREATE TABLE named (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
    "CREATE TABLE journal (identity TEXT NOT NULL, rows_moved INTEGER NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
NOBODY = 1 << 62  # As `person`. Every key has this bit set, so that all take the same room in a row.
BATCH = 256  # Rows in one statement. Each call into SQLite gives up the GIL, and must queue to get it back.
NO_ROW = (None,) * 6  # Padding, which INSERT OR IGNORE drops for want of a search.
SMALL_CACHE, LARGE_CACHE = "PRAGMA cache_size = -2000", "PRAGMA cache_size = -1000000"  # In kilobytes.
READERS_PATIENCE = 60.0  # Seconds that an erasure waits for readers of the old pages.

CHUNK_HEADER = struct.Struct("<QI")  # Length and CRC-32.
END_OF_CHUNKS = b"end of file\n"


class SqliteJournal:
    def __init__(self, folder: Path) -> None:
        self._database = Database(folder / "journal.sqlite", self._prepare)
        self._generations = GenerationFiles(folder.absolute() / "generations")
        try:
            self.identity: str = self._database.query("SELECT identity FROM journal")[0][0]
        except Unavailable as error:
            if error_code(error) == sqlite3.SQLITE_NOTADB:
                raise self._not_ours() from error
            raise

    def append(self, events: Iterable[Event]) -> int:
        now = datetime.now(UTC)
        stored = 0
        with self._database.transaction() as connection:
            number = 0
            try:
                for number, batch in enumerate(batched(events, BATCH)):
                    if number == 4:  # An import: its indices must stay in memory, or each row would cost a write.
                        connection.execute(LARGE_CACHE)
                    stored += _insert(connection, batch, now)
                connection.commit()
            finally:
                if number >= 4:
                    connection.execute(SMALL_CACHE)
        return stored

    def events(
        self, since: datetime | None = None, kind: type[Event] | None = None, until: datetime | None = None
    ) -> Iterator[Event]:
        start = in_utc(since).timestamp() if since else -inf
        end = in_utc(until).timestamp() if until else inf
        sql = "SELECT body FROM events WHERE kind != 'x' AND time >= ? AND time < ? AND kind = coalesce(?, kind)"
        parameters = start, end, KINDS[kind] if kind else None
        with self._database.connection() as connection, closing(connection.execute(sql, parameters)) as rows:
            for (body,) in rows:
                yield decode_event(body)

    def count(self, since: datetime, until: datetime) -> int:
        period = in_utc(since).timestamp(), in_utc(until).timestamp()
        return int(self._database.query("SELECT count(*) FROM events WHERE time >= ? AND time < ?", period)[0][0])

    def of_user(self, user: str, kind: type[Event] | None = None, limit: int | None = None) -> list[Event]:
        kinds = [KINDS[kind]] if kind else []
        return self._select(
            f"person = ? {'AND kind = ?' if kind else ''} ORDER BY time DESC, rowid DESC LIMIT ?",
            (_key(user), *kinds, -1 if limit is None else limit),
        )

    def of_searches(self, ids: Collection[str]) -> list[Feedback]:
        return self._select("kind IN ('s', 'v') AND search IN (SELECT value FROM json_each(?))", (_keys(ids),))

    def choices(self) -> list[Consent | Erasure | TaskProfile]:
        return self._select(CHOICE)

    def erase(self, user: str, until: float = inf, searches: Collection[str] = ()) -> int:
        # Rows are overwritten at their own length. A row that moves can leave a copy in the free space of its page.
        with self._database.transaction() as connection:
            erased = connection.execute(
                """UPDATE events SET kind = 'x', person = ?2, body = zeroblob(length(body)) WHERE rowid IN (
                    SELECT rowid FROM events WHERE person = ?1 AND kind IN ('s', 'v', 'p') AND time <= ?3 UNION ALL
                    SELECT rowid FROM events INDEXED BY by_search
                    WHERE person = ?2 AND kind IN ('s', 'v') AND search IN (
                        SELECT search FROM events WHERE person = ?1 AND kind = 's' AND time <= ?3 UNION ALL
                        SELECT value FROM json_each(?4)))""",
                (_key(user), NOBODY, until, _keys(searches)),
            ).rowcount
        [(moves,)] = self._database.query("SELECT rows_moved FROM journal")
        if moves:  # Expiry has moved rows, so only a rewrite is sure to remove every copy.
            self._database.query("VACUUM")
            self._database.query("UPDATE journal SET rows_moved = 0 WHERE rows_moved = ?", (moves,))
        if not self._database.empty_log(READERS_PATIENCE):
            raise Unavailable("The events are erased, but a long read keeps old copies on the disk. Erase again.")
        return erased

    def expire(self, before: datetime) -> int:
        with self._database.transaction() as connection:
            sql = "DELETE FROM events WHERE kind IN ('s', 'v') AND time < ?"
            expired = connection.execute(sql, (in_utc(before).timestamp(),)).rowcount
            connection.execute("UPDATE journal SET rows_moved = rows_moved + ?", (expired,))
        return expired

    def get(self, name: str) -> bytes | None:
        rows = self._database.query("SELECT value FROM named WHERE name = ?", (name,))
        return rows[0][0] if rows else None

    def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        with self._database.transaction() as connection:
            sql = "INSERT OR REPLACE INTO named SELECT ?1, ?3 WHERE (SELECT value FROM named WHERE name = ?1) IS ?2"
            return connection.execute(sql, (name, old, new)).rowcount == 1

    def save_generation(self, id: str, chunks: Iterable[bytes]) -> None:
        folder = self._generations.folder
        with failing_as_unavailable(folder):
            with self._generations.draft(id) as draft:
                with draft.open("wb") as file:
                    for chunk in chunks:
                        file.writelines((CHUNK_HEADER.pack(len(chunk), zlib.crc32(chunk, 1)), chunk))
                    file.write(END_OF_CHUNKS)
                flush(draft)
            flush(folder)
            flush(folder.parent)

    def load_generation(self, id: str) -> Iterator[bytes]:
        path = self._generations.path(id)
        with failing_as_unavailable(path):
            try:
                with path.open("rb") as file:
                    yield from _read_chunks(file, path)
            except FileNotFoundError:
                raise NotFound(f"There is no generation {id!r}") from None

    def generations(self) -> list[str]:
        with failing_as_unavailable(self._generations.folder):
            return self._generations.ids()

    def delete_generation(self, id: str) -> None:
        with failing_as_unavailable(self._generations.folder):
            self._generations.delete(id)

    def close(self) -> None:
        self._database.close()

    def _select(self, condition: str, parameters: Sequence[object] = ()) -> list[Any]:
        rows = self._database.query(f"SELECT body FROM events WHERE {condition}", parameters)
        return [decode_event(body) for (body,) in rows]

    def _prepare(self, connection: sqlite3.Connection) -> None:
        if not any(_marks(connection)):
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                if not any(_marks(connection)):  # Another process may have got there first.
                    for statement in SCHEMA:
                        connection.execute(statement)
                    connection.execute("INSERT INTO journal VALUES (?, 0)", (secrets.token_hex(16),))
        application, version, _ = _marks(connection)
        if application != APPLICATION_ID:
            raise self._not_ours()
        check_format(version, str(self._database.path))

    def _not_ours(self) -> Conflict:
        return Conflict(f"{self._database.path} is not a reranker journal. Move it, or set another `data_dir`.")


def _marks(connection: sqlite3.Connection) -> list[int]:
    """Whose file it is, its format, and how often its schema has changed: all zero in a new one."""
    sql = "SELECT * FROM pragma_application_id, pragma_user_version, pragma_schema_version"
    return list(connection.execute(sql).fetchall()[0])


def _key(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) >> 1 | NOBODY


def _keys(texts: Iterable[str]) -> str:
    return msgspec.json.encode([_key(text) for text in texts]).decode()


def _insert(connection: sqlite3.Connection, events: list[Event], now: datetime) -> int:
    cells: list[object] = []
    for unsealed in events:
        fingerprint, event, content = seal(unsealed, now)
        user, search = user_and_search(event)
        cells += (
            _key(search or fingerprint),
            int(fingerprint[:15], 16),
            _key(user) if user else NOBODY,
            KINDS[type(event)],
            event.timestamp,
            bytearray(content),  # sqlite3 looks for an adapter for bytes, which costs more than a copy.
        )
    rows = padded(len(events))
    return connection.execute(_insert_statement(rows), [*cells, *NO_ROW * (rows - len(events))]).rowcount


@lru_cache
def _insert_statement(rows: int) -> str:
    return "INSERT OR IGNORE INTO events VALUES " + ",".join(["(?,?,?,?,?,?)"] * rows)


def _read_chunks(file: BinaryIO, path: Path) -> Iterator[bytes]:
    damaged = Unusable(f"The generation in {path} is damaged.")
    size = path.stat().st_size
    while (header := file.read(CHUNK_HEADER.size)) != END_OF_CHUNKS:
        if len(header) < CHUNK_HEADER.size:
            raise damaged
        length, checksum = CHUNK_HEADER.unpack(header)
        # The checksum starts from 1, so that a run of zeroes does not pass for empty chunks.
        if length > size or zlib.crc32(chunk := file.read(length), 1) != checksum:
            raise damaged
        yield chunk
