"""What `redis_url` can say. No message repeats any of it, since it may hold a password."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from reranker.core.errors import InvalidInput

Address = tuple[str, int]

DEFAULT_PORTS = {"": 6379, "cluster": 6379, "sentinel": 26379}
TLS_OPTIONS = {"ssl_ca_certs", "ssl_certfile", "ssl_keyfile"}
FORMS = (
    "`redis_url` must be redis://host:port[/db], redis+cluster://host:port,host:port or "
    "redis+sentinel://host:port,host:port/service[/db]. Write rediss for TLS, and [name]:password@ before the hosts, "
    "with special characters percent-encoded. The options after ? are sentinel_username, sentinel_password and, "
    "with TLS, ssl_ca_certs, ssl_certfile and ssl_keyfile."
)


@dataclass(frozen=True)
class RedisUrl:
    mode: str  # "", "cluster" or "sentinel".
    addresses: list[Address]
    service: str
    tls: bool
    options: dict[str, Any] = field(repr=False)  # For a connection to a server that holds data.
    sentinel_options: dict[str, Any] = field(repr=False)


def parse_redis_url(url: str) -> RedisUrl:
    try:
        return _parse(url)
    except (ValueError, LookupError):
        raise InvalidInput(FORMS) from None


def _parse(url: str) -> RedisUrl:
    scheme, rest = url.split("://", 1)
    protocol, _, mode = scheme.partition("+")
    tls = {"redis": False, "rediss": True}[protocol]
    rest, _, query = rest.partition("?")
    authority, *path = rest.rstrip("/").split("/")
    credentials, _, hosts = authority.rpartition("@")
    addresses = [_address(host, DEFAULT_PORTS[mode]) for host in hosts.split(",")]
    service = unquote(path.pop(0)) if mode == "sentinel" else ""
    [db] = map(int, path or ["0"])
    options = dict(parse_qsl(query))
    sentinel = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    if options.keys() - (TLS_OPTIONS if tls else set()) or (mode == "cluster" and db) or (not mode and addresses[1:]):
        raise ValueError
    username, password = map(unquote, (credentials or ":").split(":", 1))
    own = {"username": username or None, "password": password or None, "db": db}
    return RedisUrl(mode, addresses, service, tls, options | own, options | sentinel)


def _address(text: str, default_port: int) -> Address:
    parts = urlsplit(f"//{text}")
    if not parts.hostname:
        raise ValueError
    return parts.hostname, parts.port or default_port
