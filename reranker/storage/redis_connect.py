"""From `redis_url` to one of redis-py's clients. No message repeats any of the URL, since it may hold a password."""

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

from redis import ConnectionError, ConnectionPool, Redis, RedisCluster, RedisError, Sentinel
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.retry import Retry

from reranker.core.errors import InvalidInput

Client = Redis | RedisCluster

FORMS = (
    "`redis_url` must be a URL that redis-py reads (redis://host:port[/db], rediss:// or unix://), or "
    "redis+cluster://host:port,host:port, or redis+sentinel://host:port,host:port/service[/db]. "
    "Write [name]:password@ before the hosts, with special characters percent-encoded."
)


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
