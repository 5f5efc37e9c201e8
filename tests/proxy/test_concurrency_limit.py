import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from reranker.proxy import concurrency_limit as module
from reranker.proxy.concurrency_limit import AT_ONCE, concurrency_limit


def limited(work, given):
    with concurrency_limit():
        return work(given)


def meet(count, seconds):
    """Raises unless so many are let in together."""
    barrier = threading.Barrier(count)
    with ThreadPoolExecutor(count) as pool:
        return sorted(pool.map(limited, [barrier.wait] * count, [seconds] * count))


def test_only_a_few_are_let_in_and_each_gives_its_place_back(monkeypatch):
    monkeypatch.setattr(module, "MAX_WAIT_SECONDS", 60)
    with pytest.raises(threading.BrokenBarrierError):
        meet(AT_ONCE + 1, 0.1)
    assert meet(AT_ONCE, 30) == list(range(AT_ONCE))


def test_those_stuck_inside_do_not_keep_the_rest_out_or_make_more_places(monkeypatch):
    assert meet(3 * AT_ONCE, 30) == list(range(3 * AT_ONCE))
    monkeypatch.setattr(module, "MAX_WAIT_SECONDS", 60)
    with pytest.raises(threading.BrokenBarrierError):
        meet(AT_ONCE + 1, 0.1)
