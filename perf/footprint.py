"""What the service asks of Redis, and whether it or a worker grows as strangers keep arriving."""

import time
from collections.abc import Iterator
from itertools import islice
from statistics import mean, median
from typing import Any

from perf.bench import Bench
from perf.client import RERANKED, Timing, drive, encode
from perf.report import Target, faults, megabytes, print_table
from perf.servers import redis_server
from perf.serving import SETTLE_SECONDS, report, report_visits, visits_after
from reranker.ranking.recent import KEPT_VISITS

STAGES = 6


def in_redis(bench: Bench) -> list[Target]:
    world = bench.world
    with redis_server() as redis, bench.serving(redis_url=redis.url) as worker:
        store = redis.client

        def trips(request: bytes) -> tuple[int, Timing]:
            """Redis reads from a socket once for each round trip, and once for the INFO that ends the count."""
            before = store.info("stats")["total_reads_processed"]
            timing = drive(worker.port, [request], RERANKED, connections=1)
            return store.info("stats")["total_reads_processed"] - before - 1, timing

        def newcomer(visits: int) -> int:
            """The bytes in the keys that one more person adds."""
            known = set(store.keys())
            report(worker, [visits_after(next(world.requests(hits=visits)) | {"user": f"new-{visits}"}, visits)])
            return sum(size for key, size in _sizes(store).items() if key not in known)

        model = sum(_sizes(store).values())
        live = {visits: newcomer(visits) for visits in (1, 20, KEPT_VISITS, 5 * KEPT_VISITS)}
        report_visits(worker, world)
        requests = [encode("/_rerank", body) for body in islice(world.requests(), 200)]
        (first, _), (again, timings) = (zip(*map(trips, requests), strict=True) for _ in range(2))
        rows = [
            ("Round trips, a request's first time", f"median {median(first):g}, mean {mean(first):.2f}"),
            ("Round trips, warm", f"median {median(again):g}, mean {mean(again):.2f}"),
            (f"The generation, with {world.document_count:,} documents", megabytes(model)),
            (f"The same, for each of {world.people:,} people", f"{model / world.people:,.0f} bytes"),
            *((f"A person's live visits: {visits:,}", f"{size:,} bytes") for visits, size in live.items()),
        ]
    print_table("Redis (means include the worker's upkeep)", ["What", "Measured"], rows)
    wrong = len(sum(timings, Timing()).wrong)
    bounded = f"A person's Redis bytes after {5 * KEPT_VISITS:,} visits, over {KEPT_VISITS}"
    return [
        Target("Redis round trips for a warm rerank", median(again), "at most", 1, "", "the median of 200", wrong),
        # Redis allocates in steps of up to a quarter.
        Target(bounded, live[5 * KEPT_VISITS] / live[KEPT_VISITS], "at most", 1.25),
    ]


def soak(bench: Bench, people: int) -> list[Target]:
    """Each stranger is reranked for and reports a visit, and every tenth also searches, which pins an order."""
    bodies = (body | {"user": f"stranger-{number}"} for number, body in enumerate(bench.world.requests()))
    each, timing = people // STAGES, Timing()

    def steps() -> Iterator[bytes]:
        for number, body in enumerate(islice(bodies, each)):
            yield encode("/_rerank/events", visits_after(body, 1))
            yield encode("/_rerank", body)
            if number % 10 == 0:
                yield encode("/_rerank/search", {"query": body["query"], "user": body["user"]})

    memory, lasting, rows = [], [], []
    with redis_server() as redis, bench.serving(redis_url=redis.url) as worker:
        for stage in range(1, STAGES + 1):
            timing += drive(worker.port, list(steps()))
            time.sleep(SETTLE_SECONDS)
            keys, sizes = redis.client.info("keyspace")["db0"], _sizes(redis.client, lasting_only=True)
            memory.append(worker.worker.memory_info().rss)
            lasting.append(sum(sizes.values()))
            row = f"{stage * each:,}", megabytes(memory[-1]), f"{keys['expires']:,}", len(sizes), f"{lasting[-1]:,}"
            rows.append((*row, faults(timing)))
    print_table("Soak", ["People", "Worker", "Keys that expire", "Other keys", "Their bytes", "Wrong"], rows)

    half, wrong = STAGES // 2, len(timing.wrong)
    growth = max(memory[half:]) / max(memory[:half])
    basis = f"{(memory[-1] - memory[half - 1]) / (half * each):+,.0f} bytes for each of the last {half * each:,} people"
    return [
        Target("Soak: a worker's memory, second half over first", growth, "at most", 1.05, basis=basis, wrong=wrong),
        Target("Soak: growth of Redis keys that never expire", lasting[-1] - lasting[0], "at most", 0, " bytes"),
    ]


def _sizes(store: Any, lasting_only: bool = False) -> dict[str, int]:
    keys, lives = store.keys(), store.pipeline(transaction=False)
    for key in keys:
        lives.ttl(key)
    chosen = [key for key, life in zip(keys, lives.execute(), strict=True) if life == -1 or not lasting_only]
    return {key: store.memory_usage(key, samples=0) or 0 for key in chosen}
