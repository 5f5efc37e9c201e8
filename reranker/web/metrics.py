"""Counts of requests, summed over a server's workers by prometheus-client's multiprocess mode.

Each worker counts in a file of its own, in a folder that is named for the workers' parent process. We name the files
ourselves: the library's own switch is a variable that would move every metric of an application that mounts us.
"""

import os
import secrets
import shutil
import threading
import time
import weakref
from bisect import bisect_left
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np
from prometheus_client.core import Metric
from prometheus_client.mmap_dict import MmapedDict, mmap_key
from prometheus_client.multiprocess import MultiProcessCollector

from reranker.core.files import make_private

# What a route notes in the WSGI environment. A load test can also mark any request with this header itself.
OUTCOMES, SYNTHETIC = "reranker.outcomes", "HTTP_X_RERANKER_SYNTHETIC"
RERANKED = "reranked"

REQUESTS, SEARCHES, SECONDS = "reranker_requests", "reranker_searches", "reranker_request_seconds"
HELP = {
    REQUESTS: "Requests answered.",
    SEARCHES: "Searches: reranked, or why not.",
    SECONDS: "Time until the reply began.",
}
BOUNDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0)
FILE_BYTES = 256 << 10
ABANDONED_AFTER = 86_400.0


class RouteTraffic(msgspec.Struct, frozen=True):
    route: str
    requests: int
    refused: int  # With a 4xx status.
    failed: int  # With a 5xx status.
    p50_ms: float  # Interpolated within the histogram's buckets.
    p95_ms: float
    p99_ms: float


class Traffic(msgspec.Struct, frozen=True):
    since: datetime
    routes: list[RouteTraffic]  # The busiest first.
    outcomes: dict[str, int]  # Searches: "reranked", and each reason for the engine's order.


class Metrics:
    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir.absolute() / "metrics" / str(os.getppid())
        self._counting = threading.Lock()
        self._files: tuple[MmapedDict, ...] = ()
        with suppress(OSError):  # On a full disk, this worker goes uncounted.
            self._files = tuple(_open(self._folder, kind) for kind in ("counter", "histogram"))
        for file in self._files:
            weakref.finalize(self, file.close).atexit = False  # At exit, a request may still be counting.

    def count(self, route: str, status: int, outcomes: tuple[str, ...], synthetic: bool, seconds: float) -> None:
        """Count a request, and each search in it. No label may be text that a caller chose."""
        if not self._files:
            return
        counters, histograms = self._files
        totals, bucket, duration = _keys(route, status, outcomes, synthetic, bisect_left(BOUNDS, seconds))
        with self._counting:
            for key in totals:
                counters.write_value(key, counters.read_value(key)[0] + 1, 0)
            if not histograms.read_value(duration)[0]:
                for bound in range(len(BOUNDS) + 1):  # A histogram lists its empty buckets too.
                    histograms.read_value(_keys(route, status, outcomes, synthetic, bound)[1])
            for key, amount in (bucket, 1), (duration, seconds):
                histograms.write_value(key, histograms.read_value(key)[0] + amount, 0)

    def families(self) -> list[Metric]:
        return _families(self._folder)

    def traffic(self) -> Traffic:
        """Sum up the real traffic that this server's workers have answered since it started."""
        return _traffic(self._folder)


def latest_traffic(data_dir: Path) -> Traffic | None:
    """Sum up the traffic of the server that last started with this data folder, for a process outside it."""
    folders = [folder for folder in (data_dir / "metrics").glob("*") if folder.is_dir()]
    return _traffic(max(folders, key=lambda folder: folder.stat().st_mtime)) if folders else None


def start_afresh(data_dir: Path) -> None:
    """Drop the counts of earlier servers. For the process that is about to start workers."""
    for folder in (data_dir / "metrics").glob("*"):
        with suppress(OSError):
            written = max((file.stat().st_mtime for file in folder.iterdir()), default=0)
            if folder.name == str(os.getpid()) or written < time.time() - ABANDONED_AFTER:
                shutil.rmtree(folder)


def _open(folder: Path, kind: str) -> MmapedDict:
    make_private(folder)
    path = folder / f"{kind}_{int(time.time())}_{secrets.token_hex(6)}.db"
    path.touch(mode=0o600)
    path.write_bytes(bytes(FILE_BYTES))  # A sparse file would kill the worker when the disk filled.
    return MmapedDict(str(path))


@lru_cache(maxsize=4_096)
def _keys(
    route: str, status: int, outcomes: tuple[str, ...], synthetic: bool, bucket: int
) -> tuple[list[str], str, str]:
    """The keys of a request's counters, of its bucket, and of the sum of seconds."""

    def key(family: str, suffix: str, **labels: str) -> str:
        labels["synthetic"] = str(synthetic).lower()
        return mmap_key(family, f"{family}_{suffix}", list(labels), list(labels.values()), HELP[family])

    totals = [key(REQUESTS, "total", route=route, status=str(status))]
    totals += [key(SEARCHES, "total", outcome=outcome) for outcome in outcomes]
    bound = str(BOUNDS[bucket]) if bucket < len(BOUNDS) else "+Inf"
    return totals, key(SECONDS, "bucket", route=route, le=bound), key(SECONDS, "sum", route=route)


def _families(folder: Path) -> list[Metric]:
    return list(MultiProcessCollector.merge(map(str, folder.glob("*.db"))))


def _traffic(folder: Path) -> Traffic:
    outcomes: Counter[str] = Counter()
    classes: dict[str, Counter[str]] = defaultdict(Counter)  # Of each route's statuses, by their first digit.
    buckets: dict[str, list[float]] = defaultdict(list)  # Cumulative.
    for name, labels, value, *_ in (sample for family in _families(folder) for sample in family.samples):
        if labels["synthetic"] == "true":
            continue
        if name == f"{SEARCHES}_total":
            outcomes[labels["outcome"]] += int(value)
        elif name == f"{REQUESTS}_total":
            classes[labels["route"]][labels["status"][0]] += int(value)
        elif name == f"{SECONDS}_bucket":
            buckets[labels["route"]].append(value)
    routes = [_summary(route, classes[route], counts) for route, counts in buckets.items()]
    started = min((int(file.name.split("_")[1]) for file in folder.glob("*.db")), default=time.time())
    routes.sort(key=lambda route: -route.requests)
    return Traffic(datetime.fromtimestamp(started, UTC), routes, dict(outcomes.most_common()))


def _summary(route: str, classes: Counter[str], cumulative: list[float]) -> RouteTraffic:
    bounds = [0, *BOUNDS, BOUNDS[-1]][: len(cumulative) + 1]
    seconds = np.interp(np.array([0.5, 0.95, 0.99]) * cumulative[-1], [0, *cumulative], bounds)
    return RouteTraffic(route, classes.total(), classes["4"], classes["5"], *(1000 * seconds).round(2).tolist())
