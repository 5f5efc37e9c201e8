"""The cache in Redis or Valkey. A generation is one hash, so that it appears, is evicted and is dropped whole."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from math import ceil
from typing import Any

from redis import AuthenticationError, RedisError, ResponseError
from redis.exceptions import RedisClusterException

from reranker.core.batches import batched
from reranker.core.errors import Unavailable
from reranker.storage.breaker import Breaker
from reranker.storage.redis_connect import Client, connector

Command = tuple[Any, ...]

BULK_TIMEOUT = 5.0
BULK_SIZE = 500  # Keys or records at a time: Redis serves no one else while it runs a command.
DRAFT_SECONDS = 60  # How long a load that has died outlives its last batch.

SWAP = """
if redis.call('GET', KEYS[1]) ~= (ARGV[1] == '1' and ARGV[2]) then return 0 end
redis.call('SET', KEYS[1], unpack(ARGV, 3))
return 1
"""
# A draft begins with a field that no text can name. No later step creates it, so one that was lost stays lost.
BEGIN = r"""
redis.call('HSET', KEYS[1], '\255', '')
return redis.call('EXPIRE', KEYS[1], ARGV[1])
"""
FILL = """
if redis.call('EXPIRE', KEYS[1], ARGV[1]) == 0 then return 0 end
redis.call('HSET', KEYS[1], unpack(ARGV, 2))
return 1
"""
PUBLISH = """
if redis.call('EXISTS', KEYS[1]) == 0 then return 0 end
redis.call('SADD', KEYS[3], ARGV[1])
redis.call('UNLINK', KEYS[2])
redis.call('RENAME', KEYS[1], KEYS[2])
redis.call('PERSIST', KEYS[2])
return 1
"""


class GuardedClient:
    """A client that is made on first use, stands behind a circuit breaker, and fails as `Unavailable`."""

    def __init__(self, url: str, timeout: float, breaker: Breaker) -> None:
        self._connect, self._breaker = connector(url, timeout), breaker
        self._client: Client | None = None

    def call(self, commands: Sequence[Command]) -> list[Any]:
        """Send commands in one round trip. The keys of any one command must share a slot."""

        def send(client: Any) -> list[Any]:
            if len(commands) == 1:
                return [client.execute_command(*commands[0])]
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
        if client:
            client.close()


class RedisCache:
    def __init__(self, url: str, prefix: str, timeout: float) -> None:
        breaker = Breaker()
        self._quick = GuardedClient(url, timeout, breaker)
        self._bulk = GuardedClient(url, max(timeout, BULK_TIMEOUT), breaker)
        self._value = f"{prefix}:value:"
        # The braces put the list, the drafts and the generations in one slot of a Cluster, as renaming requires.
        self._list = f"{prefix}:{{generations}}"
        self._generation = f"{self._list}:whole:"

    def read(
        self, keys: Sequence[str], generation: str = "", records: Sequence[str] = ()
    ) -> tuple[list[bytes | None], list[bytes | None]]:
        commands: list[Command] = [("GET", self._value + key) for key in keys]  # MGET could not cross slots.
        if records:
            commands.append(("HMGET", self._generation + generation, *records))
        replies = self._quick.call(commands) if commands else []
        return replies[: len(keys)], replies[-1] if records else []

    def put(self, values: Mapping[str, bytes], seconds: float | None = None) -> None:
        self._write([("SET", self._value + key, value, *_expiry(seconds)) for key, value in values.items()])

    def swap(self, key: str, old: bytes | None, new: bytes, seconds: float | None = None) -> bool:
        command = ("EVAL", SWAP, 1, self._value + key, int(old is not None), old or b"", new, *_expiry(seconds))
        return self._quick.call([command]) == [1]

    def delete(self, keys: Sequence[str]) -> None:
        self._write([("UNLINK", self._value + key) for key in keys])

    def load(self, generation: str, batches: Iterable[Mapping[str, bytes]]) -> None:
        draft = f"{self._list}:draft:{secrets.token_hex(8)}"
        try:
            self._build(("EVAL", BEGIN, 1, draft, DRAFT_SECONDS))
            for records in batched(chain.from_iterable(batch.items() for batch in batches), BULK_SIZE):
                self._build(("EVAL", FILL, 1, draft, DRAFT_SECONDS, *chain.from_iterable(records)))
            self._build(("EVAL", PUBLISH, 3, draft, self._generation + generation, self._list, generation))
        except BaseException:
            with suppress(Unavailable):  # Then it is left to expire.
                self._quick.call([("UNLINK", draft)])
            raise

    def generations(self) -> list[str]:
        ids = sorted(id.decode() for id in self._quick.call([("SMEMBERS", self._list)])[0])
        present = self._quick.call([("EXISTS", self._generation + id) for id in ids]) if ids else []
        return [id for id, exists in zip(ids, present, strict=True) if exists]

    def unload(self, generation: str) -> None:
        self._bulk.call([("UNLINK", self._generation + generation), ("SREM", self._list, generation)])

    def scrub(self) -> None:
        """Redis keeps no old values, and a dead load expires by itself."""

    def close(self) -> None:
        self._quick.close()
        self._bulk.close()

    def _write(self, commands: list[Command]) -> None:
        client = self._quick if len(commands) < BULK_SIZE else self._bulk
        for batch in batched(commands, BULK_SIZE):
            client.call(batch)

    def _build(self, step: Command) -> None:
        if self._bulk.call([step]) != [1]:
            raise Unavailable("Redis lost a generation while it was being loaded: it was flushed, or lacks the memory")


def _expiry(seconds: float | None) -> Command:
    return () if seconds is None else ("PX", max(1, ceil(seconds * 1000)))
