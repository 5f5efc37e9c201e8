"""The journal as one SQLite file in the data folder, with the generations in files beside it.

When SQLite moves a row to another page, it can leave a copy in the free space, out of an erasure's reach. It moves rows
only to fill the room that a deletion leaves. So an event is destroyed by overwriting it in place, and rows are deleted
only where all their neighbours are blank.
"""

import secrets
import struct
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from hashlib import blake2b
from itertools import chain
from math import inf
from pathlib import Path
from typing import Any, BinaryIO

import apsw
import msgspec

from reranker.core.batches import batched
from reranker.core.errors import Conflict, NotFound, Unavailable, Unusable
from reranker.core.events import (
    Consent,
    Erasure,
    Event,
    Feedback,
    StoredReport,
    TaskProfile,
    decode_event,
    in_utc,
    seal,
)
from reranker.core.sqlite import Database, failing_as_unavailable, writing
from reranker.storage.files import GenerationFiles, flush
from reranker.storage.journal_format import KINDS, check_format, user_and_search

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"Rrnk")
CHOICE = "kind IN ('p', 'c', 'e')"  # See KINDS.
BY_TIME = "CREATE INDEX IF NOT EXISTS by_time ON events (time)"
# `search` and `person` are digests: they are short, and they keep names and queries out of the indices. An index costs
# a page write for every event, so one serves both to find a search's events and to turn away repeats.
SCHEMA = (
    "CREATE TABLE events (search INT NOT NULL, fingerprint INT, person INT, kind TEXT, time REAL, body BLOB)",
    "CREATE UNIQUE INDEX by_search ON events (search, fingerprint)",
    "CREATE INDEX by_person ON events (person, kind, time)",
    BY_TIME,
    f"CREATE INDEX choices ON events (kind) WHERE {CHOICE}",
    "CREATE TABLE named (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
    "CREATE TABLE journal (identity TEXT NOT NULL, rows_moved INTEGER NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
NOBODY = 1 << 62  # As `person`. Every key has this bit set, so that all take the same room in a row.
DESTROY = f"UPDATE events SET kind = 'x', person = {NOBODY}, body = zeroblob(length(body))"
BLANK = f"{DESTROY}, fingerprint = NULL, time = NULL"  # Nothing of the event is wanted, not even its fingerprint.

COMPRESSED_FROM = 1_000  # Bytes.
ROWS_PER_STATEMENT = 256  # Each call into SQLite gives up the GIL, and must queue to get it back.
IMPORT_ROWS, IMPORT_CACHE = 10_000, 400_000  # Only an import appends more rows at once. Its page cache, in kilobytes.
EXPIRY_BATCH, EXPIRY_PAUSE = 1_000, 0.005  # Rows in a transaction, and the seconds left to other writers after it.
MARGIN = 300  # Rows: more than the three pages that one deletion rearranges can hold.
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
            if isinstance(error.__cause__, apsw.NotADBError):
                raise self._not_ours() from error
            raise

    def append(self, events: Iterable[Event]) -> int:
        now = datetime.now(UTC)
        rows = [_row(*seal(event, now)) for event in events]  # Made first, to hold the lock only while writing.
        if not rows:
            return 0
        with self._database.transaction() as connection:
            if len(rows) > IMPORT_ROWS:  # The indices must stay in memory, or each row would cost a read and a write.
                connection.pragma("cache_size", -IMPORT_CACHE)
            return _insert(connection, rows)

    def events(
        self, since: datetime | None = None, kind: type[Event] | None = None, until: datetime | None = None
    ) -> Iterator[Event]:
        bounds = {side: in_utc(bound).timestamp() for side, bound in ((">=", since), ("<", until)) if bound}
        sql = "SELECT body FROM events WHERE kind != 'x' AND kind = coalesce(?, kind)"
        sql += "".join(f" AND time {side} ?" for side in bounds)  # Without bounds, a scan beats the index.
        with self._database.connection() as connection, closing(connection.cursor()) as rows:
            for (body,) in rows.execute(sql, [KINDS[kind] if kind else None, *bounds.values()]):
                yield _decoded(body)

    def reports(self, until: datetime | None = None) -> Iterator[StoredReport]:
        sql = f"SELECT search, nullif(person, {NOBODY}), kind = 'v', body FROM events WHERE kind IN ('s', 'v')"
        with self._database.connection() as connection, closing(connection.cursor()) as rows:
            yield from rows.execute(f"{sql} AND +time < ?", [in_utc(until).timestamp() if until else inf])

    @staticmethod
    def decode(body: bytes) -> Any:
        return _decoded(body)

    def count(self, since: datetime, until: datetime) -> int:
        period = in_utc(since).timestamp(), in_utc(until).timestamp()
        return int(self._database.query("SELECT count(*) FROM events WHERE time >= ? AND time < ?", period)[0][0])

    def of_user(
        self, user: str, kind: type[Event] | None = None, limit: int | None = None, since: float = -inf
    ) -> list[Event]:
        kinds = [KINDS[kind]] if kind else []
        return self._select(
            f"person = ? {'AND kind = ?' if kind else ''} AND time >= ? ORDER BY time DESC, rowid DESC LIMIT ?",
            (_key(user), *kinds, since, -1 if limit is None else limit),
        )

    def of_searches(self, ids: Collection[str]) -> list[Feedback]:
        return self._select("kind IN ('s', 'v') AND search IN (SELECT value FROM json_each(?))", (_keys(ids),))

    def choices(self) -> list[Consent | Erasure | TaskProfile]:
        return self._select(CHOICE)

    def erase(self, user: str, until: float = inf, searches: Collection[str] = ()) -> int:
        with self._database.transaction() as connection:
            connection.execute(
                f"""{DESTROY} WHERE rowid IN (
                    SELECT rowid FROM events INDEXED BY by_person
                    WHERE person = ?1 AND kind IN ('s', 'v', 'p') AND time <= ?2 UNION ALL
                    SELECT rowid FROM events INDEXED BY by_search
                    WHERE person = {NOBODY} AND kind IN ('s', 'v') AND search IN (
                        SELECT search FROM events WHERE person = ?1 AND kind = 's' AND time <= ?2 UNION ALL
                        SELECT value FROM json_each(?3)))""",
                (_key(user), until, _keys(searches)),
            )
            erased = connection.changes()
        if not self._database.empty_log(READERS_PATIENCE):
            raise Unavailable("The events are erased, but a long read keeps old copies on the disk. Erase again.")
        return erased

    def erase_profiles(self, user: str, entries: Collection[TaskProfile]) -> None:
        with self._database.transaction() as connection:
            rows = connection.execute("SELECT rowid, body FROM events WHERE person = ? AND kind = 'p'", [_key(user)])
            chosen = [(rowid,) for rowid, body in rows if _decoded(body) in entries]
            connection.executemany(f"{DESTROY} WHERE rowid = ?", chosen)
        self._database.empty_log(patience=1)  # If a long read outlasts that, later writes overwrite the log.

    def expire(self, before: datetime) -> int:
        sql = f"{BLANK} WHERE rowid IN (SELECT rowid FROM events WHERE time < ? AND kind IN ('s', 'v') LIMIT ?)"
        expired, blanked = 0, EXPIRY_BATCH
        while blanked == EXPIRY_BATCH:
            with self._database.transaction() as connection:
                connection.execute(sql, (in_utc(before).timestamp(), EXPIRY_BATCH))
                expired += (blanked := connection.changes())
            time.sleep(EXPIRY_PAUSE)
        while self._reclaim():
            time.sleep(EXPIRY_PAUSE)
        return expired

    def get(self, name: str) -> bytes | None:
        rows = self._database.query("SELECT value FROM named WHERE name = ?", (name,))
        return rows[0][0] if rows else None

    def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        with self._database.transaction() as connection:
            sql = "INSERT OR REPLACE INTO named SELECT ?1, ?3 WHERE (SELECT value FROM named WHERE name = ?1) IS ?2"
            connection.execute(sql, (name, old, new))
            return connection.changes() == 1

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

    def scrub(self) -> None:
        with failing_as_unavailable(self._generations.folder):
            self._generations.remove_abandoned_drafts()

    def close(self) -> None:
        self._database.close()

    def _reclaim(self) -> bool:
        """Free the room of the first rows, if most are blank. The others are first written again at the end."""
        with self._database.transaction() as connection:
            sql = "SELECT rowid, fingerprint IS NULL FROM events ORDER BY rowid LIMIT ?"
            first: list[Any] = connection.execute(sql, [EXPIRY_BATCH]).fetchall()
            if sum(blank for _, blank in first) < (EXPIRY_BATCH + MARGIN) / 2:
                return False
            among = "WHERE rowid <= ? AND fingerprint IS NOT NULL"
            kept = connection.execute(f"SELECT * FROM events {among}", [first[-1][0]]).fetchall()
            connection.execute(f"{BLANK} {among}", [first[-1][0]])
            connection.execute("DELETE FROM events WHERE rowid < ?", [first[-MARGIN][0]])
            _insert(connection, kept)
            return True

    def _select(self, condition: str, parameters: Sequence[Any] = ()) -> list[Any]:
        rows = self._database.query(f"SELECT body FROM events WHERE {condition}", parameters)
        return [_decoded(body) for (body,) in rows]

    def _prepare(self, connection: apsw.Connection) -> None:
        if not any(_marks(connection)):
            connection.pragma("page_size", 8_192)  # Half that would hold two logged searches, and waste a third.
            with writing(connection):
                if not any(_marks(connection)):  # Another process may have got there first.
                    for statement in SCHEMA:
                        connection.execute(statement)
                    connection.execute("INSERT INTO journal VALUES (?, 0)", (secrets.token_hex(16),))
        application, version, _ = _marks(connection)
        if application != APPLICATION_ID:
            raise self._not_ours()
        check_format(version, FORMAT, str(self._database.path))
        if version < FORMAT:
            _migrate(connection)

    def _not_ours(self) -> Conflict:
        return Conflict(f"{self._database.path} is not a reranker journal. Move it, or set another `data_dir`.")


def _migrate(connection: apsw.Connection) -> None:
    """Bring a journal from format 1, which had no index by time and compressed nothing. Its rows stay as they are."""
    if connection.execute("SELECT rows_moved FROM journal").get:  # Its expiry may have left copies of rows.
        connection.execute("VACUUM; UPDATE journal SET rows_moved = 0")
    with writing(connection):
        connection.execute(f"{BY_TIME}; PRAGMA user_version = {FORMAT}")


def _marks(connection: apsw.Connection) -> list[int]:
    """Whose file it is, its format, and how often its schema has changed: all zero in a new one."""
    sql = "SELECT * FROM pragma_application_id, pragma_user_version, pragma_schema_version"
    return list(connection.execute(sql).get)


def _key(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) >> 1 | NOBODY


def _keys(texts: Iterable[str]) -> str:
    return msgspec.json.encode([_key(text) for text in texts]).decode()


def _row(fingerprint: str, event: Event, content: bytes) -> tuple[Any, ...]:
    user, search = user_and_search(event)
    person = _key(user) if user else NOBODY
    return (
        _key(search or fingerprint),
        int(fingerprint[:15], 16),
        person,
        KINDS[type(event)],
        event.timestamp,
        _body(content),
    )


def _body(content: bytes) -> bytes:
    """Compress a long search from its hits on. They are most of a journal, and shrink to about a third."""
    head, hits, tail = content.partition(b'"hits":[') if len(content) > COMPRESSED_FROM else (content, b"", b"")
    return head + b"\0" + zlib.compress(hits + tail, 1) if hits else content


def _decoded(body: bytes) -> Any:
    head, _, compressed = body.partition(b"\0")
    return decode_event(head + zlib.decompress(compressed) if compressed else body)


def _insert(connection: apsw.Connection, rows: Sequence[tuple[Any, ...]]) -> int:
    """Returns how many rows were new."""
    before = connection.total_changes()
    for batch in batched(rows, ROWS_PER_STATEMENT):
        places = ",".join(["(?,?,?,?,?,?)"] * len(batch))
        connection.execute(f"INSERT OR IGNORE INTO events VALUES {places}", list(chain.from_iterable(batch)))
    return connection.total_changes() - before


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
