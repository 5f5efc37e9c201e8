"""Where training's work runs, and where its data waits.

Work is cut up by the size of the data alone, and results are combined in a fixed order. So the number of jobs never
changes a model. A task gets all that it needs as arguments, so workers need no disk in common.
"""

import ctypes
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from operator import getitem
from typing import Any, TypeVar, cast

import joblib
from threadpoolctl import threadpool_limits

Value = TypeVar("Value")
Kept = Callable[[], Value]  # Gives back a value that was put aside.

MOST_BESIDE = 600_000
TASK_SECONDS = 3_600  # A task takes seconds, but joblib would wait for ever on one that Dask has given up.


def in_memory(value: Value) -> Kept[Value]:
    return lambda: value


@dataclass(frozen=True)
class Jobs:
    """By default, everything happens in this process and stays in its memory."""

    count: int = 1
    backend: str = "loky"  # Of joblib.
    keep: Callable[[Any], Kept[Any]] = in_memory

    def start(self, function: Callable[..., Value], *arguments: Any) -> Kept[Value]:
        """Begin a task. Call what is returned, once, to wait for its result."""
        if self.count == 1:
            return [function(*arguments)].pop
        with joblib.parallel_config(self.backend, n_jobs=self.count):
            # Without `max_nbytes=None`, joblib would pass arrays, and so people's data, through files of its own.
            parallel = joblib.Parallel(return_as="generator", max_nbytes=None, timeout=TASK_SECONDS)
        task = [partial(function, *arguments)]
        results = parallel([joblib.delayed(_run)(partial(getitem, task, 0), self.backend)])

        def result() -> Value:
            (value,) = cast(Iterable[list[Value]], results)
            task.clear()  # joblib's own objects refer to each other, and would keep both until they are collected.
            return value.pop()

        return result

    def beside(self, size: int, function: Callable[..., Value], *arguments: Any) -> Kept[Value]:
        """Begin work that has tasks of its own, on so many visits or documents, and return a way to get its result.

        It gets a thread here, so that the workers have its tasks to do while this process is busy with other steps.
        With one job, or if two steps of that size would take too much memory, it is done at once.
        """
        if self.count == 1 or size > MOST_BESIDE:
            return in_memory(function(*arguments))
        thread = ThreadPoolExecutor(1)
        future = thread.submit(function, *arguments)
        thread.shutdown(wait=False)
        return future.result

    def map(self, function: Callable[..., Value], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Value]:
        """The result for each tuple of arguments, in order.

        Only a few tasks are under way at once. Given them all, joblib would let unread results pile up.
        """
        running: deque[Kept[Value]] = deque()
        for arguments in tasks:
            running.append(self.start(function, *arguments))
            del arguments
            if len(running) > self.count + 1 or self.count == 1:
                yield running.popleft()()
        while running:
            yield running.popleft()()
        _return_free_memory()


def _run(take: Callable[[], Callable[[], Value]], backend: str) -> list[Value]:
    with threadpool_limits(1):  # The last bits of a sum depend on how many threads share it.
        result = [take()()]
    if backend == "dask":  # Its workers outlast the training. Local ones would only have to fetch the memory again.
        _return_free_memory()
    return result


def _return_free_memory() -> None:
    """Have glibc give freed memory back to the system. It would keep what lies between blocks that are in use."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
