"""Checks of the cache: that Redis can be written, whose installation it holds, and what it does when it is full."""

from contextlib import closing
from typing import Any

from redis import RedisCluster

from reranker.core.errors import Unavailable
from reranker.core.settings import Settings
from reranker.doctor.findings import PROBE, Finding, Findings, attempt
from reranker.service.shared_state import STATE
from reranker.service.state import decode_state
from reranker.storage.breaker import Breaker
from reranker.storage.redis_cache import BULK_TIMEOUT, RedisCache
from reranker.storage.redis_connect import GuardedClient

REDIS_FIX = (
    "Start Redis, or correct RERANKER_REDIS_URL. It must name a primary with memory to spare, "
    "and a user who may read, write and run scripts under the prefix."
)
FOREIGN_FIX = (
    "If that is another host of this installation, set RERANKER_JOURNAL=cluster on both. If not, set "
    "RERANKER_REDIS_PREFIX. If the other journal is gone for good, delete the keys under the prefix."
)
MEMORY_FIX = "Raise maxmemory: publishing needs room for two generations."


def examine(settings: Settings, journal: str | None) -> Findings:
    """`journal` is our journal's identity. It is empty if there is no journal yet, and None if that can't be read."""
    if settings.redis_url:
        yield from attempt("cache", REDIS_FIX, _redis(settings.redis_url, settings.redis_prefix, journal))
    elif settings.journal == "cluster":
        detail = "The cache is this host's own, so a visit reported to another host counts here only after training."
        yield Finding("cache", "warning", detail, "With several hosts, set RERANKER_REDIS_URL on all of them.")
    else:
        yield Finding("cache", "ok", "Embedded, in the data folder.")


def _redis(url: str, prefix: str, journal: str | None) -> Findings:
    with closing(RedisCache(url, prefix, BULK_TIMEOUT)) as cache:
        (state, last), _ = cache.read([STATE, PROBE])
        cache.swap(PROBE, last, b"probe", seconds=1)
    if state and journal not in (None, decode_state(state).journal):
        detail = f"Redis holds another journal's installation under the prefix {prefix!r}."
        yield Finding("cache", "fault", detail, FOREIGN_FIX)
    else:
        yield Finding("cache", "ok", "Redis can be read and written.")
    try:
        with closing(GuardedClient(url, BULK_TIMEOUT, Breaker())) as client:
            primaries = client.use(_primaries)
    except Unavailable as error:
        fix = "See that it is up, and allow this user INFO."
        yield Finding("memory", "warning", f"Cannot learn the eviction policy of Redis: {error}", fix)
    else:
        yield from (_memory(name, info) for name, info in primaries)


def _primaries(client: Any) -> list[tuple[str, dict[str, Any]]]:
    """Each primary's name and INFO."""
    if isinstance(client, RedisCluster):
        return sorted((node.name, client.get_redis_connection(node).info()) for node in client.get_primaries())
    return [("Redis", client.info())]


def _memory(name: str, info: dict[str, Any]) -> Finding:
    """Judge a server's memory and eviction policy. They come from INFO, since managed services turn CONFIG off."""
    used, limit, policy = int(info["used_memory"]), int(info.get("maxmemory", 0)), info.get("maxmemory_policy", "")
    detail = f"{name} uses {used / 2**20:,.0f} MB"
    if not limit:
        return Finding("memory", "ok", f"{detail}, and has no limit.")
    detail += f" of {limit / 2**20:,.0f}, with the policy {policy}."
    if policy.startswith("allkeys"):
        fix = "Set maxmemory-policy to volatile-lru, which evicts only page pins and recent visits."
        return Finding("memory", "fault", f"{detail} It may evict the generation and people's saved profiles.", fix)
    if evicted := int(info.get("evicted_keys", 0)):
        return Finding("memory", "warning", f"{detail} It has evicted {evicted:,} keys.", MEMORY_FIX)
    if used > limit / 2:
        return Finding("memory", "warning", f"{detail} It is over half full.", MEMORY_FIX)
    return Finding("memory", "ok", detail)
