"""Real servers for tests and benchmarks. Each is a context manager, listening on a free loopback port."""

from perf.servers.clusters import cluster
from perf.servers.processes import Server, free_port, free_ports, wait_until
from perf.servers.redis import RedisServer, SentinelGroup, redis_cluster, redis_sentinel, redis_server

__all__ = [
    "RedisServer",
    "SentinelGroup",
    "Server",
    "cluster",
    "free_port",
    "free_ports",
    "redis_cluster",
    "redis_sentinel",
    "redis_server",
    "wait_until",
]
