"""Checks of Redis: that it can be written, whose installation it holds, and what it does when it is full."""

from contextlib import closing
from typing import Any

from redis import RedisCluster

from reranker.core.errors import Unavailable
from reranker.core.settings import Settings
from reranker.doctor.findings import PROBE, Finding, Findings
from reranker.service.shared_state import STATE
from reranker.service.state import decode_state
from reranker.storage.breaker import Breaker
from reranker.storage.redis_cache import BULK_TIMEOUT, RedisCache
from reranker.storage.redis_connect import GuardedClient

FIX = (
    "Start Redis, or correct RERANKER_REDIS_URL. It must name a primary with memory to spare, "
    "and a user who may read, write and run scripts under the prefix."
)
MEMORY_FIX = "Raise maxmemory: publishing needs room for two generations."


def probe(settings: Settings) -> str | None:
    """Read, and write by script. Returns the identity of the journal whose installation Redis holds, if any."""
    with closing(RedisCache(settings.redis_url or "", settings.redis_prefix, BULK_TIMEOUT)) as cache:
        (state, last), _ = cache.read([STATE, PROBE])
        cache.swap(PROBE, last, b"probe", seconds=1)
    return decode_state(state).journal if state else None


def memory(settings: Settings) -> Findings:
    try:
        with closing(GuardedClient(settings.redis_url or "", BULK_TIMEOUT, Breaker())) as client:
            primaries = client.use(_primaries)
    except Unavailable as error:
        fix = "See that it is up, and allow this user INFO."
        yield Finding("memory", "warning", f"Cannot learn the eviction policy of Redis: {error}", fix)
    else:
        yield from (_judge(name, info) for name, info in primaries)


def _primaries(client: Any) -> list[tuple[str, dict[str, Any]]]:
    """Each primary's name and INFO."""
    if isinstance(client, RedisCluster):
        return sorted((node.name, client.get_redis_connection(node).info()) for node in client.get_primaries())
    return [("Redis", client.info())]


def _judge(name: str, info: dict[str, Any]) -> Finding:
    """It reads INFO rather than CONFIG, which managed services turn off."""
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
