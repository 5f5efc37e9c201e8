"""Redis: alone, as a Cluster, and watched by Sentinel. Nothing is saved, so a restarted server is empty."""

from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import redis

from perf.servers.packages import installed
from perf.servers.processes import Server, free_port, free_ports, wait_until

HOST = "127.0.0.1"
SLOTS = 16_384


class RedisServer(Server):
    def __init__(self, folder, port, lines, flags):
        self.port = port
        self.url = f"redis://{HOST}:{port}"
        self.client = redis.Redis.from_url(self.url, decode_responses=True)
        config = folder / "redis.conf"
        config.write_text("\n".join([f"bind {HOST}", f"port {port}", 'save ""', *lines]))
        super().__init__([installed("redis-server", "8") / "bin/redis-server", config, *flags], folder, self._answers)

    def _answers(self):
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False


class SentinelGroup(NamedTuple):
    name: str
    master: RedisServer  # Stop it, and the replica takes over in a second or two.
    replica: RedisServer
    sentinels: list[RedisServer]

    @property
    def addresses(self):
        return [(HOST, sentinel.port) for sentinel in self.sentinels]


@contextmanager
def redis_server(*lines, port=None, flags=()):
    """Gives a `RedisServer`, configured with any further lines of redis.conf."""
    with (
        TemporaryDirectory(prefix="reranker-redis-") as folder,
        RedisServer(Path(folder), port or free_port(), lines, flags) as server,
        server.client,
    ):
        yield server


@contextmanager
def redis_cluster(size=3):
    """Gives the nodes, all masters, once every slot is served."""
    ports = free_ports(2 * size)
    with ExitStack() as running:
        nodes = [
            running.enter_context(redis_server("cluster-enabled yes", f"cluster-port {bus}", port=port))
            for port, bus in zip(ports[:size], ports[size:], strict=True)
        ]
        for i, node in enumerate(nodes):
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", i * SLOTS // size, (i + 1) * SLOTS // size - 1)
            node.client.execute_command("CLUSTER", "MEET", HOST, ports[0], ports[size])
        wait_until(lambda: all(node.client.cluster("INFO")["cluster_state"] == "ok" for node in nodes))
        yield nodes


@contextmanager
def redis_sentinel(name="reranker"):
    """Gives a `SentinelGroup` of a master, a replica and three sentinels, once it is able to fail over."""
    with ExitStack() as running:
        master = running.enter_context(redis_server("repl-diskless-sync-delay 0"))
        replica = running.enter_context(redis_server(f"replicaof {HOST} {master.port}"))
        wait_until(lambda: replica.client.info("replication")["master_link_status"] == "up")
        watch = [
            f"sentinel monitor {name} {HOST} {master.port} 2",
            f"sentinel down-after-milliseconds {name} 500",
            f"sentinel failover-timeout {name} 2000",
        ]
        sentinels = [running.enter_context(redis_server(*watch, flags=["--sentinel"])) for _ in range(3)]

        def knows_the_rest(sentinel):
            seen = sentinel.client.info("sentinel")["master0"]
            return (seen["slaves"], seen["sentinels"]) == (1, 3)

        wait_until(lambda: all(map(knows_the_rest, sentinels)))
        yield SentinelGroup(name, master, replica, sentinels)
