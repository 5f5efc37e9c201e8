"""The cache in Redis or Valkey.

A generation is a set of hashes, each small enough to migrate, which a Cluster spreads over its shards. One index names
the hashes of every generation that is whole. Each hash has a marker, so that losing one is told from lacking a record.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from math import ceil
from zlib import crc32

from reranker.core.batches import batched
from reranker.core.errors import Unavailable
from reranker.storage.breaker import Breaker
from reranker.storage.redis_connect import Command, GuardedClient

BULK_TIMEOUT = 5.0
BULK_SIZE = 500  # Keys or records at a time: Redis serves no one else while it runs a command.
DRAFT_SECONDS = 60  # How long a load that has died outlives its last batch.
HASH_BYTES = 40_000_000  # Of records. With what Redis adds, a hash stays under 64 MB.
CLUSTER_HASHES = 16  # At least so many, for a Cluster to spread.
MARKER = b"\xff"  # A field that no text can name.

SWAP = """
if redis.call('GET', KEYS[1]) ~= (ARGV[1] == '1' and ARGV[2]) then return 0 end
redis.call('SET', KEYS[1], unpack(ARGV, 3))
return 1
"""
BEGIN = """
redis.call('HSET', KEYS[1], ARGV[2], '1')
return redis.call('EXPIRE', KEYS[1], ARGV[1])
"""
# It never creates a hash, so one that was lost stays lost.
FILL = """
if redis.call('EXPIRE', KEYS[1], ARGV[1]) == 0 then return 0 end
if #ARGV > 1 then redis.call('HSET', KEYS[1], unpack(ARGV, 2)) end
return 1
"""
LIST = """
local replaced = redis.call('HGET', KEYS[1], ARGV[1])
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return replaced
"""
UNLIST = "if redis.call('HGET', KEYS[1], ARGV[1]) == ARGV[2] then redis.call('HDEL', KEYS[1], ARGV[1]) end"


class RedisCache:
    def __init__(self, url: str, prefix: str, timeout: float) -> None:
        breaker = Breaker()
        self._quick = GuardedClient(url, timeout, breaker)
        self._bulk = GuardedClient(url, max(timeout, BULK_TIMEOUT), breaker)
        self._is_cluster = url.partition(":")[0].endswith("+cluster")
        self._prefix, self._value, self._index = prefix, f"{prefix}:value:", f"{prefix}:generations"
        self._last_read: tuple[str, list[str]] = "", []  # A generation, and its hashes.

    def read(
        self, keys: Sequence[str], generation: str = "", records: Sequence[str] = ()
    ) -> tuple[list[bytes | None], list[bytes | None]]:
        last, hashes = self._last_read
        values, found = self._read(keys, hashes if last == generation else [], records)
        if found is None:  # It is the first read of this generation, or that has been loaded anew, or lost.
            [entry] = self._quick.call([("HGET", self._index, generation)])
            self._last_read = _, hashes = generation, self._hashes(generation, entry)
            found = self._read([], hashes, records)[1]
        return values, [None] * len(records) if found is None else found

    def put(self, values: Mapping[str, bytes], seconds: float | None = None) -> None:
        self._write([("SET", self._value + key, value, *_expiry(seconds)) for key, value in values.items()])

    def swap(self, key: str, old: bytes | None, new: bytes, seconds: float | None = None) -> bool:
        command = ("EVAL", SWAP, 1, self._value + key, int(old is not None), old or b"", new, *_expiry(seconds))
        return self._quick.call([command]) == [1]

    def delete(self, keys: Sequence[str]) -> None:
        self._write([("UNLINK", self._value + key) for key in keys])

    def load(self, generation: str, batches: Iterable[Mapping[str, bytes]], size: int = 0) -> None:
        count = max(ceil(size / HASH_BYTES), CLUSTER_HASHES if self._is_cluster else 1)
        entry = f"{secrets.token_hex(8)}:{count}".encode()
        hashes = self._hashes(generation, entry)
        self._drop_older_layout()
        try:
            self._build([("EVAL", BEGIN, 1, hash, DRAFT_SECONDS, MARKER) for hash in hashes])
            for records in batched(chain.from_iterable(batch.items() for batch in batches), BULK_SIZE):
                fields: dict[str, list[str | bytes]] = {hash: [] for hash in hashes}
                for key, record in records:
                    fields[hashes[crc32(key.encode()) % count]] += key, record
                self._build([("EVAL", FILL, 1, hash, DRAFT_SECONDS, *fields[hash]) for hash in hashes])
            # Listed first: if we die in between, hashes that last are never left without a name.
            [replaced] = self._bulk.call([("EVAL", LIST, 1, self._index, generation, entry)])
            self._drop(generation, replaced)
            self._build([("PERSIST", hash) for hash in hashes])
        except BaseException:
            with suppress(Unavailable):  # Then it is left to expire.
                self._drop(generation, entry)
            raise

    def generations(self) -> list[str]:
        whole = []
        for id, entry in self._quick.call([("HGETALL", self._index)])[0].items():
            if all(self._quick.call([("EXISTS", hash) for hash in self._hashes(id.decode(), entry)])):
                whole.append(id.decode())
            else:
                self._drop(id.decode(), entry)
        return sorted(whole)

    def unload(self, generation: str) -> None:
        self._drop(generation, *self._bulk.call([("HGET", self._index, generation)]))

    def scrub(self) -> None:
        """Redis keeps no old values, and a dead load expires by itself."""

    def close(self) -> None:
        self._quick.close()
        self._bulk.close()

    def _read(
        self, keys: Sequence[str], hashes: list[str], records: Sequence[str]
    ) -> tuple[list[bytes | None], list[bytes | None] | None]:
        """Read values and records in one round trip. The records are None if a hash that they need is missing."""
        fields = defaultdict(list)
        for record in records if hashes else ():
            fields[hashes[crc32(record.encode()) % len(hashes)]].append(record)
        names = [self._value + key for key in keys]
        groups = [[name] for name in names] if self._is_cluster else [names] * bool(names)  # MGET cannot cross slots.
        commands: list[Command] = [("MGET", *group) for group in groups]
        replies = self._quick.call(commands + [("HMGET", hash, *wanted, MARKER) for hash, wanted in fields.items()])
        values, parts = list(chain.from_iterable(replies[: len(groups)])), replies[len(groups) :]
        if (records and not hashes) or not all(part.pop() for part in parts):
            return values, None
        found = dict(zip(chain.from_iterable(fields.values()), chain.from_iterable(parts), strict=True))
        return values, [found[record] for record in records]

    def _hashes(self, generation: str, entry: bytes | None) -> list[str]:
        """Name a generation's hashes from its entry in the index: a token for that load, and their count."""
        load, _, count = (entry or b":0").decode().partition(":")
        return [f"{self._prefix}:generation:{load}:{number}:{generation}" for number in range(int(count))]

    def _drop(self, generation: str, entry: bytes | None) -> None:
        if entry:
            self._bulk.call([("UNLINK", hash) for hash in self._hashes(generation, entry)])
            self._bulk.call([("EVAL", UNLIST, 1, self._index, generation, entry)])

    def _drop_older_layout(self) -> None:
        """Release 0.1 kept a generation in one hash, which would otherwise hold people's names for good."""
        listing = f"{self._prefix}:{{generations}}"
        if ids := self._bulk.call([("SMEMBERS", listing)])[0]:
            self._write([("UNLINK", key) for key in (*(f"{listing}:whole:{id.decode()}" for id in ids), listing)])

    def _write(self, commands: list[Command]) -> None:
        client = self._quick if len(commands) < BULK_SIZE else self._bulk
        for batch in batched(commands, BULK_SIZE):
            client.call(batch)

    def _build(self, steps: list[Command]) -> None:
        if not all(self._bulk.call(steps)):
            raise Unavailable("Redis lost a generation while it was being loaded: it was flushed, or lacks the memory")


def _expiry(seconds: float | None) -> Command:
    return () if seconds is None else ("PX", max(1, ceil(seconds * 1000)))
