"""A SQLite file that many threads and processes share."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol
from weakref import WeakSet

from reranker.core.errors import Unavailable
from reranker.storage.files import make_private

FAILURES = (sqlite3.Error, OSError)
MAX_IDLE = 8  # Connections kept for reuse. Each has a page cache of 2 MB.


class Closable(Protocol):
    def close(self) -> None: ...


# A child that inherits a connection believes that it holds its parent's locks, and can then lose writes.
closed_before_fork: WeakSet[Closable] = WeakSet()


def _close_all() -> None:
    for store in list(closed_before_fork):
        store.close()


os.register_at_fork(before=_close_all)


class Database:
    """A pool of connections in autocommit mode. Failures of SQLite and of the disk are raised as `Unavailable`.

    `prepare` runs on each new connection before anything is written, so it can refuse the file as well as set it up.
    A `durable` commit survives a power cut. An `immutable` file is read without locks.
    """

    def __init__(
        self,
        path: Path,
        prepare: Callable[[sqlite3.Connection], object] = lambda connection: None,
        *,
        durable: bool = True,
        immutable: bool = False,
        timeout: float = 30.0,
    ) -> None:
        self.path = path.absolute()
        self._prepare = prepare
        self._durable = durable
        self._immutable = immutable
        self._timeout = timeout
        self._idle: list[sqlite3.Connection] = []
        self._writing = threading.Lock()  # SQLite's own writers wait by sleeping, which is slow and unfair.
        closed_before_fork.add(self)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        """All the rows of one statement. Written without `connection`, since every search comes through here."""
        connection = self._take()
        try:
            return connection.execute(sql, parameters).fetchall()
        except FAILURES as error:
            raise unavailable(self.path, error) from error
        finally:
            self._give_back(connection)

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        connection = self._take()
        try:
            with failing_as_unavailable(self.path):
                yield connection
        finally:
            self._give_back(connection)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """A connection that holds the write lock, and commits if the block succeeds."""
        if not self._writing.acquire(timeout=self._timeout):
            raise Unavailable(f"Cannot use {self.path}: another write has held it for {self._timeout:g} seconds")
        try:
            with self.connection() as connection, connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection
        finally:
            self._writing.release()

    def empty_log(self, patience: float) -> bool:
        """Empty the write-ahead log, which keeps old versions of pages. False if readers outlast our patience."""
        deadline = time.monotonic() + patience
        with self.connection() as connection:
            connection.execute("PRAGMA busy_timeout = 50")  # Writers are held up for as long as one attempt waits.
            try:
                while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    if time.monotonic() > deadline:
                        return False
                    time.sleep(0.2)
                return True
            finally:
                connection.execute(f"PRAGMA busy_timeout = {self._timeout * 1000:.0f}")

    def close(self) -> None:
        """Close the connections that are not in use. A later call opens new ones."""
        idle, self._idle = self._idle, []
        while connection := _pop(idle):
            connection.close()

    def _take(self) -> sqlite3.Connection:
        return _pop(self._idle) or self._connect()

    def _give_back(self, connection: sqlite3.Connection) -> None:
        if len(self._idle) < MAX_IDLE:
            self._idle.append(connection)
        else:
            connection.close()

    def _connect(self) -> sqlite3.Connection:
        with failing_as_unavailable(self.path):
            if not self._immutable:
                make_private(self.path.parent)
            uri = self.path.as_uri() + ("?mode=ro&immutable=1" if self._immutable else "")
            connection = sqlite3.connect(uri, self._timeout, isolation_level=None, check_same_thread=False, uri=True)
            try:
                if not self._immutable:
                    self._set_up(connection)
            except BaseException:
                connection.close()
                raise
            return connection

    def _set_up(self, connection: sqlite3.Connection) -> None:
        if not self.path.stat().st_size:
            self.path.chmod(0o600)  # The log and its index take their mode from this file.
        connection.execute(f"PRAGMA synchronous = {'FULL' if self._durable else 'OFF'}")
        connection.executescript(
            "PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 67108864"
        )
        self._prepare(connection)
        deadline = time.monotonic() + self._timeout
        while True:  # Of two processes that switch a new file to WAL at once, one fails without waiting.
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)


def _pop(connections: list[sqlite3.Connection]) -> sqlite3.Connection | None:
    try:
        return connections.pop()
    except IndexError:
        return None


def unavailable(path: Path, error: Exception) -> Unavailable:
    return Unavailable(f"Cannot use {path}: {error}")


@contextmanager
def failing_as_unavailable(path: Path) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise unavailable(path, error) from error


def error_code(error: Unavailable) -> int:
    """SQLite's primary result code for a failure, or 0 if it did not come from SQLite."""
    return getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF


def padded(count: int) -> int:
    """How many places to give a statement for `count` items: few sizes, so that its compiled form is reused."""
    return count if count <= 8 else 1 << (count - 1).bit_length()
