"""Counts of requests, summed over a server's workers.

A worker counts in memory and saves its counts to a file every second. The files of workers that have ended stay in
the sum, so no counter falls while the server runs. A server's files are named for the workers' parent process.
"""

import os
import secrets
import threading
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path

import msgspec
import numpy as np
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric

from reranker.core.files import make_private

# What a route notes in the WSGI environment. A load test can also mark any request with this header itself.
OUTCOME, SYNTHETIC = "reranker.outcome", "HTTP_X_RERANKER_SYNTHETIC"
RERANKED = "reranked"

BOUNDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0)
SAVE_SECONDS = 1.0
ABANDONED_AFTER = 86_400.0


class Kind(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """All that is kept of a request. No part of it is text that a caller chose."""

    route: str
    status: int
    outcome: str | None
    synthetic: bool
    bucket: int


class Saved(msgspec.Struct):
    since: datetime
    tallies: list[tuple[Kind, int, float]]  # How many requests, and their seconds in all.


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
        self._folder, self._server = data_dir.absolute() / "metrics", os.getppid()
        self._file = self._folder / f"{self._server}-{secrets.token_hex(6)}.json"
        self._since = datetime.now(UTC)
        self._tallies: dict[Kind, tuple[int, float]] = {}
        self._saved: Saved | None = None
        self._counting, self._saving = threading.Lock(), threading.Lock()

    def count(self, route: str, status: int, outcome: str | None, synthetic: bool, seconds: float) -> None:
        kind = Kind(route, status, outcome, synthetic, bisect_left(BOUNDS, seconds))
        with self._counting:
            requests, total = self._tallies.get(kind, (0, 0.0))
            self._tallies[kind] = requests + 1, total + seconds

    def save(self) -> Saved:
        """On a full or read-only disk, other workers go without this one's latest counts."""
        with self._saving:
            own = Saved(self._since, [(kind, *tally) for kind, tally in self._tallies.copy().items()])
            if own.tallies and own != self._saved:
                with suppress(OSError):
                    make_private(self._folder)
                    draft = self._file.with_suffix(".draft")
                    draft.touch(mode=0o600)
                    draft.write_bytes(msgspec.json.encode(own))
                    draft.replace(self._file)
                    self._saved = own
            return own

    def traffic(self) -> Traffic:
        """The real traffic that this server's workers have answered since it started."""
        workers = self._workers()
        real = [(kind, count) for saved in workers for kind, count, _ in saved.tallies if not kind.synthetic]
        outcomes: Counter[str] = Counter()
        routes: dict[str, Counter[Kind]] = defaultdict(Counter)
        for kind, count in real:
            routes[kind.route][kind] += count
            if kind.outcome:
                outcomes[kind.outcome] += count
        summaries = sorted((_summary(*route) for route in routes.items()), key=lambda route: -route.requests)
        return Traffic(min(saved.since for saved in workers), summaries, dict(outcomes.most_common()))

    def families(self) -> Iterator[Metric]:
        statuses: Counter[tuple[str, ...]] = Counter()
        outcomes: Counter[tuple[str, ...]] = Counter()
        kinds: dict[tuple[str, ...], Counter[Kind]] = defaultdict(Counter)
        totals: dict[tuple[str, ...], float] = defaultdict(float)
        for kind, count, seconds in (tally for saved in self._workers() for tally in saved.tallies):
            synthetic = str(kind.synthetic).lower()
            statuses[kind.route, str(kind.status), synthetic] += count
            kinds[kind.route, synthetic][kind] += count
            totals[kind.route, synthetic] += seconds
            if kind.outcome:
                outcomes[kind.outcome, synthetic] += count

        yield _counter("reranker_requests", "Requests answered.", ["route", "status", "synthetic"], statuses)
        yield _counter("reranker_searches", "Searches: reranked, or why not.", ["outcome", "synthetic"], outcomes)
        latency = HistogramMetricFamily(
            "reranker_request_seconds", "Time until the reply began.", labels=["route", "synthetic"]
        )
        for labels, counts in kinds.items():
            buckets = zip([*map(str, BOUNDS), "+Inf"], _cumulative(counts), strict=True)
            latency.add_metric(labels, list(buckets), totals[labels])
        yield latency

    def _workers(self) -> list[Saved]:
        workers = [self.save()]
        for file in set(self._folder.glob(f"{self._server}-*.json")) - {self._file}:
            with suppress(OSError, msgspec.DecodeError):
                workers.append(msgspec.json.decode(file.read_bytes(), type=Saved))
        return workers


def start_afresh(data_dir: Path) -> None:
    """For the process that is about to start workers: drop the files of earlier servers."""
    for file in (data_dir / "metrics").glob("*"):
        with suppress(OSError):
            if file.name.startswith(f"{os.getpid()}-") or file.stat().st_mtime < time.time() - ABANDONED_AFTER:
                file.unlink()


def _cumulative(counts: Counter[Kind]) -> list[int]:
    buckets = [0] * (len(BOUNDS) + 1)
    for kind, count in counts.items():
        buckets[kind.bucket] += count
    return list(accumulate(buckets))


def _summary(route: str, counts: Counter[Kind]) -> RouteTraffic:
    requests = counts.total()
    refused, failed = (sum(n for kind, n in counts.items() if kind.status // 100 == digit) for digit in (4, 5))
    seconds = np.interp(np.array([0.5, 0.95, 0.99]) * requests, [0, *_cumulative(counts)], [0, *BOUNDS, BOUNDS[-1]])
    return RouteTraffic(route, requests, refused, failed, *(1000 * seconds).round(2).tolist())


def _counter(name: str, meaning: str, labels: list[str], counts: Counter[tuple[str, ...]]) -> Metric:
    family = CounterMetricFamily(name, meaning, labels=labels)
    for values, count in counts.items():
        family.add_metric(values, count)
    return family
