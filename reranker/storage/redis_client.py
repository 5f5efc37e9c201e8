"""Sends batches of commands to Redis, alone, under Sentinel or as a Cluster, within a deadline.

It uses redis-py's connections without its clients, which retry and look for servers on a schedule of their own,
and cost more than the round trip.
"""

import os
from collections import deque
from collections.abc import Sequence
from time import monotonic
from typing import Any

import redis.exceptions as errors
from hiredis import pack_command
from redis.connection import Connection, SSLConnection
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from reranker.core.errors import Unavailable
from reranker.storage.breaker import Breaker
from reranker.storage.redis_url import Address, RedisUrl

Command = tuple[Any, ...]

MAX_IDLE = 32  # Connections kept for each server. There is no limit on those in use, so no call waits for one.
LEAST_WAIT = 0.001  # A reply that is already here is taken, even if it was this process that ran late.
# The connection went stale, or the keys have moved. Either way the command was refused, so it is tried once more.
OUT_OF_DATE = (errors.ConnectionError, errors.MovedError, errors.ReadOnlyError)


class Server:
    """One server's connections."""

    def __init__(self, address: Address, tls: bool, options: dict[str, Any], timeout: float) -> None:
        self._kind = SSLConnection if tls else Connection
        self._options = {"host": address[0], "port": address[1], "protocol": 2, "driver_info": None, **options}
        self._timeout = timeout
        self._idle: deque[Connection] = deque(maxlen=MAX_IDLE)

    def send(self, commands: Sequence[Command], deadline: float) -> Connection:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect(deadline)
        request = b"".join(map(pack_command, commands))
        connection.send_packed_command([request], check_health=False)  # type: ignore[no-untyped-call]
        return connection

    def receive(self, connection: Connection, count: int, deadline: float) -> list[Any]:
        """The replies, with errors among them as values."""
        replies = []
        for _ in range(count):
            left = _left(deadline)
            try:
                # Changing a socket's timeout takes two system calls, so it is left alone while it is about right.
                prompt = left > 0.9 * self._timeout
                replies.append(connection.read_response() if prompt else connection.read_response(timeout=left))
            except errors.ResponseError as error:
                replies.append(error)
        self._idle.append(connection)
        return replies

    def call(self, commands: Sequence[Command], deadline: float) -> list[Any]:
        return self.receive(self.send(commands, deadline), len(commands), deadline)

    def _connect(self, deadline: float) -> Connection:
        left = _left(deadline)
        connection = self._kind(**self._options, socket_connect_timeout=left, socket_timeout=left)
        connection.connect()  # type: ignore[no-untyped-call]
        connection.socket_timeout = self._timeout
        connection.update_current_socket_timeout(self._timeout)
        return connection


class RedisClient:
    def __init__(self, url: RedisUrl, timeout: float, breaker: Breaker) -> None:
        self._url = url
        self._timeout = timeout
        self._breaker = breaker
        self._seeds = deque(url.addresses)
        self._owners: list[Server] = []  # One for each slot of a Cluster, or else just one. Empty until looked up.
        self._process = os.getpid()

    def call(self, commands: Sequence[Command]) -> list[Any]:
        """The replies, in one round trip. The keys of any one command must share a slot."""
        self._breaker.check()
        deadline = monotonic() + self._timeout
        try:
            try:
                replies = self._attempt(commands, deadline)
            except OUT_OF_DATE:
                self.close()
                replies = self._attempt(commands, deadline)
        except (errors.ResponseError, errors.AuthenticationError) as error:
            self._breaker.succeeded()
            if isinstance(error, errors.ClusterDownError):
                self.close()
            # Only the kind of error is told, since Redis may quote a command's arguments.
            raise Unavailable(f"Redis refused a command ({error.status_code or type(error).__name__})") from None
        except (errors.RedisError, OSError) as error:
            self.close()
            raise self._breaker.failed(f"Redis is not answering: {error}") from error
        self._breaker.succeeded()
        return replies

    def close(self) -> None:
        """Forget the servers. Each connection closes when the last call that uses it is over."""
        self._owners = []

    def _attempt(self, commands: Sequence[Command], deadline: float) -> list[Any]:
        owners = self._owners
        if not owners or self._process != os.getpid():
            owners = self._owners = self._find_owners(deadline)
            self._process = os.getpid()
        replies = owners[0].call(commands, deadline) if len(owners) == 1 else self._scatter(owners, commands, deadline)
        for reply in replies:
            if isinstance(reply, Exception):
                raise reply
        return replies

    def _scatter(self, owners: list[Server], commands: Sequence[Command], deadline: float) -> list[Any]:
        """Write to every node before reading from any, so that the round trips overlap."""
        shares: dict[Server, list[int]] = {}
        for place, command in enumerate(commands):
            key = command[3] if command[0] == "EVAL" else command[1]
            shares.setdefault(owners[key_slot(str(key).encode())], []).append(place)
        sent = {node: node.send([commands[place] for place in share], deadline) for node, share in shares.items()}
        replies: list[Any] = [None] * len(commands)
        for node, share in shares.items():
            for place, reply in zip(share, node.receive(sent[node], len(share), deadline), strict=True):
                if type(reply) is errors.AskError:  # The slot is on its way to another node, and this key has gone.
                    reply = self._server(reply.node_addr).call([("ASKING",), commands[place]], deadline)[1]
                replies[place] = reply
        return replies

    def _find_owners(self, deadline: float) -> list[Server]:
        if not self._url.mode:
            return [self._server(self._seeds[0])]
        ask = self._ask_sentinel if self._url.mode == "sentinel" else self._ask_node
        failure: Exception = errors.TimeoutError("no time was left to look for a server")
        for seed in list(self._seeds):
            if monotonic() > deadline:
                break
            try:
                return ask(seed, deadline)
            except errors.RedisError as error:
                failure = error
                self._seeds.rotate(-1)  # One that hangs takes all our time, so the next call starts with another.
        raise failure

    def _ask_sentinel(self, seed: Address, deadline: float) -> list[Server]:
        sentinel = Server(seed, self._url.tls, self._url.sentinel_options, self._timeout)
        [master] = sentinel.call([("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._url.service)], deadline)
        if not isinstance(master, list):
            raise errors.ConnectionError(f"{seed[0]}:{seed[1]} is not a Sentinel that knows {self._url.service!r}")
        return [self._server((master[0].decode(), int(master[1])))]

    def _ask_node(self, seed: Address, deadline: float) -> list[Server]:
        [ranges] = self._server(seed).call([("CLUSTER", "SLOTS")], deadline)
        nodes: dict[Address, Server] = {}
        owners: list[Server] = []
        for first, last, (host, port, *_), *_ in sorted(ranges) if isinstance(ranges, list) else ():
            address = (host.decode() if host else seed[0], port)
            owners += [nodes.setdefault(address, self._server(address))] * (last - first + 1)
        if len(owners) != REDIS_CLUSTER_HASH_SLOTS:
            raise errors.ConnectionError(f"{seed[0]}:{seed[1]} is not part of a Cluster that serves every slot")
        return owners

    def _server(self, address: Address) -> Server:
        return Server(address, self._url.tls, self._url.options, self._timeout)


def _left(deadline: float) -> float:
    return max(deadline - monotonic(), LEAST_WAIT)
