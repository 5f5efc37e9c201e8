import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from reranker.web.proxy import turnstile
from reranker.web.proxy.turnstile import AT_ONCE, in_turn


def meet(count, seconds):
    """Raises unless so many are let in together."""
    barrier = threading.Barrier(count)
    with ThreadPoolExecutor(count) as pool:
        return sorted(pool.map(in_turn, [barrier.wait] * count, [seconds] * count))


def test_only_a_few_are_let_in_and_each_gives_its_place_back(monkeypatch):
    monkeypatch.setattr(turnstile, "PATIENCE", 60)
    with pytest.raises(threading.BrokenBarrierError):
        meet(AT_ONCE + 1, 0.1)
    assert meet(AT_ONCE, 30) == list(range(AT_ONCE))


def test_those_stuck_inside_do_not_keep_the_rest_out_or_make_more_places(monkeypatch):
    assert meet(3 * AT_ONCE, 30) == list(range(3 * AT_ONCE))
    monkeypatch.setattr(turnstile, "PATIENCE", 60)
    with pytest.raises(threading.BrokenBarrierError):
        meet(AT_ONCE + 1, 0.1)
