"""The redis-py client for a `redis_url`. No message repeats any of the URL, since it may hold a password."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from threading import get_ident
from typing import Any
from urllib.parse import unquote, urlsplit

from redis import (
    AuthenticationError,
    ConnectionError,
    ConnectionPool,
    Redis,
    RedisCluster,
    RedisError,
    ResponseError,
    Sentinel,
)
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from reranker.core.errors import InvalidInput, Unavailable
from reranker.storage.breaker import Breaker

Client = Redis | RedisCluster
Command = tuple[Any, ...]

FORMS = (
    "`redis_url` must be a URL that redis-py reads (redis://host:port[/db], rediss:// or unix://), or "
    "redis+cluster://host:port,host:port, or redis+sentinel://host:port,host:port/service[/db]. "
    "Write [name]:password@ before the hosts, with special characters percent-encoded."
)


class GuardedClient:
    """A client that is made on first use, stands behind a circuit breaker, and fails as `Unavailable`."""

    def __init__(self, url: str, timeout: float, breaker: Breaker) -> None:
        self._connect, self._breaker = connector(url, timeout), breaker
        self._client: Client | None = None
        # A thread keeps a connection, since taking one from the pool costs as much as sending a command on it.
        self._kept = lru_cache(maxsize=256)(lambda client, process, thread: client.client())

    def call(self, commands: Sequence[Command]) -> list[Any]:
        """Send commands in one round trip. The keys of any one command must share a slot."""

        def send(client: Any) -> list[Any]:
            if len(commands) <= 1:
                if type(getattr(client, "connection_pool", None)) is ConnectionPool:  # Sentinel's must pick the server.
                    client = self._kept(client, os.getpid(), get_ident())
                return [client.execute_command(*command) for command in commands]
            pipeline = client.pipeline(transaction=False)
            for command in commands:
                pipeline.execute_command(*command)
            return list(pipeline.execute())

        return self.use(send)

    def use(self, action: Callable[[Any], list[Any]]) -> list[Any]:
        self._breaker.check()
        try:
            self._client = client = self._client or self._connect()
            replies = action(client)
        except (ResponseError, AuthenticationError) as error:
            self._breaker.succeeded()
            # Only the kind of error is told, since Redis may quote a command's arguments.
            raise Unavailable(f"Redis refused a command ({error.status_code or type(error).__name__})") from None
        except (RedisError, RedisClusterException, OSError) as error:
            raise self._breaker.failed(f"Redis is not answering: {error}") from error
        self._breaker.succeeded()
        return replies

    def close(self) -> None:
        client, self._client = self._client, None
        self._kept.cache_clear()
        if client:
            client.close()


def connector(url: str, timeout: float) -> Callable[[], Client]:
    """Check a URL, and return the function that makes its client. Only a Cluster's client connects as it is made."""
    try:
        return _connector(url, timeout)
    except (ValueError, LookupError, TypeError, RedisError):
        raise InvalidInput(FORMS) from None


def _connector(url: str, timeout: float) -> Callable[[], Client]:
    parts = urlsplit(url.replace("[", "%5B").replace("]", "%5D"))  # It would refuse an IPv6 address in a list.
    scheme, _, mode = parts.scheme.partition("+")
    if scheme == "unix":
        return _single(parse_url(url) | _limits(timeout))
    credentials, at, hosts = parts.netloc.rpartition("@")
    addresses = [_address(unquote(host), 26379 if mode == "sentinel" else 6379) for host in hosts.split(",")]
    path = [unquote(segment) for segment in parts.path.split("/") if segment]
    service = path.pop(0) if mode == "sentinel" else ""
    [db] = map(int, path or ["0"])
    options = {"db": db} | parse_url(f"{scheme}://{credentials}{at}?{parts.query}") | _limits(timeout)
    own = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    single = _single(options | {"host": addresses[0][0], "port": addresses[0][1]})
    if (at and ":" not in credentials) or (mode == "cluster" and options["db"]):
        raise ValueError
    if not mode and len(addresses) == 1:
        return single
    db = options.pop("db")
    if options.pop("connection_class", None):
        options["ssl"] = True
    if mode == "cluster":
        nodes = [ClusterNode(*address) for address in addresses]
        return partial(RedisCluster, startup_nodes=nodes, **options)
    if mode == "sentinel":
        return partial(Sentinel(addresses, sentinel_kwargs=options | own).master_for, service, db=db, **options)
    raise ValueError


def _single(options: dict[str, Any]) -> Callable[[], Client]:
    ConnectionPool(**options).make_connection()  # Refuses unknown options, without connecting.
    return lambda: Redis.from_pool(ConnectionPool(**options))


def _limits(timeout: float) -> dict[str, Any]:
    """redis-py's defaults would block a search for seconds. A stale connection gets one more try; a timeout none."""
    return {
        "socket_timeout": timeout,
        "socket_connect_timeout": timeout,
        "retry": Retry(NoBackoff(), 1, (ConnectionError,)),
        "max_connections": 10_000,
        "protocol": 2,
    }


def _address(text: str, default_port: int) -> tuple[str, int]:
    parts = urlsplit(f"//{text}")
    if not parts.hostname:
        raise ValueError
    return parts.hostname, parts.port or default_port
