"""A SQLite file that many threads and processes share.

APSW brings its own SQLite. The one that Python is linked to is often older than 3.51.3, and can then lose commits when
several processes write at once (the WAL-reset bug).
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

import apsw
from apsw import Connection

from reranker.core.errors import Unavailable
from reranker.core.files import make_private

FAILURES = (apsw.Error, OSError)
MAX_IDLE = 8  # Connections kept for reuse. Each has a page cache of 2 MB.
POLL_SECONDS = 0.002  # SQLite's own waits grow to 0.1 s, and would miss the gaps between an import's batches.

_databases: "WeakSet[Database]" = WeakSet()


class Database:
    """A pool of connections in autocommit mode. Failures of SQLite and of the disk are raised as `Unavailable`.

    `prepare` runs on each new connection before anything is written, so it can refuse the file as well as set it up.
    A `durable` commit survives a power cut. An `immutable` file is read without locks.
    """

    def __init__(
        self,
        path: Path,
        prepare: Callable[[Connection], object] = lambda connection: None,
        *,
        durable: bool = True,
        immutable: bool = False,
        timeout: float = 30.0,
    ) -> None:
        self.path = path.absolute()
        self._prepare, self._durable, self._immutable, self._timeout = prepare, durable, immutable, timeout
        self._idle: list[Connection] = []
        self._writing = threading.Lock()  # So that only one thread of a process polls for SQLite's lock.
        _databases.add(self)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Return all the rows of a statement. It avoids the context managers, since every search comes through here."""
        connection = self._take()
        try:
            return connection.execute(sql, parameters).fetchall()
        except FAILURES as error:
            raise _unavailable(self.path, error) from error
        finally:
            self._give_back(connection)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        connection = self._take()
        try:
            with failing_as_unavailable(self.path):
                yield connection
        finally:
            self._give_back(connection)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Give a connection that holds the write lock, and commit if the block succeeds."""
        if not self._writing.acquire(timeout=self._timeout):
            raise Unavailable(f"Cannot use {self.path}: another write has held it for {self._timeout:g} seconds")
        try:
            with self.connection() as connection, writing(connection):
                yield connection
        finally:
            self._writing.release()

    def empty_log(self, patience: float) -> bool:
        """Empty the write-ahead log, which keeps old versions of pages. False if readers outlast our patience."""
        deadline = time.monotonic() + patience
        with self.connection() as connection:
            connection.set_busy_handler(_waiting(0.05))  # Writers are held up for as long as one attempt waits.
            try:
                while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").get[0]:
                    if time.monotonic() > deadline:
                        return False
                    time.sleep(0.02)
                return True
            finally:
                connection.set_busy_handler(_waiting(self._timeout))

    def close(self) -> None:
        """Close the connections that are not in use. A later call opens new ones."""
        idle, self._idle = self._idle, []
        while connection := _pop(idle):
            connection.close()

    def _take(self) -> Connection:
        return _pop(self._idle) or self._connect()

    def _give_back(self, connection: Connection) -> None:
        if len(self._idle) < MAX_IDLE:
            self._idle.append(connection)
        else:
            connection.close()

    def _connect(self) -> Connection:
        with failing_as_unavailable(self.path):
            if self._immutable:
                return Connection(f"{self.path.as_uri()}?immutable=1", apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
            make_private(self.path.parent)
            connection = Connection(str(self.path))
            try:
                self._set_up(connection)
            except BaseException:
                connection.close()
                raise
            return connection

    def _set_up(self, connection: Connection) -> None:
        if not self.path.stat().st_size:
            self.path.chmod(0o600)  # The log and its index take their mode from this file.
        connection.set_busy_handler(keep_waiting := _waiting(self._timeout))
        connection.pragma("synchronous", "FULL" if self._durable else "OFF")
        connection.pragma("fullfsync", True)
        connection.pragma("secure_delete", True)
        connection.pragma("journal_size_limit", 64 << 20)
        self._prepare(connection)
        attempts = 0
        while True:  # Of two processes that switch a new file to WAL at once, one fails without waiting.
            try:
                connection.pragma("journal_mode", "WAL")
                return
            except apsw.BusyError:
                if not keep_waiting(attempts := attempts + 1):
                    raise


@contextmanager
def writing(connection: Connection) -> Iterator[None]:
    """Run a block in a transaction that takes the write lock at once."""
    connection.execute("BEGIN IMMEDIATE")
    try:
        yield
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")


@contextmanager
def failing_as_unavailable(path: Path) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise _unavailable(path, error) from error


def _unavailable(path: Path, error: Exception) -> Unavailable:
    return Unavailable(f"Cannot use {path}: {error}")


def _waiting(seconds: float) -> Callable[[int], bool]:
    """Make a busy handler that gives up after about so long."""

    def keep_waiting(attempts: int) -> bool:
        time.sleep(POLL_SECONDS)
        return attempts * POLL_SECONDS < seconds

    return keep_waiting


def _pop(connections: list[Connection]) -> Connection | None:
    try:
        return connections.pop()
    except IndexError:
        return None


def _close_all() -> None:
    """A child that inherited a connection would believe that it holds its parent's locks, and could lose writes."""
    for database in list(_databases):
        database.close()


os.register_at_fork(before=_close_all)
