"""What every cache promises."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from perf.servers import wait_until
from reranker.core.settings import Settings
from reranker.storage import open_cache

AWKWARD_KEYS = ["a", "a\0b", "A", "{a}", "{}", "a b\r\n", "休暇", "*", "", "1", "01"]


@pytest.fixture(params=["embedded", "redis_url", "redis_cluster_url"])
def settings(request, tmp_path, redis_prefix):
    url = None if request.param == "embedded" else request.getfixturevalue(request.param)
    return Settings(data_dir=tmp_path / "data", redis_url=url, redis_prefix=redis_prefix, cache_timeout=5)


@pytest.fixture
def connect(settings):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(open_cache(settings)))


@pytest.fixture
def cache(connect):
    return connect()


def test_what_is_absent_reads_as_none(cache):
    assert cache.read(["a"], "g", ["b", "c"]) == ([None], [None, None])
    assert cache.read([]) == ([], [])
    assert cache.generations() == []
    cache.put({})
    cache.delete([])
    cache.delete(["a"])
    cache.unload("g")


def test_values_are_shared_replaced_and_deleted(cache, connect):
    other = connect()
    cache.put({"a": b"\xff\0", "b": b""})
    assert other.read(["b", "x", "a", "b"]) == ([b"", None, b"\xff\0", b""], [])
    other.put({"a": b"2"})
    other.delete(["b"])
    assert cache.read(["a", "b"]) == ([b"2", None], [])


@pytest.mark.parametrize("keys", [AWKWARD_KEYS, [f"key{n}" for n in range(12_345)]], ids=["awkward", "many"])
def test_each_key_has_a_value_and_a_record_of_its_own(cache, keys):
    values, records = ({key: tag + key.encode() for key in keys} for tag in (b"value ", b"record "))
    cache.put(values)
    cache.load("g", [records])
    assert cache.read(keys, "g", keys) == (list(values.values()), list(records.values()))
    cache.delete(keys)
    assert cache.read(keys, "g", keys) == ([None] * len(keys), list(records.values()))


def test_values_and_locks_expire(cache):
    cache.put({"brief": b"1", "renewed": b"1", "swapped": b"1"}, 60)
    cache.put({"renewed": b"2"})
    assert cache.swap("swapped", b"1", b"2", 60)
    assert cache.swap("lock", None, b"mine", 60)
    assert not cache.swap("lock", None, b"yours", 60)
    cache.put({"brief": b"1"}, 0.001)
    assert cache.swap("lock", b"mine", b"mine", 0.001)
    wait_until(lambda: cache.read(["lock"])[0] == [None])
    assert cache.read(["brief", "renewed", "swapped"])[0] == [None, b"2", b"2"]
    assert not cache.swap("lock", b"mine", b"still mine")
    assert cache.swap("lock", None, b"yours")


def test_a_value_is_swapped_only_from_what_it_is(cache):
    assert not cache.swap("a", b"", b"1")
    assert cache.swap("a", None, b"")
    assert not cache.swap("a", None, b"1")
    assert not cache.swap("a", b"0", b"1")
    assert cache.swap("a", b"", b"\xff")
    assert cache.read(["a"])[0] == [b"\xff"]


def test_swaps_at_once_lose_nothing(connect):
    def work(cache):
        for _ in range(25):
            while not cache.swap("count", old := cache.read(["count"])[0][0], (old or b"") + b"+"):
                pass

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, [connect(), connect()] * 3))
    assert connect().read(["count"])[0] == [b"+" * 150]


def test_a_generation_appears_and_goes_whole(cache, connect):
    other = connect()

    def batches():
        yield {f"r{n}": b"1" for n in range(1_000)}
        assert other.read([], "g/1", ["r0"]) == ([], [None])
        assert other.generations() == []
        yield {}
        yield {"last": b""}

    cache.load("g/1", batches())
    cache.load("empty", [])
    assert other.generations() == ["empty", "g/1"]
    assert other.read([], "g/1", ["last", "x", "r0"])[1] == [b"", None, b"1"]
    assert other.read([], "empty", ["r0"])[1] == [None]
    cache.unload("g/1")
    assert other.read([], "g/1", ["r0"])[1] == [None]
    assert other.generations() == ["empty"]


def test_a_generation_changes_only_when_a_load_is_whole(cache, connect):
    def dying():
        yield {f"r{n}": b"half" for n in range(1_000)}
        raise KeyboardInterrupt

    other = connect()
    cache.load("old", [{"r0": b"1"}])
    for generation in ("new", "old"):
        with pytest.raises(KeyboardInterrupt):
            cache.load(generation, dying())
    assert other.generations() == ["old"]
    assert other.read([], "old", ["r0", "r1"])[1] == [b"1", None]
    cache.load("old", [{"r1": b"2"}])
    assert other.read([], "old", ["r0", "r1"])[1] == [None, b"2"]
