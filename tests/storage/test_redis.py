import gc
import subprocess
import time
import traceback
from contextlib import closing, suppress

import pytest
from redis.crc import key_slot

from perf import servers
from reranker.core.errors import InvalidInput, Unavailable
from reranker.storage.redis_cache import HASH_BYTES, RedisCache
from reranker.storage.redis_connect import connector


def opened(url, prefix="ours", timeout=2):
    return closing(RedisCache(url, prefix, timeout))


def works(cache):
    with suppress(Unavailable):
        cache.put({"a": b"1"})
        return cache.read(["a"])[0] == [b"1"]


def test_every_key_has_the_prefix_and_an_unfinished_load_expires(own_redis):
    def batches():
        yield {f"r{n}": b"1" for n in range(600)}
        [draft] = own_redis.client.keys()
        assert own_redis.client.ttl(draft) > 0

    with opened(own_redis.url) as cache, opened(own_redis.url, "theirs") as neighbour:
        cache.load("g", batches())
        cache.put({"a": b"1"})
        assert [(key[:5], own_redis.client.ttl(key)) for key in own_redis.client.scan_iter()] == [("ours:", -1)] * 3
        assert neighbour.read(["a"], "g", ["r0"]) == ([None], [None])
        own_redis.client.delete(*own_redis.client.keys("*:g"))  # As eviction would.
        assert cache.generations() == []


def test_a_flush_during_a_load_publishes_nothing(own_redis):
    def batches():
        yield {f"r{n}": b"1" for n in range(600)}
        own_redis.client.flushall()
        yield {"last": b"1"}

    with opened(own_redis.url) as cache, pytest.raises(Unavailable, match="flushed"):
        cache.load("g", batches())
    assert own_redis.client.keys() == []


def test_a_full_redis_refuses_writes_and_still_serves_reads(own_redis):
    with opened(own_redis.url) as cache:
        cache.put({"a": b"1"})
        own_redis.client.config_set("maxmemory", 1)
        for _ in range(3):
            with pytest.raises(Unavailable, match="OOM"):
                cache.put({"a": b"2"})
        assert cache.read(["a"])[0] == [b"1"]


def test_a_restart_costs_no_failure(own_redis):
    with opened(own_redis.url) as cache:
        assert works(cache)
        own_redis.restart()
        assert cache.swap("a", None, b"2")


def test_it_opens_without_redis_and_recovers(own_redis):
    own_redis.stop()
    with opened(own_redis.url) as cache:
        assert not any(works(cache) for _ in range(5))
        own_redis.start()
        servers.wait_until(lambda: works(cache))


def test_a_hung_redis_is_not_waited_on_by_every_call(own_redis):
    with opened(own_redis.url, timeout=0.1) as cache:
        servers.wait_until(lambda: works(cache))
        cache.put({"b": b"2"})
        with own_redis.hung():
            start = time.monotonic()
            for _ in range(100):
                with pytest.raises(Unavailable, match="not answering"):
                    cache.read(["b"])
            assert time.monotonic() - start < 5  # Half of what waiting each time would take.
        servers.wait_until(lambda: works(cache))  # And a late reply to "b" is not taken for "a".


def test_closing_leaves_no_connection(own_redis):
    gc.disable()
    try:
        with opened(own_redis.url) as cache:
            cache.load("g", [])
            assert works(cache)
        servers.wait_until(lambda: len(own_redis.client.client_list()) == 1, seconds=5)
    finally:
        gc.enable()


def test_a_password_and_a_database_are_used_and_the_password_is_never_told():
    with servers.redis_server("requirepass s3cret@/") as server:
        with opened(f"redis://:s3cret%40%2F@127.0.0.1:{server.port}/2") as cache:
            assert works(cache)
        with opened(f"redis://:s3cret%40%2F@127.0.0.1:{server.port}/3") as cache:
            assert cache.read(["a"])[0] == [None]
        wrong = RedisCache(f"redis://:s3cret@127.0.0.1:{server.port}", "ours", 2)
        with pytest.raises(Unavailable, match="WRONGPASS") as caught:
            wrong.read(["a"])
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


def test_tls_needs_a_certificate_that_is_trusted(tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", servers.free_port()
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    lines = [f"tls-port {port}", f"tls-cert-file {certificate}", f"tls-key-file {key}", "tls-auth-clients no"]
    with servers.redis_server(*lines):
        with opened(f"rediss://127.0.0.1:{port}?ssl_ca_certs={certificate}") as cache:
            assert works(cache)
        with opened(f"rediss://127.0.0.1:{port}?ssl_cert_reqs=none") as cache:
            assert works(cache)
        with opened(f"rediss://127.0.0.1:{port}") as cache, pytest.raises(Unavailable, match="certificate"):
            cache.read(["a"])


def test_a_sentinel_failover_is_followed():
    with servers.redis_sentinel() as group:
        hosts = ",".join(f"{host}:{port}" for host, port in group.addresses)
        with opened(f"redis+sentinel://{hosts}/{group.name}/1", timeout=0.3) as cache:
            servers.wait_until(lambda: works(cache))
            cache.load("g", [{"r": b"1"}])
            servers.wait_until(lambda: group.replica.client.info("keyspace").get("db1", {}).get("keys") == 3)
            group.master.stop()
            assert not works(cache)
            servers.wait_until(lambda: works(cache))
            assert cache.read([], "g", ["r"])[1] == [b"1"]
        with group.sentinels[0].hung(), opened(f"redis+sentinel://{hosts}/{group.name}", timeout=0.3) as cache:
            servers.wait_until(lambda: works(cache))


def test_a_key_is_followed_while_its_slot_moves(redis_nodes, redis_cluster_url, redis_prefix):
    key = f"{redis_prefix}:value:a"
    slot = key_slot(key.encode())
    with opened(redis_cluster_url, redis_prefix) as cache:
        cache.put({"a": b"1"})
        source, target, _ = sorted(redis_nodes, key=lambda node: not node.client.keys(key))
        source_id, target_id = (node.client.execute_command("CLUSTER", "MYID") for node in (source, target))
        target.client.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
        source.client.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
        keys = source.client.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 1_000)
        source.client.migrate("127.0.0.1", target.port, keys, 0, 5_000)
        assert cache.swap("a", b"1", b"2")
        for node in (target, *redis_nodes):
            node.client.execute_command("CLUSTER", "SETSLOT", slot, "NODE", target_id)
        assert cache.read(["a"])[0] == [b"2"]


def test_a_generation_is_split_by_size_and_goes_whole_if_a_part_is_lost(own_redis):
    records = {f"r{n}": b"%d" % n for n in range(100)}
    own_redis.client.sadd("ours:{generations}", "old")
    own_redis.client.hset("ours:{generations}:whole:old", "a", "of release 0.1")
    with opened(own_redis.url) as cache:
        cache.load("g", [records], size=int(2.5 * HASH_BYTES))
        assert cache.read([], "g", list(records))[1] == list(records.values())
        first, *others = own_redis.client.keys("*:g")
        assert len(others) == 2
        own_redis.client.delete(first)
        assert cache.read([], "g", list(records))[1] == [None] * len(records)
        assert cache.generations() == own_redis.client.keys() == []


def test_a_generation_spreads_over_a_clusters_shards(redis_nodes, redis_cluster_url, redis_prefix):
    with opened(redis_cluster_url, redis_prefix) as cache:
        cache.load("g", [{f"r{n}": b"1" for n in range(100)}])
    assert sum(bool(node.client.keys(f"{redis_prefix}:generation:*")) for node in redis_nodes) > 1


def test_a_url_names_several_servers():
    client = connector("rediss+sentinel://me:p%40ss@a,[::1]:5/main/2?sentinel_password=other&ssl_ca_certs=ca.pem", 1)()
    pool = client.connection_pool
    sentinels = [each.get_connection_kwargs() for each in pool.sentinel_manager.sentinels]
    assert (pool.service_name, pool.connection_class.__name__) == ("main", "SentinelManagedSSLConnection")
    assert [(each["host"], each["port"]) for each in sentinels] == [("a", 26379), ("::1", 5)]
    assert pool.connection_kwargs.items() >= {"username": "me", "password": "p@ss", "db": 2}.items()
    assert sentinels[0].items() >= {"username": None, "password": "other", "ssl_ca_certs": "ca.pem"}.items()


def test_the_url_forms_of_redis_py_are_accepted(tmp_path):
    with servers.redis_server(f"unixsocket {tmp_path}/redis.sock") as server:
        with opened(f"unix://{tmp_path}/redis.sock?db=1") as cache:
            assert works(cache)
        with opened(f"redis://127.0.0.1:{server.port}?db=1") as cache:
            assert cache.read(["a"])[0] == [b"1"]


@pytest.mark.parametrize(
    "url",
    [
        "s3cret@host",
        "http://:s3cret@host",
        "redis://:s3cret@",
        "redis://:s3cret/x@host",
        "redis://s3cret@host",
        "redis://:s3cret@host:port",
        "redis://:s3cret@a,b",
        "redis://:s3cret@host/zero",
        "redis://:s3cret@host?ssl_ca_certs=ca.pem",
        "redis+ring://:s3cret@host",
        "redis+cluster://:s3cret@host/1",
        "redis+sentinel://:s3cret@host",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(InvalidInput, match="redis_url") as caught:
        connector(url, 1)
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))
